import httpx
from question import ASK


def answer(request):
    pieces = iter([b"\x1f", b"no gzip"])
    return httpx.Response(200, headers={"content-encoding": "gzip"}, content=pieces)


client = httpx.Client(transport=httpx.MockTransport(answer))
with client.stream("POST", "http://gateway.example/v1/messages", json=ASK) as reply:
    assert b"".join(reply.iter_raw()) == b"\x1fno gzip"
