"""Seeded text with ties, empty answers and several scripts, and what the field's libraries make of it."""

import re
import string
from itertools import zip_longest

import jiwer
import numpy as np
import sacrebleu
from rouge_score.rouge_scorer import RougeScorer

ROWS = 60
LATIN = ["The", "cat", "cat,", "a", "sat", "on", "mats.", "5", "-5", "it's", "Sat"]
ANY_SCRIPT = [*LATIN, "кошка", "Кошка", "猫", "犬が", "قطة", "बिल्ली", "größer"]


def sentences(words, most_answers=None):
    """With `most_answers`, each truth is a list."""

    def sample(rng):
        def varied(sentence):
            kept = [word if rng.random() < 0.8 else rng.choice(words) for word in sentence if rng.random() < 0.9]
            return " ".join(kept + list(rng.choice(words, rng.integers(2))))

        truth, answers = [], []
        for row in range(ROWS):
            sentence = ["cat", *rng.choice(words, rng.integers(9))]
            right = [" ".join(sentence), *(f"on {varied(sentence)}" for _ in range(rng.integers(most_answers or 1)))]
            right = [""] if row % 25 == 0 else right
            truth.append(right if most_answers else right[0])
            answers.append("" if row % 10 == 0 else right[-1] if row % 4 == 0 else varied(sentence))
        return truth, {"prediction": answers}

    return sample


def as_lists(truth):
    return [[right] if isinstance(right, str) else right for right in truth]


def mean_of_best(score):
    def value(truth, columns, sample_weight=None):
        pairs = zip(as_lists(truth), columns["prediction"], strict=True)
        best = [max(score(right, answer) for right in rights) for rights, answer in pairs]
        return np.average(best, weights=sample_weight)

    return value


# SQuAD's script is in no light package. tests/real/test_translation.py holds these to the copy in torchmetrics.
def squad_tokens(text):
    bare = "".join(sign for sign in text.lower() if sign not in string.punctuation)
    return re.sub(r"\b(a|an|the)\b", " ", bare).split()


def squad_exact(right, answer):
    return squad_tokens(right) == squad_tokens(answer)


def squad_f1(right, answer):
    wanted, given = squad_tokens(right), squad_tokens(answer)
    if not (wanted and given):
        return wanted == given
    shared = sum(min(wanted.count(word), given.count(word)) for word in set(wanted))
    return shared and 2 / (len(wanted) / shared + len(given) / shared)


def of_corpus(function, **settings):
    return lambda truth, columns: function(columns["prediction"], list(zip_longest(*as_lists(truth))), **settings).score


def by_jiwer(function):
    return lambda truth, columns: function(truth, columns["prediction"])


class Words:
    def tokenize(self, text):
        return re.findall(r"[^\s,.'-]+", text.lower())


def by_rouge(**settings):
    scorer = RougeScorer(["rougeL"], **settings)
    return mean_of_best(lambda right, answer: scorer.score(right, answer)["rougeL"].fmeasure)


ONE, SEVERAL = sentences(ANY_SCRIPT), sentences(ANY_SCRIPT, 3)
# For each metric: the sample, the reference's value, and the `kwargs`.
CASES = {
    "exact_match": [
        (ONE, mean_of_best(lambda right, answer: right.strip() == answer.strip())),
        (SEVERAL, mean_of_best(squad_exact), {"normalize": "squad"}),
    ],
    "token_f1": [(SEVERAL, mean_of_best(squad_f1))],
    "wer": [(ONE, by_jiwer(jiwer.wer))],
    "cer": [(ONE, by_jiwer(jiwer.cer))],
    "bleu": [
        (ONE, of_corpus(sacrebleu.corpus_bleu)),
        (SEVERAL, of_corpus(sacrebleu.corpus_bleu, tokenize="zh"), {"tokenize": "zh"}),
    ],
    "chrf": [(SEVERAL, of_corpus(sacrebleu.corpus_chrf))],
    "rouge_l": [
        (sentences(LATIN, 3), by_rouge()),
        (ONE, by_rouge(), {"tokenize": "ascii"}),
        (sentences([word for word in ANY_SCRIPT if word != "-5"]), by_rouge(tokenizer=Words()), {"tokenize": "intl"}),
    ],
}
