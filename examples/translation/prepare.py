"""Writes sentences.jsonl: English sentences of Django's interface, each with its German translation."""

import json
from pathlib import Path

import django
import polib

pairs = {}
for catalogue in sorted(Path(django.__file__).parent.rglob("locale/de/LC_MESSAGES/django.po")):
    for entry in polib.pofile(catalogue).translated_entries():
        is_sentence = entry.msgid.endswith(".") and 4 <= len(entry.msgid.split()) <= 30
        has_placeholders = any(sign in entry.msgid for sign in "%{<")
        if is_sentence and not has_placeholders and not entry.msgid_plural:
            pairs.setdefault(entry.msgid, entry.msgstr)

rows = [{"id": number, "english": english, "german": german} for number, (english, german) in enumerate(pairs.items())]
Path(__file__).with_name("sentences.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
print(f"wrote {len(rows)} sentences")
