"""A pretrained tagger of named entities: as published, with int8 weights, and behind a step that lowercases text."""

from functools import cache

import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer

NAME = "dslim/bert-base-NER"


def build(int8=False):
    model = AutoModelForTokenClassification.from_pretrained(NAME).eval()
    if int8:
        return torch.ao.quantization.quantize_dynamic(model, {torch.nn.Linear}, dtype=torch.qint8)
    return model


@cache
def tokenizer():
    return AutoTokenizer.from_pretrained(NAME)


def predict(model, rows):
    return tag(model, rows["tokens"].to_list())


def predict_lowercased(model, rows):
    return tag(model, [[word.lower() for word in words] for words in rows["tokens"].to_list()])


def tag(model, sentences):
    """The model tags pieces of words. Each word takes the tag of its first piece."""
    batch = tokenizer()(sentences, is_split_into_words=True, padding=True, return_tensors="pt")
    chosen = model(**batch).logits.argmax(dim=-1).tolist()
    return [
        [model.config.id2label[chosen[row][batch.word_to_tokens(row, word).start]] for word in range(len(words))]
        for row, words in enumerate(sentences)
    ]
