import openai

openai.OpenAI().chat.completions.create(model="nova", messages=[{"role": "user", "content": "hello"}])
