"""Sockets, results that are fetched later, what can only be noted as unseen, and the agent's name."""

import json
import threading
from collections import Counter

import pytest
from websockets.sync.server import serve

from tests.integrations.clients import formats
from tests.integrations.clients.formats import Answer
from tests.integrations.clients.provider import Raw

EXACT = (100, 900, 20, "host-native", 0, "")


@pytest.fixture
def sockets(box, provider):
    """Speaks Responses on a WebSocket, and echoes on any other path."""

    def answer(connection):
        for message in connection:
            if not connection.request.path.endswith("/responses"):
                connection.send(message)
                continue
            request = json.loads(message)
            lane = {"stream_id": request["stream_id"]} if "stream_id" in request else {}
            for event in provider.answer("/responses", json.dumps({**request, "stream": True}).encode()).body:
                connection.send(json.dumps({**event, **lane}))

    with serve(answer, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        box.env["OPENAI_BASE_URL"] = f"http://127.0.0.1:{server.socket.getsockname()[1]}/v1"
        yield
        server.shutdown()


def test_responses_over_a_websocket(box, provider, sockets, metered, turns):
    metered("""
        import agents, openai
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
    """)
    abandoned = [(8, 0, 2, "tokenizer-approx", 1, "")]
    assert turns() == {"agents": [EXACT] * 2, "a": [EXACT], "b": [EXACT], "abandoned": abandoned}
    assert all(step["first_token_us"] for step in box.steps("model"))
    assert [(step["member"], step["name"]) for step in box.steps("call", "unseen")] == [
        ("agents", "get_weather")
    ]


def test_what_cannot_be_metered_is_noted_only_when_it_is_used(box, provider, sockets, metered):
    provider.script += [Raw({})] * 2
    metered("""
        import aiohttp, grpc, httpx, openai
        from concurrent.futures import ThreadPoolExecutor
        from websockets.sync.client import connect
        BASE = os.environ["ANTHROPIC_BASE_URL"]
        SOCKET = os.environ["OPENAI_BASE_URL"].replace("http", "ws")[:-3]
        VERTEX = "/google.cloud.aiplatform.v1.PredictionService/"
        class Echo(grpc.GenericRpcHandler):
            def service(self, details):
                return grpc.unary_unary_rpc_method_handler(lambda request, context: request)
        server = grpc.server(ThreadPoolExecutor(1), [Echo()])
        address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
        server.start()
        channel = grpc.insecure_channel(address)
        def talk(path):
            with connect(SOCKET + path) as connection:
                for _ in range(2):
                    connection.send("{}")
                    assert connection.recv() == "{}"
        with agenthood.run("nothing"):
            generate = channel.unary_unary(VERTEX + "GenerateContent")
            channel.unary_unary(VERTEX + "CountTokens")(b"")
            channel.unary_unary("/shop.Orders/Predict")(b"")
            talk("/realtime/v1/websocket")
            httpx.post(BASE + "/repos/shop/actions/runs", json={})
        async def main():
            async with grpc.aio.insecure_channel(address) as channel, aiohttp.ClientSession() as session:
                await channel.unary_unary(VERTEX + "GenerateContent")(b"")
                await (await session.ws_connect(SOCKET + "/v1/realtime?model=nova")).close()
        with agenthood.run("some"):
            assert generate(b"hi") == b"hi"
            asyncio.run(main())
            with openai.OpenAI().realtime.connect(model="nova") as connection:
                connection.send({"type": "response.create"})
            talk("/ws/google.ai.generativelanguage.v1beta.GenerativeService.BidiGenerateContent")
            httpx.post(BASE + "/v1/threads/thread_1/runs", json={})
    """)
    assert {step["member"] for step in box.steps("unseen", "model")} == {"some"}
    names = Counter(step["name"] for step in box.steps("unseen"))
    assert names == {"gRPC": 2, "Realtime socket": 2, "Live socket": 1, "Assistants API": 1}
    assert {row["name"]: row["cost_complete"] for row in box.report("status")["rows"]}["some"] is False


def test_batch_results_count_once_at_the_batch_price(box, provider, metered):
    def whole(write, model, number):
        return write(Answer(fresh=10**6, cached=0, output=0, id=f"{model}_{number}", model=model), {})[0]

    chats = [
        {
            "id": f"batch_req_{at}",
            "custom_id": f"{at}",
            "response": {"status_code": 200, "body": whole(formats.chat, "gpt-4o", at)},
        }
        for at in range(3)
    ]
    message = whole(formats.messages, "claude-haiku-4-5", 0)
    messages = [{"custom_id": "a", "result": {"type": "succeeded", "message": message}}]
    messages.append({"custom_id": "b", "result": {"type": "expired"}})
    files = [
        Raw(list(map(formats.as_line, lines))) for lines in (chats, chats, [{"messages": []}] * 9, messages)
    ]
    batch = Raw({"id": "msgbatch_1", "results_url": f"{provider.url}/v1/messages/batches/msgbatch_1/results"})
    for _ in range(2):
        provider.script += [*files[:3], batch, files[3]]
        metered("""
            import anthropic, openai
            for name in ("file-results", "file-results", "file-training"):
                assert openai.OpenAI().files.content(name).text
            for result in anthropic.Anthropic().messages.batches.results("msgbatch_1"):
                if result.result.type == "succeeded":
                    agenthood.record_usage(result)
        """)
    assert sorted(step["cost"] for step in box.steps("model")) == [500_000_000, *[1_250_000_000] * 3]


def test_a_background_call_counts_once_whichever_process_fetches_it(provider, metered, turns):
    queued = {"id": "resp_1", "object": "response", "model": "nova", "status": "queued", "background": True}
    done = {**queued, "status": "completed", "usage": {"input_tokens": 70, "output_tokens": 7}}
    provider.script += map(Raw, (queued, done, done, done, {**done, "id": "resp_2", "background": False}))
    metered('import openai; openai.OpenAI().responses.create(model="nova", input="hi", background=True)')
    for _ in range(2):
        metered('import openai; [openai.OpenAI().responses.retrieve("resp_1") for _ in range(2)]')
    assert turns() == {"": [(70, 0, 7, "host-native", 0, "")]}


def test_frameworks_name_the_agent(box, metered):
    metered("""
        import agents, openai, pydantic_ai
        from langchain.agents import create_agent
        from langchain_openai import ChatOpenAI
        from langgraph.graph import MessagesState, StateGraph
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
    """)
    names = ["triage", "writer", "teller", "singer", "researcher", "critic", None, None, "mine"]
    assert [(step["labels"] or {}).get("agent") for step in box.steps("model")] == names
    assert {row["name"] for row in box.report("status", "--by", "agent")["rows"]} >= set(filter(None, names))
