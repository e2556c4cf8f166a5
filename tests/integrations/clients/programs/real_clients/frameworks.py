"""Agent frameworks. Every way goes through one round with a tool."""

from functools import partial

from tests.integrations.clients.programs.real_clients import (
    ASYNC,
    ASYNC_STREAM,
    HELLO,
    QUESTION,
    SYNC,
    SYNC_STREAM,
    WEATHER,
    drain,
    get_weather,
)
from tests.integrations.clients.programs.real_clients.sdks import BEDROCK_CLAUDE, CLAUDE


def langchain_aws():
    from langchain_aws import ChatBedrockConverse

    model = ChatBedrockConverse(model=BEDROCK_CLAUDE)

    def with_a_tool():
        asked = (equipped := model.bind_tools([get_weather])).invoke(HELLO)
        result = {"role": "tool", "tool_call_id": asked.tool_calls[0]["id"], "content": WEATHER}
        equipped.invoke([*HELLO, asked, result])

    yield SYNC, with_a_tool
    yield SYNC_STREAM, lambda: list(model.stream(HELLO))
    yield ASYNC, lambda: model.ainvoke(HELLO)
    yield ASYNC_STREAM, lambda: drain(model.astream(HELLO))


def strands():
    from strands import Agent, tool
    from strands.models import BedrockModel

    def agent(streaming):
        model = BedrockModel(model_id=BEDROCK_CLAUDE, streaming=streaming)
        return Agent(model=model, tools=[tool(get_weather)], callback_handler=None)

    yield SYNC, lambda: agent(False)(QUESTION)
    yield SYNC_STREAM, lambda: agent(True)(QUESTION)
    yield ASYNC, lambda: agent(False).invoke_async(QUESTION)
    yield ASYNC_STREAM, lambda: drain(agent(True).stream_async(QUESTION))


def adk():
    from google.adk.agents import Agent, RunConfig
    from google.adk.agents.run_config import StreamingMode
    from google.adk.runners import InMemoryRunner
    from google.genai.types import Content, Part

    def run(method, mode):
        runner = InMemoryRunner(Agent(name="forecaster", model="gemini-2.5-flash", tools=[get_weather]))
        runner.auto_create_session = True
        message, config = Content(role="user", parts=[Part(text=QUESTION)]), RunConfig(streaming_mode=mode)
        return getattr(runner, method)(user_id="u", session_id="s", new_message=message, run_config=config)

    yield SYNC, lambda: list(run("run", StreamingMode.NONE))
    yield SYNC_STREAM, lambda: list(run("run", StreamingMode.SSE))
    yield ASYNC, lambda: drain(run("run_async", StreamingMode.NONE))
    yield ASYNC_STREAM, lambda: drain(run("run_async", StreamingMode.SSE))


def crewai():
    from crewai import LLM, Agent, Crew, Task
    from crewai.tools import tool

    def crew(stream):
        about = {"role": "forecaster{city}", "goal": "Forecast", "backstory": "None"}
        agent = Agent(
            **about, llm=LLM("openai/gpt-4o", stream=stream), tools=[tool("get_weather")(get_weather)]
        )
        return Crew(agents=[agent], tasks=[Task(description=QUESTION, expected_output="Words", agent=agent)])

    inputs = {"city": "Lisbon"}
    yield SYNC, lambda: crew(False).kickoff(inputs)
    yield SYNC_STREAM, lambda: crew(True).kickoff(inputs)
    yield ASYNC, lambda: crew(False).akickoff(inputs)
    yield ASYNC_STREAM, lambda: crew(True).akickoff(inputs)


def claude_agent_sdk():
    from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, create_sdk_mcp_server, query, tool

    @tool("get_weather", "The weather.", {"city": str})
    async def weather(arguments):
        return {"content": [{"type": "text", "text": WEATHER}]}

    options = partial(
        ClaudeAgentOptions,
        model=CLAUDE,
        tools=[],
        mcp_servers={"sky": create_sdk_mcp_server("sky", tools=[weather])},
        allowed_tools=["mcp__sky__get_weather"],
    )

    async def twice_and_resumed():
        async with ClaudeSDKClient(options()) as client:
            for prompt in (QUESTION, "And tomorrow?"):
                await client.query(prompt)
                *_, result = await drain(client.receive_response())
        await drain(query(prompt="Thanks", options=options(resume=result.session_id)))

    yield ASYNC, twice_and_resumed
    yield ASYNC_STREAM, lambda: drain(query(prompt=QUESTION, options=options(include_partial_messages=True)))
