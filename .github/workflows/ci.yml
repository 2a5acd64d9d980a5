name: ci
on:
  push: {branches: [main]}
  pull_request:
  merge_group:
permissions:
  contents: read
jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: actions/setup-python@v6
        with: {python-version: "3.11"} # the lowest dependencies are tested on it
      - run: .ci/run
