import sys

import openai

if sys.argv[1] == "create":
    openai.OpenAI().responses.create(model="nova", input="hi", background=True)
else:
    for _ in range(2):
        openai.OpenAI().responses.retrieve("resp_1")
