"""T5 as a translator from English to German, with a choice of how it decodes."""

from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

NAME = "google-t5/t5-small"


class Translator:
    def __init__(self, beams=1, most_tokens=64):
        self.tokenizer = AutoTokenizer.from_pretrained(NAME)
        self.model = AutoModelForSeq2SeqLM.from_pretrained(NAME).eval()
        self.decoding = {"num_beams": beams, "max_new_tokens": most_tokens}

    def translate(self, sentences):
        prompts = [f"translate English to German: {sentence}" for sentence in sentences]
        tokens = self.model.generate(**self.tokenizer(prompts, padding=True, return_tensors="pt"), **self.decoding)
        return self.tokenizer.batch_decode(tokens, skip_special_tokens=True)


def predict(model, rows):
    return model.translate(rows["english"].to_list())
