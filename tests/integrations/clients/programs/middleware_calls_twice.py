import anthropic
from question import ASK


def twice(request, send):
    send(request)
    return send(request)


anthropic.Anthropic(middleware=[twice]).messages.create(**ASK, max_tokens=9)
