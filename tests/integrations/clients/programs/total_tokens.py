import openai
from question import ASK

print(openai.OpenAI().chat.completions.create(**ASK).usage.total_tokens)
