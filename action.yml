name: Evaluation contracts
description: Gate a pull request on its evaluation contracts, and show the result to its reviewers.
branding: {icon: check-circle, color: green}

inputs:
  accept-rules:
    description: The digests of reviewed changes of the rules, separated by commas.
    default: ""
  paths:
    description: The folders or contracts to run. A contract outside them is neither run nor protected.
    default: "."
  args:
    description: More arguments for pytest, such as `-n 4`.
    default: ""
  working-directory:
    description: The folder in which pytest starts.
    default: "."
  base:
    description: The revision whose rules hold. It is found by itself for pull_request and merge_group.
    default: ""
  name:
    description: Names the artifact and the comment. Give each use in one pull request its own.
    default: evaluation
  upload:
    description: "`true` uploads the two reports and the page. `rows` adds changes/, which shows rows of the data. Or `false`."
    default: "true"
  cache:
    description: Whether to keep answers and judges' replies from run to run. Whoever can open a pull request can read them.
    default: "false"
  comment:
    description: Whether to keep a comment on the pull request up to date.
    default: "true"
  token:
    description: The token for the comment.
    default: ${{ github.token }}

outputs:
  status:
    description: "`passed` or `failed`."
    value: ${{ steps.gate.outputs.status }}
  report:
    description: The report folder.
    value: ${{ steps.gate.outputs.report }}

# Inputs reach the scripts only as variables, so no shell ever reads their text as code.
runs:
  using: composite
  steps:
    - id: restore
      if: ${{ inputs.cache == 'true' }}
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/evalcontract-cache
        key: evalcontract-${{ inputs.name }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: evalcontract-${{ inputs.name }}-

    - id: gate
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        GATE_ACCEPT_RULES: ${{ inputs.accept-rules }}
        GATE_PATHS: ${{ inputs.paths }}
        GATE_ARGS: ${{ inputs.args }}
        GATE_BASE: ${{ inputs.base }}
        GATE_UPLOAD: ${{ inputs.upload }}
        GATE_CACHE: ${{ inputs.cache }}
        GATE_COMMENT: ${{ inputs.comment }}
      run: python "$GITHUB_ACTION_PATH/action/gate.py"

    - id: save
      if: ${{ always() && inputs.cache == 'true' }} # what a red or cancelled run paid for is kept too
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/evalcontract-cache
        key: evalcontract-${{ inputs.name }}-${{ github.run_id }}-${{ github.run_attempt }}

    - id: upload
      if: ${{ !cancelled() && inputs.upload != 'false' && steps.gate.outputs.report != '' }}
      continue-on-error: true # a full artifact store says nothing about the model
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.name }}
        path: |
          ${{ steps.gate.outputs.report }}/report.json
          ${{ steps.gate.outputs.report }}/report.md
          ${{ steps.gate.outputs.report }}/report.html
          ${{ steps.gate.outputs.rows }}
        if-no-files-found: ignore
        overwrite: true

    - id: comment
      if: ${{ !cancelled() && inputs.comment == 'true' && steps.gate.outputs.summary != '' }}
      shell: bash
      env:
        COMMENT_FILE: ${{ steps.gate.outputs.summary }}
        COMMENT_NAME: ${{ inputs.name }}
        COMMENT_TOKEN: ${{ inputs.token }}
      run: python "$GITHUB_ACTION_PATH/action/comment.py"
