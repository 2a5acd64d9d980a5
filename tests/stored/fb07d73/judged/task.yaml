metric:
  id: correctness
  direction: higher
  judge:
    rubric: {id: correctness, version: v1}



    panel:
      - {base_url: "http://127.0.0.1:40659/v1", model: your-judge}

rubrics:
  - {config: correctness.yaml}

data: {path: data.csv, id: id, label: answer}

evaluation:
  constraints:
    - {component: correctness, op: ">=", threshold: 0.7}

candidates:
  model: {predictions: predictions.csv}
