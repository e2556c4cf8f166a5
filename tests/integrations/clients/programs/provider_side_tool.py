import openai
from question import HELLO

first = openai.OpenAI().responses.create(model="nova", input=HELLO)
openai.OpenAI().responses.create(model="nova", input=[*HELLO, *first.output, *HELLO])
