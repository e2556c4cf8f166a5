import os
import signal

import openai
from question import ASK

import agenthood

create = openai.OpenAI().chat.completions.create
with agenthood.run("killed"):
    create(**ASK)
    list(create(**ASK, stream=True, stream_options={"include_usage": True}))
    if os.environ.get("ESTIMATED"):
        list(create(**ASK, stream=True))
    os.kill(os.getpid(), signal.SIGKILL)
