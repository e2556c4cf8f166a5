import asyncio

import agents
import openai
import pydantic_ai
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.graph import MessagesState, StateGraph
from question import ASK

import agenthood

model = ChatOpenAI(model="nova")


async def main():
    await agents.Runner.run(agents.Agent(name="triage", model="nova"), "Go")
    await pydantic_ai.Agent("openai-chat:nova", name="writer").run("Go")
    result = agents.Runner.run_streamed(agents.Agent(name="teller", model="nova"), "Go")
    async for _ in result.stream_events():
        pass
    async with pydantic_ai.Agent("openai-chat:nova", name="singer").run_stream("Go") as result:
        await result.get_output()


asyncio.run(main())
create_agent(model, name="researcher").invoke({"messages": "Go"})
graph = StateGraph(MessagesState).add_node("critic", lambda _: {"messages": model.invoke("Go")})
graph.set_entry_point("critic").compile().invoke({"messages": "Go"})
create_agent(model).invoke({"messages": "Go"})
openai.OpenAI().chat.completions.create(**ASK)
with agenthood.run("labelled", labels={"agent": "mine"}):
    create_agent(model, name="researcher").invoke({"messages": "Go"})
