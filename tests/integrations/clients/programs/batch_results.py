import anthropic
import openai

import agenthood

for name in ("file-results", "file-results", "file-training"):
    assert openai.OpenAI().files.content(name).text
for result in anthropic.Anthropic().messages.batches.results("msgbatch_1"):
    if result.result.type == "succeeded":
        agenthood.record_usage(result)
