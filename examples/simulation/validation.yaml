checks:
  - id: physics
    description: Heat is conserved, and the scheme is of second order
    command: [python, simulate.py]
    cwd: .
    timeoutMs: 3600000
    constraints:
      - {component: heat_drift, op: "<=", threshold: 1e-12}
      - {component: order, op: ">=", threshold: 1.9}
artifacts:
  - path: out/heat.nc
    reference: reference/heat.nc
    expected_dimensions: {time: 7, y: 24, x: 32}
    ranges: {T: {lower: 299.999, upper: 340}}  # diffusion makes no new extremes
    ignore: ["debug_*"]
    numerical_tolerances:
      relative: 1e-9
      keys: {T: {absolute: 1e-3}, strain: {absolute: 2e-8}}
  - path: out/heat.zarr
    reference: reference/heat.zarr
    numerical_tolerances: {relative: 1e-9, keys: {T: {absolute: 1e-3}}}
