"""What candidates are judged on: data, metrics, models, finished values, judges and artifacts."""
