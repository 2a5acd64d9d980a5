# Save as .github/workflows/evaluation.yml, and make `merge` a required check.
name: evaluation
on:
  pull_request:
    types: [opened, synchronize, reopened, edited] # `edited`: the base may have changed
  merge_group:
permissions:
  contents: read
env:
  BASE: ${{ github.event.merge_group.base_sha || format('origin/{0}', github.base_ref) }}
  ACCEPTED: ${{ vars.EVAL_ACCEPT_RULES }} # the digest of a reviewed change of rules

jobs:
  cpu:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with: {fetch-depth: 0} # for --eval-protect and `git` candidates
      - uses: actions/setup-python@v6
        with: {python-version: "3.12"}
      - run: pip install -r requirements.txt
      - run: pytest --eval-contract --eval-protect="$BASE" -o addopts= -o python_files= . --eval-accept-rules="$ACCEPTED" -m "not cuda" --eval-allow-incomplete --eval-report=reports/cpu
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with: {name: cpu, path: reports/cpu/report.json, overwrite: true}

  gpu:
    runs-on: [self-hosted, linux] # add the label of your GPU runners
    steps:
      - uses: actions/checkout@v5
        with: {fetch-depth: 0}
      - uses: actions/setup-python@v6
        with: {python-version: "3.12"}
      - run: pip install -r requirements.txt
      - run: pytest --eval-contract --eval-protect="$BASE" -o addopts= -o python_files= . --eval-accept-rules="$ACCEPTED" -m cuda --eval-allow-incomplete --eval-report=reports/gpu
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with: {name: gpu, path: reports/gpu/report.json, overwrite: true}

  merge:
    needs: [cpu, gpu]
    if: always() # GitHub counts a required job that was skipped as passed
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with: {python-version: "3.12"}
      - run: pip install -r requirements.txt
      - uses: actions/download-artifact@v7
        with: {name: cpu, path: reports/cpu}
      - uses: actions/download-artifact@v7
        with: {name: gpu, path: reports/gpu}
      - run: evalcontract merge reports/cpu reports/gpu --output=reports/merged --eval-html=reports/merged/report.html
      - if: ${{ !cancelled() && hashFiles('reports/merged/report.md') != '' }}
        run: cat reports/merged/report.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: evaluation
          path: |
            reports/merged/report.json
            reports/merged/report.md
            reports/merged/report.html
          overwrite: true
      - name: Fail if a test job did # a job can fail for a reason that its report does not cover
        if: ${{ always() && (needs.cpu.result != 'success' || needs.gpu.result != 'success') }}
        run: exit 1
