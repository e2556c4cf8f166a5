"""A scripted support agent with the usual faults: no caching, a server that it never uses, a huge result.

It has no telemetry code. `python made_up_agent.py [--cache] [--few-tools] [--trim]` takes that advice.
It starts its own made-up model, so it needs no key and no network.
"""

import json
import sys
from typing import Any

import httpx2
from made_up_model import MadeUpModel

MODEL = "claude-sonnet-4-5"
SYSTEM = " ".join(
    f"Rule {n}: check case {n} of the refund policy before you promise anything." for n in range(70)
)
USED = ("find_customer", "list_orders", "get_order", "read_policy", "track_parcel", "refund", "send_email")
UNUSED = [
    f"crm_{verb}_{noun}" for verb in ("get", "list", "update") for noun in ("lead", "deal", "note", "task")
]
CALLS = [
    ("find_customer", {"email": "customer@example.com"}),
    ("read_policy", {"topic": "refunds"}),
    ("get_order", {"id": "latest"}),
    ("get_order", {"id": 1041}),
    ("list_orders", {"customer": 7}),
    *(("track_parcel", {"order": order}) for order in (1038, 1039, 1040, 1041)),
    ("read_policy", {"topic": "late parcels"}),
    ("refund", {"order": 1041}),
    ("send_email", {"customer": 7, "text": "Your refund is on its way."}),
]


def definition(name: str) -> dict[str, Any]:
    """A tool, described at the usual length."""
    words = (
        f"Use this to {name.replace('_', ' ')}. It takes an id or a filter, and returns matching records. "
    )
    fields = {
        field: {"type": "string", "description": f"The {field} to match."} for field in ("id", "filter")
    }
    return {"name": name, "description": words * 5, "input_schema": {"type": "object", "properties": fields}}


def use(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """A tool's made-up result."""
    if arguments.get("id") == "latest":
        return {"content": "The id must be a number.", "is_error": True}
    if name == "read_policy":
        return {"content": "A parcel that is over a week late is refunded in full, with its postage. " * 45}
    rows = (17 if "--trim" in sys.argv else 400) if name == "list_orders" else 6
    records = [
        {"id": 1041 - n, "status": "shipped", "total": 19.5 + n, "items": n % 4 + 1} for n in range(rows)
    ]
    return {"content": json.dumps(records)}


def main() -> None:
    """One conversation: call the model, run the tool that it asks for, and repeat."""
    tools = [*USED] if "--few-tools" in sys.argv else [*USED, *UNUSED]
    messages: list[dict[str, Any]] = [
        {"role": "user", "content": "My last order never came. Can I have a refund?"}
    ]
    request = {"model": MODEL, "max_tokens": 1000, "tools": [*map(definition, tools)], "system": SYSTEM}
    request |= {"cache_control": {"type": "ephemeral"}} if "--cache" in sys.argv else {}
    with (
        MadeUpModel(CALLS) as model,
        httpx2.Client(base_url=model.url, trust_env=False, timeout=60) as client,
    ):
        while True:
            reply = client.post("/v1/messages", json={**request, "messages": messages}).json()
            if reply["stop_reason"] != "tool_use":
                break
            call = reply["content"][-1]
            result = {"type": "tool_result", "tool_use_id": call["id"], **use(call["name"], call["input"])}
            messages += [
                {"role": "assistant", "content": reply["content"]},
                {"role": "user", "content": [result]},
            ]
        model.shutdown()


if __name__ == "__main__":
    main()
