# Is the response right? It works best when the data's label holds a reference answer.
# Raise `version` when you change the wording or the weights: scores of two versions are not comparable.
schema_version: siderius.rubric/v1
id: correctness
version: v1
scale_min: 1
scale_max: 5
criteria:
  - name: accuracy
    weight: 3
    description: >-
      The answer agrees with the reference, or with established fact if there is none. Wording and length do not count.
      5: right, with no false statement. 3: partly right. 1: wrong, or no answer.
  - name: completeness
    weight: 1
    description: >-
      Every part of the question is answered.
      5: all parts. 3: the main part only. 1: none.
