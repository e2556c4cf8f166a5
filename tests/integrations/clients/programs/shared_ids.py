import openai
from question import ASK

import agenthood

for _ in range(2):
    response = openai.OpenAI().chat.completions.create(**ASK).model_dump()
    agenthood.record_usage(response)
agenthood.record_usage({**response, "usage": {"prompt_tokens": 1000, "completion_tokens": 7}})
agenthood.record_usage({**response, "id": "another"})
