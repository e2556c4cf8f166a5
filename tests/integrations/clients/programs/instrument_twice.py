import openai

import agenthood

client = openai.OpenAI()
agenthood.instrument()
agenthood.instrument()
client.responses.create(model="nova", input="hello")
