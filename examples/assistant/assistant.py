import json
import os
import re
from pathlib import Path

from openai import AsyncOpenAI

HERE = Path(__file__).parent
ARTICLES = json.loads((HERE / "articles.json").read_text())
TRACK_ORDER = {
    "name": "track_order",
    "description": "Find where an order is.",
    "parameters": {"type": "object", "properties": {"order": {"type": "integer"}}, "required": ["order"]},
}

client = AsyncOpenAI(
    base_url=os.environ.get("LLM_BASE_URL", "http://127.0.0.1:8080/v1"),
    api_key=os.environ.get("LLM_API_KEY", "no-key"),
)


def stems(text):
    return {word[:5] for word in re.findall(r"\w{4,}", text.lower())}


def search(messages):
    """The two articles that share the most words with the conversation."""
    wanted = stems(" ".join(message["content"] for message in messages))
    return sorted(ARTICLES, key=lambda name: -len(wanted & stems(ARTICLES[name])))[:2]


async def answer(rows, prompt):
    messages = rows["messages"].item()
    documents = search(messages)
    passages = [ARTICLES[name] for name in documents]
    system = {"role": "system", "content": "\n".join([(HERE / prompt).read_text(), *passages])}
    tools = [{"type": "function", "function": TRACK_ORDER}]
    reply = await client.chat.completions.create(
        model="local", messages=[system, *messages], tools=tools, temperature=0.7, max_tokens=64
    )
    return {"reply": reply.choices[0].message, "documents": documents, "passages": passages}
