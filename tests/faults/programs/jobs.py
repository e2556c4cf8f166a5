"""The job, which also serves as the worker's settings so that it is imported before the fork."""

import openai


def ask(number):
    messages = [{"role": "user", "content": f"job {number}"}]
    return openai.OpenAI().chat.completions.create(model="gpt-4o", messages=messages).usage.total_tokens
