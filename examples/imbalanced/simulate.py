"""Writes this folder's CSV files. The contract does not need it: it records where the numbers come from."""

from pathlib import Path

import numpy as np
import polars as pl

ROWS = 3000
THRESHOLD = 0.2
folder = Path(__file__).parent
rng = np.random.default_rng(0)

ids = np.arange(ROWS)
fraud = (rng.random(ROWS) < 0.08).astype(int)
channel = rng.choice(["shop", "web"], ROWS)
amount = rng.lognormal(3.5, 0.5, ROWS).round().astype(int)
pl.DataFrame({"id": ids, "channel": channel, "amount": amount, "fraud": fraud}).write_csv(folder / "payments.csv")

noise = rng.normal(size=ROWS)
# How far each model sets fraud apart from other payments, in standard deviations.
separations = {"main": 2.2, "retrained": 2.5, "web_heavy": np.where(channel == "web", 4.0, 1.6)}
for name, separation in separations.items():
    log_odds = separation * (noise + separation * (fraud - 0.5)) + np.log(0.08 / 0.92)
    probability = (1 / (1 + np.exp(-log_odds))).round(3)
    columns = {"id": ids, "prediction": (probability >= THRESHOLD).astype(int), "proba_1": probability}
    pl.DataFrame(columns).write_csv(folder / f"{name}.csv")
