import asyncio
import os
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import grpc
import httpx
import openai
from websockets.sync.client import connect

import agenthood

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
