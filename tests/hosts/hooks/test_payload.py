"""Any cut or odd value in a hook's payload gives bounded names and right counts, and never a crash."""

import json

from hypothesis import given
from hypothesis import strategies as st

from agenthood import guard
from agenthood.hosts.agents.gemini import turns
from agenthood.hosts.hooks.payload import Payload
from agenthood.records import MAX_NAME_BYTES, Step

KEYS = "hook_event_name session_id conversation_id model cwd workspace_roots llm_request llm_response"
odd = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=9) | st.just("\ud800\0" * 99),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["candidates", "finishReason", "usageMetadata", "model"]), inner)
    ),
    max_leaves=8,
)
CALL = Step(0, "hook")


@given(st.dictionaries(st.sampled_from(KEYS.split()), odd).map(json.dumps).map(str.encode) | st.binary())
def test_names_are_bounded_and_printable_whatever_the_payload(data):
    payload = Payload(data)
    for name in (payload.event, payload.session, payload.model or "", payload.host(""), payload.project()):
        assert len(name.encode()) <= MAX_NAME_BYTES and "\0" not in name
    assert turns.read_turn(payload, CALL) is None  # as none of these has a count in it
    assert set(guard.take_faults()) <= {("hook", "NoUsage")}


@given(st.integers(0, 120), st.sampled_from(["utf-8", "utf-8-sig"]))
def test_a_payload_that_is_cut_gives_its_whole_names_or_none(length, encoding):
    whole = {"session_id": "s-1", "hook_event_name": "PostToolUse", "tool_response": "é" * 20}
    data = json.dumps(whole, ensure_ascii=False).encode(encoding)[:length]
    payload = Payload(data)
    assert payload.session == ("s-1" if b'"s-1"' in data else "")
    assert payload.event == ("PostToolUse" if b'"PostToolUse"' in data else "unknown")


@given(st.integers(1, 10**6), odd, odd)
def test_a_turn_has_the_counts_that_make_sense(prompt, output, model):
    usage = {"promptTokenCount": prompt, "candidatesTokenCount": output}
    response = {"candidates": [{"finishReason": "STOP"}], "usageMetadata": usage}
    payload = Payload(json.dumps({"llm_request": {"model": model}, "llm_response": response}).encode())
    turn, faults = turns.read_turn(payload, CALL), guard.take_faults()
    assert turn.input_tokens == prompt
    assert faults or turn.output_tokens == float(output or 0)
    assert 0 < len(turn.model.encode()) <= MAX_NAME_BYTES
