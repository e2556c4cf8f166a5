import sys

import openai
from own_tracer import install_tracer

ASK = {"model": "nova", "messages": [{"role": "user", "content": "hello"}]}
tracer = install_tracer(sys.argv[1])
with tracer.start_as_current_span("mine", attributes={"gen_ai.operation.name": "chat"}):
    for _ in range(2):
        openai.OpenAI().chat.completions.create(**ASK)
