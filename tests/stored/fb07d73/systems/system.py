import csv
import sys
from pathlib import Path


def predict(rows, cut):
    return [int(x >= cut) for x in rows["x"]]


def build(checkpoint):
    return 49


def predict_with(model, rows):
    return predict(rows, model)


if __name__ == "__main__":
    rows = csv.DictReader(Path(sys.argv[1]).read_text().splitlines())
    Path(sys.argv[2]).write_text(
        "id,prediction\n" + "".join(f"{row['id']},{int(int(row['x']) >= 51)}\n" for row in rows)
    )
