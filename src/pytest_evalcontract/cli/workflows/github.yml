# Make `gate` a required status check, and require a code owner's review of this file.
name: evaluation
on:
  pull_request:
    types: [opened, synchronize, reopened, edited] # `edited`: the base may have changed
  merge_group:
permissions:
  contents: read
  pull-requests: write # for the comment
concurrency: # an older run must not overwrite a newer run's comment
  group: evaluation-${{ github.ref }}
  cancel-in-progress: true
jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with: {python-version: "3.12"}
      - run: pip install -r requirements.txt
      - uses: OWNER/pytest-evalcontract@COMMIT
        with:
          accept-rules: ${{ vars.EVAL_ACCEPT_RULES }} # the digest of a reviewed change of rules
