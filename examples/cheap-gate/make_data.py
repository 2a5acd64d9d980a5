"""Writes 2,000 made-up tickets."""

import random
from pathlib import Path

TOPICS = {"billing": ["invoice", "refund", "price"], "access": ["password", "login"], "other": ["delivery", "manual"]}

rng = random.Random(0)
queues = rng.choices(list(TOPICS), k=2000)
lines = [f"{n},Ticket {n} is about the {rng.choice(TOPICS[queue])},{queue}\n" for n, queue in enumerate(queues)]
Path(__file__).with_name("tickets.csv").write_text("id,text,queue\n" + "".join(lines))
