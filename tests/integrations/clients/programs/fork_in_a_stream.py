import os
import sys
import warnings

import openai
from question import ASK

warnings.simplefilter("ignore")
stream = openai.OpenAI().chat.completions.create(**ASK, stream=True)
if not os.fork():
    sys.exit()
os.wait()
list(stream)
