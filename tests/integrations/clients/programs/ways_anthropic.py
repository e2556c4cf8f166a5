import anthropic
from each_way import drain, each, entered, entered_async
from question import HELLO

sync, other = anthropic.Anthropic(), anthropic.AsyncAnthropic()
ASK = {"model": "nova", "messages": HELLO, "max_tokens": 9}
through = anthropic.Anthropic(middleware=[lambda request, send: send(request)])
each(
    create=lambda: sync.messages.create(**ASK),
    parse=lambda: sync.messages.parse(**ASK),
    beta=lambda: sync.beta.messages.create(**ASK),
    streamed=lambda: list(sync.messages.create(**ASK, stream=True)),
    helper=lambda: entered(sync.messages.stream(**ASK), lambda s: s.get_final_message()),
    beta_helper=lambda: entered(sync.beta.messages.stream(**ASK), list),
    raw=lambda: sync.messages.with_raw_response.create(**ASK),
    middleware=lambda: list(through.messages.create(**ASK, stream=True)),
    async_create=lambda: other.messages.create(**ASK),
    async_streamed=lambda: drain(other.messages.create(**ASK, stream=True)),
    async_helper=lambda: entered_async(other.messages.stream(**ASK), drain),
)
