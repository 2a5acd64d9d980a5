# Turn on "Pipelines must succeed", and require a code owner's review of this file.
# To accept a reviewed change of rules, put its digest into the CI/CD variable EVAL_ACCEPT_RULES.
evaluation:
  image: python:3.12
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0" # for --eval-protect and `git` candidates
    BASE: origin/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME
  script:
    - git fetch origin "+refs/heads/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME:refs/remotes/$BASE"
    - pip install -r requirements.txt
    - pytest --eval-contract --eval-protect="$BASE" -o addopts= -o python_files= . --eval-accept-rules="$EVAL_ACCEPT_RULES" --eval-report=evalcontract-report --eval-html=evalcontract-report/report.html --junitxml=evaluation.xml
    - evalcontract merge evalcontract-report --output=verdict
  artifacts:
    when: always
    paths: [evalcontract-report/report.*, evalcontract-report/changes/] # the page and changes/ show rows of the data
    reports: {junit: evaluation.xml}
