import httpx

import agenthood

agenthood.instrument()
import http.client

import aiohttp
import anthropic
import grpc._channel
import httpx2
import mcp
import urllib3
import websockets.sync.client

methods = (
    httpx.Client.send,
    httpx2.AsyncClient.send,
    urllib3.HTTPResponse.read,
    aiohttp.ClientSession._request,
    http.client.HTTPConnection.request,
    anthropic.Anthropic.request,
    grpc._channel._UnaryUnaryMultiCallable.__call__,
    websockets.sync.client.ClientConnection.send,
    mcp.ClientSession._request_raw,
)
print(sum("/integrations/clients/" in method.__code__.co_filename for method in methods))
