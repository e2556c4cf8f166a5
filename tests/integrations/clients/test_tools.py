"""Tool calls, read from requests: each once, whatever is done to the history."""

from collections import Counter

import pytest

from agenthood import count_tokens
from tests.integrations.clients.formats import Answer
from tests.integrations.clients.provider import Raw

LOOP = """
import openai
TOOLS = [{"type": "function", "function": {"name": name, "parameters": {}}} for name in ("poll", "unused")]
client = openai.OpenAI(max_retries=0)

def step(history, result="pending"):
    message = client.chat.completions.create(model="nova", messages=history, tools=TOOLS).choices[0].message
    results = [{"role": "tool", "tool_call_id": c.id, "content": result} for c in message.tool_calls or ()]
    return [*history, message.to_dict(), *results]

def talk(edit=lambda history: history, result="pending"):
    history = HELLO
    while (history := step(edit(history), result))[-1]["role"] == "tool":
        pass
    return history
"""


def asks(*ids, **usage):
    return Answer(calls=[(id, "poll", {"job": 7}) for id in ids], **usage)


def growing(*ids):
    """A call for each id and then an answer, where each call takes 5 tokens and each result 30."""
    usage = [{"fresh": 50 + 35 * at, "cached": 0, "output": 5} for at in range(len(ids) + 1)]
    return [*(asks(id, **each) for id, each in zip(ids, usage, strict=False)), Answer(**usage[-1])]


def unique(number):
    return f"call_{number:024}"


def calls(box, scope="call"):
    return [row for row in box.steps("call", "tool_defs", "hook") if row["scope"] == scope]


def per_member(box):
    return Counter(row["member"] for row in calls(box))


@pytest.mark.parametrize("name", [unique, lambda _: "call_0", lambda _: ""], ids=["unique", "reused", "none"])
def test_each_call_counts_once_however_history_is_edited(box, provider, metered, name):
    edits = ("whole", "again", "window", "cleared", "marked")
    for at in range(len(edits)):
        numbers = iter(range(10 * at, 10 * at + 5))
        provider.script += [asks(*(name(next(numbers)) for _ in range(count))) for count in (1, 2, 1, 1)]
        provider.script += [Answer()] * 2
    metered(
        LOOP
        + """
def cleared(history):
    return [{**m, "content": "[cleared]"} if m["role"] == "tool" else m for m in history[:-3]] + history[-3:]
def window(history):
    return HELLO + history[max([at for at, m in enumerate(history) if m["role"] == "assistant"] or [1]):]
def marked(history):
    return [*history[:-1], {**history[-1], "cache_control": {"type": "ephemeral"}}]
for member, edit in dict(whole=list, again=list, window=window, cleared=cleared, marked=marked).items():
    with agenthood.run(member):
        step([*talk(edit), {"role": "user", "content": "thanks"}])
    """
    )
    assert per_member(box) == dict.fromkeys(edits, 5)
    sizes = {
        (row["name"], row["input_bytes"], row["input_tokens"], row["output_tokens"]) for row in calls(box)
    }
    assert sizes == {("poll", 9, count_tokens('{"job":7}').tokens, 1)}
    defined = Counter((row["member"], row["name"]) for row in calls(box, "tool_defs"))
    assert defined == {(member, tool): 1 for member in edits for tool in ("poll", "unused")}


@pytest.mark.parametrize("id", [unique(1), "call_0"])
def test_a_request_that_is_sent_again_has_no_new_call(box, provider, metered, id):
    provider.script += [asks(id), Raw({}, 500), Answer(), Answer()]
    metered(
        LOOP
        + """
history = step(HELLO)
try:
    step(history)
except openai.InternalServerError:
    step(history)
    step(history)
    """
    )
    assert len(calls(box)) == 1


def test_history_from_another_process_is_not_new(box, provider, metered):
    provider.script += [asks(unique(1)), asks(unique(2)), asks(unique(3)), Answer()]
    saved = metered(LOOP + "with agenthood.run('first'): print(json.dumps(step(step(step(HELLO)))))")
    metered(LOOP + f"with agenthood.run('resumed'): step(json.loads({saved!r}))")
    assert per_member(box) == {"first": 2, "resumed": 1}


def test_resumed_history_does_not_take_a_waiting_conversations_call(box, provider, metered):
    provider.script += [asks("call_0"), asks("call_0"), Answer()]
    saved = metered(LOOP + "print(json.dumps(talk(result='old') + HELLO))")
    provider.script += [asks("call_0"), Answer(), Answer()]
    metered(
        LOOP
        + f"""
with agenthood.run("later"):
    waiting = step([{{"role": "user", "content": "another"}}])
    step(json.loads({saved!r}))
    step(waiting)
    """
    )
    assert per_member(box) == {"": 2, "later": 1}


def test_concurrent_conversations(box, metered):
    metered("""
        from google import genai
        from concurrent.futures import ThreadPoolExecutor
        client = genai.Client()
        def get_weather(city: str) -> str:
            return "18 degrees"
        def ask(number):
            with agenthood.run(f"m{number}"):
                client.chats.create(model="nova", config={"tools": [get_weather]}).send_message("hello")
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(ask, range(24)))
    """)
    assert per_member(box) == {f"m{number}": 1 for number in range(24)}
    assert {(row["name"], row["input_bytes"]) for row in calls(box)} == {("get_weather", 17)}
    assert len(box.steps("model", "model_turn")) == 48


@pytest.mark.parametrize("stream", [False, True])
def test_history_that_the_provider_keeps(box, provider, metered, stream):
    provider.script += growing(unique(1), unique(2)) + growing(unique(3))
    metered(f"""
        import openai
        from google import genai
        POLL = [dict(type="function", name="poll")]
        def respond(**request):
            answer = openai.OpenAI().responses.create(model="nova", stream={stream}, tools=POLL, **request)
            return list(answer)[-1].response if {stream} else answer
        with agenthood.run("responses"):
            response = respond(input="hello")
            while (item := response.output[0]).type == "function_call":
                result = dict(type="function_call_output", call_id=item.call_id, output="pending")
                response = respond(input=[result], previous_response_id=response.id)
        with agenthood.run("interactions"):
            google = genai.Client()
            first = google.interactions.create(model="nova", input="hello", tools=POLL)
            result = dict(type="function_result", call_id=first.steps[0].id, result="pending")
            google.interactions.create(
                model="nova", input=[result], tools=POLL, previous_interaction_id=first.id)
    """)
    assert per_member(box) == {"responses": 2, "interactions": 1}
    assert {(row["name"], row["input_bytes"], row["output_bytes"]) for row in calls(box)} == {("poll", 9, 7)}
    each = 35
    carried = {row["name"]: row["tools"][0]["carried_tokens"] for row in box.report("status")["rows"]}
    assert carried == {"responses": 3 * each, "interactions": each}


def test_anthropics_tool_runner_whose_history_is_a_stored_thread(box, provider, metered):
    provider.script += growing(unique(1), unique(2))
    metered("""
        import anthropic
        @anthropic.beta_tool
        def poll(job: int) -> str:
            "The state of a job."
            return "pending"
        anthropic.Anthropic().beta.messages.tool_runner(**ASK, max_tokens=9, tools=[poll]).until_done()
    """)
    assert b"previous_message_id" in provider.requests[-1][2]
    (tool,) = box.report("status")["rows"][0]["tools"]
    assert (tool["name"], tool["calls"], tool["carried_tokens"]) == ("poll", 2, 3 * 35)


def test_a_result_that_is_sent_without_its_call(box, provider, metered):
    provider.script += [asks(unique(1)), Answer()]
    metered(LOOP + "step(step(HELLO)[-1:])")
    (tool,) = box.report("status")["rows"][0]["tools"]
    assert (tool["name"], tool["calls"], tool["total_tokens"]) == ("poll", 1, 6)


def test_a_decorated_tool_counts_once_and_gets_its_share(box, provider, metered):
    provider.script += growing(unique(1))
    metered(
        LOOP
        + """
@agenthood.tool(name="check", server="jobs")
def poll(job):
    return "pending"
history = step(HELLO)
poll(job=7)
step(history)
    """
    )
    (tool,) = box.report("status")["rows"][0]["tools"]
    assert (tool["server"], tool["name"], tool["calls"], tool["carried_tokens"]) == ("jobs", "check", 1, 35)


@pytest.mark.parametrize(
    ("job", "returned", "counted"),
    [
        (700, "pending", {"fetch": 1}),
        (7, "'pending'", {"fetch": 1}),
        (8, "waiting", {"fetch": 1, "poll": 1}),  # of the same sizes
        (700, "'pending'", {"fetch": 1, "poll": 1}),
    ],
)
def test_a_decorated_function_under_another_name_is_known_by_its_arguments_or_result(
    box, provider, metered, job, returned, counted
):
    provider.script += [asks(unique(1)), Answer()]
    metered(
        LOOP
        + f"""
history = step(HELLO)
agenthood.tool(name="fetch")(lambda job: "{returned}")({job})
step(history)
    """
    )
    assert {tool["name"]: tool["calls"] for tool in box.report("status")["rows"][0]["tools"]} == counted


@pytest.mark.parametrize("trimmed", [False, True])
def test_carried_tokens_and_dollars_on_paper(box, provider, metered, trimmed):
    """Arguments are 5 tokens and the result 995. Prices per million: 2 fresh, 0.2 cached, 10 out."""
    provider.script += [
        asks(unique(1), fresh=50, cached=0, output=5),
        Answer(fresh=1000, cached=50, output=10),
        Answer(fresh=20, cached=1050, output=10),
        Answer(fresh=20, cached=1070, output=10),
    ]
    metered(
        LOOP
        + f"""
history = step(talk(result=" word" * 995) + HELLO)
step(HELLO + history[3:] + HELLO if {trimmed} else history + HELLO)
    """
    )
    (row,) = box.report("status")["rows"]
    cached_turns = 1 if trimmed else 2
    assert row["tools"][0]["carried_tokens"] == 1000 * (1 + cached_turns)
    assert row["tools"][0]["cost_usd"] == pytest.approx((5 * 10 + 1000 * 2 + 1000 * 0.2 * cached_turns) / 1e6)
    assert row["cost_usd"] == pytest.approx((1090 * 2 + 2170 * 0.2 + 35 * 10) / 1e6)


def test_calls_that_the_provider_makes_itself(box, provider, metered):
    item = {
        "type": "mcp_call",
        "id": "mcp_1",
        "name": "ask",
        "server_label": "wiki",
        "arguments": "{}",
        "output": "hi",
    }
    usage = {"input_tokens": 9, "output_tokens": 9}
    provider.script += [Raw({"id": "resp", "object": "response", "output": [item], "usage": usage}), Answer()]
    metered("""
        import openai
        first = openai.OpenAI().responses.create(model="nova", input=HELLO)
        openai.OpenAI().responses.create(model="nova", input=[*HELLO, *first.output, *HELLO])
    """)
    assert [(row["server"], row["name"], row["output_bytes"]) for row in calls(box)] == [("wiki", "ask", 2)]


def test_a_decorated_tool_hides_no_call_of_another_run_or_turn(box, provider, metered):
    provider.script += [*growing(*map(unique, range(5))), *growing(unique(9))]
    metered(
        LOOP
        + """
import time
poll = agenthood.tool(name="poll")(lambda job: "pending")
with agenthood.run("a"):
    poll(7)
with agenthood.run("b"):
    talk()
with agenthood.run("earlier"):
    poll(7)
    time.sleep(0.002)
    talk()
    """
    )
    assert per_member(box) == {"a": 1, "b": 5, "earlier": 2}


def test_a_call_that_is_rejected_before_its_decorated_function_runs_has_failed(box, provider, metered):
    asked = [(unique(1), "poll", {"job": "seven"}), (unique(2), "poll", {"job": 7})]
    provider.script += [Answer(calls=asked), Answer()]
    metered("""
        from pydantic_ai import Agent
        @agenthood.tool(server="jobs")
        def poll(job: int) -> str:
            return "pending"
        Agent("openai-chat:nova", tools=[poll]).run_sync("Go")
    """)
    found = sorted((row["server"], row["outcome"], row["duration_us"] is not None) for row in calls(box))
    assert found == [("jobs", "failed", False), ("jobs", "succeeded", True)]


def test_a_decorated_tool_counts_once_when_it_runs_in_a_run_of_its_own(box, provider, metered):
    provider.script += growing(unique(1), unique(2))
    metered(
        LOOP
        + """
poll = agenthood.tool(name="poll")(lambda job: "pending")
with agenthood.run("asks"):
    history = step(HELLO)
    with agenthood.run("inner"):
        poll(7)
    history = step(history)
    poll(7)
with agenthood.run("goes on"):
    step(history)
    """
    )
    assert per_member(box) == {"inner": 1, "asks": 1}


def test_a_tool_that_was_not_offered_has_a_fixed_name(box, provider, metered, udp, collector):
    box.configure(metricsExport=udp.export, otel={"endpoint": collector.url})
    names = ['poll(query="SECRET")', "SECRET"]
    provider.script += [Answer(calls=[(unique(at), name, {}) for at, name in enumerate(names)]), Answer()]
    saved = metered(LOOP + "with agenthood.run('made up'): print(json.dumps(talk()[:-1]))")
    metered(LOOP + f"with agenthood.run('resumed'): step(json.loads({saved!r}))")
    assert [row["name"] for row in calls(box)] == ["(not offered)"] * 4
    sent = b"".join(collector.bodies) + "".join(udp.packets()).encode()
    assert b"not offered" in sent
    assert b"secret" not in (box.stored_bytes() + sent).lower()
