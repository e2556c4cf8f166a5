import asyncio

import agents
import openai

import agenthood

agents.set_default_openai_responses_transport("websocket")
CREATE = {"type": "response.create", "model": "nova", "input": "hello"}


@agents.function_tool
def get_weather(city: str) -> str:
    return "18 degrees"


with agenthood.run("agents"):
    agent = agents.Agent(name="forecaster", model="nova", tools=[get_weather])
    asyncio.run(agents.Runner.run(agent, "Go"))
with openai.OpenAI().responses.connect() as connection:
    for lane in "ab":
        with agenthood.run(lane):
            connection.send({**CREATE, "stream_id": lane})
    for _ in "ab":
        next(event for event in connection if event.type == "response.completed")
    with agenthood.run("abandoned"):
        connection.send(CREATE)
        next(event for event in connection if event.type == "response.output_text.delta")
