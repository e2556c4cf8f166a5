"""Made-up data for every part of the dashboard."""

import random
from datetime import UTC, datetime, timedelta

from tests.hosts.logs.made_up import opening, reply, token_count, write
from tests.support.ledgers import fill

EXTENSIONS = {
    "skills/release-notes/SKILL.md": 900,
    "skills/migrations/SKILL.md": 2100,
    "commands/review.md": 350,
    "commands/triage.md": 120,
    "agents/security-auditor.md": 700,
}


def furnish(box, runs=1500):
    """A ledger, extensions and two coding agents' logs."""
    box.configure(budgets={"daily": 10, "monthly": 200})
    fill(box.home, runs, days=60)
    for name, words in EXTENSIONS.items():
        text = f"---\ndescription: {'Use this when asked to. ' * (words // 200 + 2)}\n---\n{'word ' * words}"
        write(box.user / ".claude" / name, text)
    chance = random.Random(2)
    for session in range(150):
        when = (datetime.now(UTC) - timedelta(days=chance.uniform(0, 45))).isoformat()
        size = chance.randrange(3, 40)
        if session % 3:
            model = chance.choice(["claude-sonnet-4-5", "claude-sonnet-4-5", "claude-opus-4-1"])
            turns = (
                reply(
                    f"{session}-{turn}",
                    9,
                    600,
                    70_000,
                    2500,
                    model=model,
                    timestamp=when,
                    sessionId=str(session),
                )
                for turn in range(size)
            )
            write(box.user / ".claude" / "projects" / "shop" / f"{session}.jsonl", *turns)
        else:
            counts = ((60_000 * turn, 52_000 * turn, 700 * turn) for turn in range(1, size))
            turns = ({**token_count(total, (60_000, 52_000, 700)), "timestamp": when} for total in counts)
            write(
                box.user / ".codex" / "sessions" / f"rollout-{session}.jsonl",
                opening(str(session), model="gpt-5"),
                *turns,
            )
