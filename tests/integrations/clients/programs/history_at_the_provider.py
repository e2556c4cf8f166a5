import sys

import openai
from google import genai

import agenthood

STREAM = "--stream" in sys.argv
POLL = [{"type": "function", "name": "poll"}]


def respond(**request):
    answer = openai.OpenAI().responses.create(model="nova", stream=STREAM, tools=POLL, **request)
    return list(answer)[-1].response if STREAM else answer


with agenthood.run("responses"):
    response = respond(input="hello")
    while (item := response.output[0]).type == "function_call":
        result = {"type": "function_call_output", "call_id": item.call_id, "output": "pending"}
        response = respond(input=[result], previous_response_id=response.id)
with agenthood.run("interactions"):
    google = genai.Client()
    first = google.interactions.create(model="nova", input="hello", tools=POLL)
    result = {"type": "function_result", "call_id": first.steps[0].id, "result": "pending"}
    google.interactions.create(model="nova", input=[result], tools=POLL, previous_interaction_id=first.id)
