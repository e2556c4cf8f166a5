"""Made-up logs, in each host's format."""

import json
import os
import random
import uuid
from datetime import UTC, datetime, timedelta

START = datetime(2026, 4, 2, 8, tzinfo=UTC)
MODELS = ("claude-sonnet-4-5-20250929", "claude-opus-4-1-20250805", "claude-haiku-4-5-20251001")
TOOLS = ("Read", "Bash", "Grep", "Edit", "mcp__db__query", "mcp__github__get_issue")


def at(seconds=0):
    return (START + timedelta(seconds=seconds)).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def jsonl(*records):
    return "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records)


def write(path, *records, mode="w"):
    """Each file gets a later time than the one before, however coarse the file system's clock."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, mode, encoding="utf-8") as stream:
        stream.write("".join(each if isinstance(each, str) else jsonl(each) for each in records))
    write.clock += 1
    os.utime(path, (write.clock, write.clock))
    return path


write.clock = 4_000_000_000


def reply(name, fresh=0, output=0, read=0, written=0, *, content=(), model="nova", usage=(), **line):
    """One of Claude Code's assistant lines."""
    counts = {
        "input_tokens": fresh,
        "cache_creation_input_tokens": written,
        "cache_read_input_tokens": read,
        "output_tokens": output,
        **dict(usage),
    }
    message = {
        "id": name,
        "model": model,
        "content": list(content),
        "stop_reason": line.pop("stop", "end_turn"),
    }
    return {
        "type": "assistant",
        "timestamp": at(),
        "sessionId": "s1",
        "cwd": "/w/shop",
        "requestId": f"req-{name}",
        "isSidechain": False,
        "message": {**message, "usage": counts},
        **line,
    }


def use(call, name, arguments=None):
    return {"type": "tool_use", "id": call, "name": name, "input": arguments or {}}


def result(call, content, error=False, **line):
    block = {"type": "tool_result", "tool_use_id": call, "content": content, "is_error": error}
    return {"type": "user", "timestamp": at(), "sessionId": "s1", "message": {"content": [block]}, **line}


def rollout(kind, seconds=0, **payload):
    return {"timestamp": at(seconds), "type": kind, "payload": payload}


def opening(thread, seconds=0, model="nova", **meta):
    """The first lines of a Codex log."""
    return jsonl(
        rollout("session_meta", seconds, id=thread, cwd="/w/shop", **meta),
        rollout("turn_context", seconds, model=model),
    )


def token_count(total, last=None, seconds=60):
    """A figure is input tokens alone, or (input, cached, output)."""

    def counts(figure):
        figure = (figure, 0, 0) if isinstance(figure, int) else figure
        return figure and dict(
            zip(("input_tokens", "cached_input_tokens", "output_tokens"), figure, strict=True)
        )

    info = {"total_token_usage": counts(total), "last_token_usage": counts(last)}
    return rollout("event_msg", seconds, type="token_count", info=info)


def usage_record(response, figure, seconds=60, **more):
    """Codex's record of one response. A figure is as in `token_count`."""
    usage = token_count(figure, figure)["payload"]["info"]["last_token_usage"]
    return rollout("token_usage_record", seconds, response_id=response, usage=usage, **more)


def busy_months(root, megabytes, seed=1):
    """Claude Code sessions shaped like real ones: a line per block, subagents, compactions, large results.

    Returns the true sums of the four buckets. 500 MB is about 200,000 lines in 425 files.
    """
    chance, totals, size = random.Random(seed), [0, 0, 0, 0], 0
    words = ["".join(chance.choices("etaoinshrdlucmfw", k=chance.randint(2, 9))) for _ in range(3000)]
    words += ["the", "return", "self", "=", "if", "{", "}", '"name"', "\n", "\n    ", "input", "usage"] * 100
    prose = " ".join(chance.choices(words, k=200_000))
    while size < megabytes * 10**6:
        session, project = _id(chance), f"app{chance.randrange(12)}"
        start = chance.randrange(180 * 86400)
        for agent in (None, *(_id(chance)[:8] for _ in range(chance.choice((0, 0, 0, 1))))):
            name = f"{session}/subagents/agent-{agent}" if agent else session
            shared = {"sessionId": session, "cwd": f"/w/{project}", "isSidechain": bool(agent)}
            shared |= {"version": "2.1.0", "gitBranch": "main", "userType": "external"}
            lines = _conversation(chance, prose, start, totals, shared)
            size += write(root / "projects" / f"-w-{project}" / f"{name}.jsonl", *lines).stat().st_size
    return totals


def short_requests(root, count, seed=1):
    """Claude Code sessions of many one-line requests, with little text. Returns the buckets' sums."""
    chance, totals = random.Random(seed), [0, 0, 0, 0]
    for _ in range(count // 200):
        session, project, lines = _id(chance), f"app{chance.randrange(12)}", []
        seconds, model = chance.randrange(180 * 86400), chance.choice(MODELS)
        for _ in range(200):
            fresh, output, read, written = (chance.randint(1, most) for most in (50, 900, 90_000, 3000))
            seconds += chance.randint(3, 90)
            line = {
                "timestamp": at(seconds),
                "uuid": _id(chance),
                "sessionId": session,
                "cwd": f"/w/{project}",
            }
            name, said = f"msg_{_id(chance)}", [{"type": "text", "text": "Done."}]
            lines.append(reply(name, fresh, output, read, written, content=said, model=model, **line))
            totals[:] = map(int.__add__, totals, (fresh, read, written, output))
        write(root / "projects" / f"-w-{project}" / f"{session}.jsonl", *lines)
    return totals


def _id(chance):
    return str(uuid.UUID(int=chance.getrandbits(128)))


def _conversation(chance, prose, seconds, totals, shared):
    def text(typical):
        start = chance.randrange(len(prose) - 60_000)
        return prose[start : start + min(int(chance.expovariate(1 / typical)), 60_000)]

    def line():
        return {"timestamp": at(seconds), "uuid": _id(chance), "parentUuid": _id(chance), **shared}

    model, context, new = chance.choice(MODELS), 0, 15_000
    for _ in range(chance.randint(10, 305)):
        seconds += chance.randint(3, 90)
        if context > 160_000:
            yield {"type": "system", "subtype": "compact_boundary", **line()}
            context, new = 12_000, 4000
        name, call, answer = f"msg_{_id(chance)}", f"toolu_{_id(chance)}", text(2350)
        fresh, output = chance.randint(1, 12), chance.randint(80, 900)
        split = {"ephemeral_5m_input_tokens": new, "ephemeral_1h_input_tokens": 0}
        blocks = [{"type": "text", "text": text(300)} for _ in range(chance.randint(0, 2))]
        for block in (*blocks, use(call, chance.choice(TOOLS), {"command": text(200)})):
            last = block["type"] == "tool_use"
            yield reply(
                *(name, fresh, output if last else 2, context, new),
                content=[block],
                model=model,
                usage={"cache_creation": split, "service_tier": "standard"},
                stop="tool_use" if last else None,
                **line(),
            )
        yield result(call, answer, toolUseResult={"stdout": answer}, **line())
        totals[:] = map(int.__add__, totals, (fresh, context, new, output))
        context, new = context + new, output + len(answer) // 3
