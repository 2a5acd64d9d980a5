# Save as .gitlab-ci.yml, and turn on "Pipelines must succeed". Any job that fails then blocks the merge request.
# To accept a reviewed change of rules, put its digest into the CI/CD variable EVAL_ACCEPT_RULES.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"

variables:
  GIT_DEPTH: "0" # for --eval-protect and `git` candidates
  BASE: origin/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME

stages: [test, verdict]

default:
  image: python:3.12
  before_script:
    - git fetch origin "+refs/heads/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME:refs/remotes/$BASE"
    - pip install -r requirements.txt

cpu:
  stage: test
  script:
    - pytest --eval-contract --eval-protect="$BASE" -o addopts= -o python_files= . --eval-accept-rules="$EVAL_ACCEPT_RULES" -m "not cuda" --eval-allow-incomplete --eval-report=reports/cpu --junitxml=cpu.xml
  artifacts:
    when: always
    paths: [reports/cpu/report.json, reports/cpu/changes/]
    reports: {junit: cpu.xml}

gpu:
  stage: test
  tags: [gpu] # the tag of your GPU runners
  script:
    - pytest --eval-contract --eval-protect="$BASE" -o addopts= -o python_files= . --eval-accept-rules="$EVAL_ACCEPT_RULES" -m cuda --eval-allow-incomplete --eval-report=reports/gpu --junitxml=gpu.xml
  artifacts:
    when: always
    paths: [reports/gpu/report.json, reports/gpu/changes/]
    reports: {junit: gpu.xml}

merge:
  stage: verdict
  when: always # a failed run has a report too
  script:
    - evalcontract merge reports/cpu reports/gpu --output=reports/merged --eval-html=reports/merged/report.html
  artifacts:
    when: always
    expose_as: evaluation
    paths: [reports/merged/]
