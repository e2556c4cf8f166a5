import os
import sys

import agenthood
from agenthood.core import worker

worker.POLL_SECONDS = 600
for model, charge in (("nova", None), ("prod", None), ("gpt-4o", None), ("gpt-4o", 0.5)):
    agenthood.record_usage({"model": model, "usage": {"prompt_tokens": 1000, "cost": charge}})
print("genai_prices" in sys.modules, flush=True)
os.kill(os.getpid(), 9)
