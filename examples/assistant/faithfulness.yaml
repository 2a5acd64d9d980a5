# Does the response keep to its sources? For retrieval, name the column of passages in `judge.context`.
# For summaries, put the source text in a public column of the data.
# Raise `version` when you change the wording or the weights: scores of two versions are not comparable.
schema_version: siderius.rubric/v1
id: faithfulness
version: v2
scale_min: 1
scale_max: 5
criteria:
  - name: support
    weight: 1
    description: >-
      Each claim is stated in the source, or follows from it. The source is the `context`, or without one the text in
      the `input`. A true claim that the source lacks is unsupported; saying
      that the source does not answer is supported if that is so.
      5: every claim. 3: the main claims, but not some details. 1: the main claims are unsupported.
  - name: consistency
    weight: 1
    description: >-
      Nothing contradicts or distorts the source: its names, numbers, causes and degree of certainty are kept.
      5: all are kept. 3: a detail is changed. 1: a main point is contradicted.
