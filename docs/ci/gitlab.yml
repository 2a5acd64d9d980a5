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
    # The target's branches and tags. In a fork's pipeline, `origin` is the fork.
    - git fetch --force --tags "${CI_REPOSITORY_URL%"$CI_PROJECT_PATH.git"}$CI_MERGE_REQUEST_PROJECT_PATH.git" "refs/heads/*:refs/remotes/origin/*"
    - pip install -r requirements.txt

cpu:
  stage: test
  script:
    - pytest --eval-contract --eval-protect="$BASE" -o addopts= -o python_files= . --eval-accept-rules="$EVAL_ACCEPT_RULES" -m "not cuda" --eval-allow-incomplete --eval-report=reports/cpu
  artifacts:
    when: always
    paths: [reports/cpu/report.json]

gpu:
  stage: test
  tags: [gpu] # the tag of your GPU runners
  script:
    - pytest --eval-contract --eval-protect="$BASE" -o addopts= -o python_files= . --eval-accept-rules="$EVAL_ACCEPT_RULES" -m cuda --eval-allow-incomplete --eval-report=reports/gpu
  artifacts:
    when: always
    paths: [reports/gpu/report.json]

merge:
  stage: verdict
  when: always # a failed run has a report too
  script:
    - evalcontract merge reports/cpu reports/gpu --output=reports/merged --eval-html=reports/merged/report.html
  artifacts:
    when: always
    expose_as: evaluation
    paths: [reports/merged/report.html, reports/merged/report.json, reports/merged/report.md]
