import openai
from question import ASK

for _ in range(4):
    list(openai.OpenAI().chat.completions.create(**ASK, stream=True))
