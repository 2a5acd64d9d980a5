artifacts:
  - {path: field.npy, reference: reference.npy, numerical_tolerances: {absolute: 0.01}}
