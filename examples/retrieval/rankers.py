"""Two ways to search the help articles. Each takes the queries, and gives a score for every article."""

import csv
import re
from functools import cache
from pathlib import Path

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
with Path(__file__).with_name("articles.csv").open(encoding="utf-8") as file:
    ARTICLES = {row["id"]: row["text"] for row in csv.DictReader(file)}


def keywords(queries):
    """Scores an article by the share of words that it has in common with the query."""
    articles = {name: _words(text) for name, text in ARTICLES.items()}
    return [
        {name: len(asked & words) / len(asked | words) for name, words in articles.items()}
        for asked in map(_words, queries["query"])
    ]


def minilm(queries):
    """Scores an article by the cosine between its embedding and the query's."""
    cosines = _embed(list(queries["query"])) @ _embed(list(ARTICLES.values())).T
    return [dict(zip(ARTICLES, row, strict=True)) for row in cosines.tolist()]


def _words(text):
    return set(re.findall(r"\w+", text.lower()))


@cache
def _load():
    from transformers import AutoModel, AutoTokenizer

    return AutoTokenizer.from_pretrained(MODEL), AutoModel.from_pretrained(MODEL).eval()


def _embed(texts):
    import torch

    tokenizer, model = _load()
    tokens = tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
    with torch.inference_mode():
        states = model(**tokens).last_hidden_state
    return torch.nn.functional.normalize((states * tokens["attention_mask"].unsqueeze(-1)).sum(dim=1))
