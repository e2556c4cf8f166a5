import anthropic
from question import ASK


@anthropic.beta_tool
def poll(job: int) -> str:
    "The state of a job."
    return "pending"


anthropic.Anthropic().beta.messages.tool_runner(**ASK, max_tokens=9, tools=[poll]).until_done()
