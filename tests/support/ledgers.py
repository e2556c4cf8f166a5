"""Made-up ledgers."""

import random

from agenthood.model import NANO, Confidence, Run, Step, now_ms
from agenthood.store.ingest import apply
from agenthood.store.ledger import open_ledger

MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000

# Name: how often it runs, how often it fails, its usual seconds, and its model.
MEMBERS = {
    "the-reviewer": (8, 0.03, 42, ("anthropic", "claude-sonnet-4-5")),
    "the-scribe": (5, 0.01, 11, ("openai", "gpt-4o")),
    "the-tester": (4, 0.17, 95, ("anthropic", "claude-sonnet-4-5")),
    "the-librarian": (3, 0.06, 23, ("google", "gemini-2.5-pro")),
    "the-doorman": (3, 0.0, 3, ("openai", "gpt-4o")),
}
# Server, name and usual output tokens.
TOOLS = [
    ("github", "get_pull_request_diff", 5200),
    ("github", "list_issues", 1900),
    ("github", "create_comment", 90),
    ("filesystem", "read_file", 2600),
    ("filesystem", "search_files", 700),
    ("docs", "search", 1300),
    ("postgres", "query", 950),
    ("", "run_tests", 3100),
]


def store(home, events):
    with open_ledger(str(home), write=True) as db:
        apply(db, list(events))


def call(ts, name="search", tokens=100, **fields):
    sizes = {"input_bytes": 40, "output_bytes": 4 * tokens, "input_tokens": 10, "output_tokens": tokens}
    view = "" if fields.get("scope") == "hook" else "agent" if fields.get("run") else "server"
    return Step(
        ts,
        name=name,
        **{
            "scope": "call",
            "seen_by": view,
            "duration_us": 5000,
            "confidence": Confidence.EXACT,
            **sizes,
            **fields,
        },
    )


def model(ts, dollars=1.0, name="gpt-4o", **fields):
    cost = None if dollars is None else round(dollars * NANO)
    usual = {"scope": "model", "provider": "openai", "input_tokens": 900, "output_tokens": 100}
    return Step(ts, **{**usual, "model": name, "cost": cost, "confidence": Confidence.NATIVE, **fields})


def share(ts, name, carried, cost, **fields):
    return Step(ts, "share", name, cause="tool", seen_by="agent", carried_tokens=carried, cost=cost, **fields)


def run(ts, member="the-scribe", outcome="succeeded", seconds=1, **fields):
    return Run(ts, f"{ts:011x}{random.randbytes(6).hex()}", member, outcome, int(seconds * 1e6), **fields)


def team_at_work(runs, days, seed=1):
    """About ten events for each run, in order of time, busier on some days than on others."""
    chance, now = random.Random(seed), now_ms()
    pace = [
        chance.uniform(0.6, 1.3) * (0.35 if day % 7 in (3, 4) else 1) / (1 + day / 45) for day in range(days)
    ]
    ages = [(day + chance.random()) * DAY for day in chance.choices(range(days), pace, k=runs)]
    for age in sorted(ages, reverse=True):
        (member,) = chance.choices(list(MEMBERS), [each[0] for each in MEMBERS.values()])
        yield from _one_run(chance, now - int(age), member)


def fill(home, runs, days):
    """Returns the number of events."""
    events, count = team_at_work(runs, days), 0
    while batch := [event for _, event in zip(range(50_000), events, strict=False)]:
        store(home, batch)
        count += len(batch)
    return count


def _one_run(chance, ts, member):
    _, failing, seconds, (provider, name) = MEMBERS[member]
    outcome = "failed" if chance.random() < failing else "succeeded"
    whole = run(ts, member, outcome, seconds * chance.lognormvariate(0, 0.5), pid=4242, machine="build-01")
    yield whole
    common = {"member": member, "run": whole.id, "project": "storefront"}
    rate = {"anthropic": 5000, "openai": 2500, "google": 1250}[provider]  # nano-dollars a token
    level = Confidence.EXACT if provider == "openai" else Confidence.APPROX
    for server, tool, usual in chance.sample(TOOLS, 3):
        tokens = int(usual * chance.lognormvariate(0, 0.4))
        ended = "failed" if chance.random() < 0.02 else "succeeded"
        spent = int(chance.lognormvariate(11, 1))
        yield call(
            ts, tool, tokens, server=server, outcome=ended, confidence=level, duration_us=spent, **common
        )
        yield share(ts, tool, tokens * 2, tokens * rate * 6 // 5, server=server, **common)
        cached, output = chance.randrange(4000, 30_000), chance.randrange(100, 900)
        buckets = {"input_tokens": tokens + 800, "cache_read_tokens": cached, "output_tokens": output}
        cost = (tokens + 800 + cached // 10 + output * 5) * rate
        yield model(ts, None, name, provider=provider, cost=cost, duration_us=2_000_000, **buckets, **common)
    if chance.random() < 0.5:
        event = chance.choice(["PreToolUse", "PostToolUse", "SessionStart"])
        yield call(ts, event, 60, scope="hook", server="guardrails", input_tokens=900, confidence=level)
