task: agreement
dataset_path: json
dataset_kwargs: {data_files: {test: tasks/agreement.jsonl}}
test_split: test
output_type: multiple_choice
doc_to_text: start
doc_to_choice: endings
doc_to_target: label
metric_list:
  - {metric: acc, aggregation: mean, higher_is_better: true}
metadata: {version: 1}
