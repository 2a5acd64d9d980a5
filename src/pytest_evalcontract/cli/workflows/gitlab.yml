# Turn on "Pipelines must succeed", and require a code owner's review of this file.
# To accept a reviewed change of rules, put its digest into the CI/CD variable EVAL_ACCEPT_RULES.
workflow: # GitLab checks only a merge request's own pipeline. This puts the jobs that have no `rules` into it.
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      variables: {EVERY_JOB_GATES: "true"}
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_OPEN_MERGE_REQUESTS
      when: never # it would repeat that pipeline
    - when: always

evaluation:
  image: python:3.12
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0" # for --eval-protect and `git` candidates
    BASE: origin/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME
  script:
    - ': "${EVERY_JOB_GATES:?copy the workflow section too, or jobs without rules no longer block a merge}"'
    # The target's branches and tags. In a fork's pipeline, `origin` is the fork.
    - git fetch --force --tags "${CI_REPOSITORY_URL%"$CI_PROJECT_PATH.git"}$CI_MERGE_REQUEST_PROJECT_PATH.git" "refs/heads/*:refs/remotes/origin/*"
    - pip install -r requirements.txt
    - pytest --eval-contract --eval-protect="$BASE" -o addopts= -o python_files= . --eval-accept-rules="$EVAL_ACCEPT_RULES" --eval-report=evalcontract-report --eval-html=evalcontract-report/report.html
    - evalcontract merge evalcontract-report --output=verdict
  artifacts:
    when: always
    paths: [evalcontract-report/report.json, evalcontract-report/report.md, evalcontract-report/report.html]
