import json
import os
from pathlib import Path

from openai import AsyncOpenAI

client = AsyncOpenAI(
    base_url=os.environ.get("LLM_BASE_URL", "http://127.0.0.1:8080/v1"),
    api_key=os.environ.get("LLM_API_KEY", "no-key"),
)


async def ask(rows, prompt):
    messages = json.loads((Path(__file__).parent / prompt).read_text())
    messages.append({"role": "user", "content": rows["question"].item()})
    reply = await client.chat.completions.create(model="local", messages=messages, temperature=0, max_tokens=64)
    return {"prediction": reply.choices[0].message.content, "tokens": reply.usage.completion_tokens}
