"""Writes made-up support tickets and two models' answers. `pr` misroutes half of the Tamil tickets from kiosks."""

import random
from pathlib import Path

MISTAKEN_FOR = {"billing": "repair", "repair": "sales", "sales": "billing"}
LANGUAGES = ["english", "hindi", "tamil", "welsh"]
DEVICES = ["kiosk", "laptop", "phone"]

rng = random.Random(0)
files = {"tickets.csv": ["id,label,language,device"], "main.csv": ["id,prediction"], "pr.csv": ["id,prediction"]}
for number in range(8000):
    label, language, device = rng.choice(list(MISTAKEN_FOR)), rng.choice(LANGUAGES), rng.choice(DEVICES)
    main = MISTAKEN_FOR[label] if rng.random() < 0.07 else label
    pr = label if rng.random() < 0.02 else main
    if (language, device) == ("tamil", "kiosk") and rng.random() < 0.5:
        pr = MISTAKEN_FOR[label]
    files["tickets.csv"].append(f"t{number},{label},{language},{device}")
    files["main.csv"].append(f"t{number},{main}")
    files["pr.csv"].append(f"t{number},{pr}")
for name, lines in files.items():
    Path(__file__).with_name(name).write_text("\n".join(lines) + "\n", encoding="utf-8")
