from question import HELLO
from tool_loop import step, talk

import agenthood


def cleared(history):
    return [{**m, "content": "[cleared]"} if m["role"] == "tool" else m for m in history[:-3]] + history[-3:]


def window(history):
    return HELLO + history[max([at for at, m in enumerate(history) if m["role"] == "assistant"] or [1]) :]


def marked(history):
    return [*history[:-1], {**history[-1], "cache_control": {"type": "ephemeral"}}]


for member, edit in {
    "whole": list,
    "again": list,
    "window": window,
    "cleared": cleared,
    "marked": marked,
}.items():
    with agenthood.run(member):
        step([*talk(edit), {"role": "user", "content": "thanks"}])
