"""Usage from each host's own logs, after subagents, resumes, forks and compactions."""

import json

from real_hosts.model import BIN, GEMINI, save

CHECKED = "its logs give the tokens and the cost that were served"
TASK = {"description": "look", "prompt": "look around"}


def claude(box, model):
    model.to_call.append(("Agent", {**TASK, "subagent_type": "general-purpose"}))
    turns = (
        ["go"],
        ["more", "--continue", "--fork-session"],
        ["/compact", "--continue"],
        ["more", "--continue"],
    )
    box.env |= {f"CLAUDE_CODE_SKIP_FAST_MODE_{each}": "1" for each in ("ORG_CHECK", "NETWORK_ERRORS")}
    fast = ["--model", "claude-opus-4-8", "--settings", '{"fastMode": true}', "-p", "go"]
    return [*(["--model", "claude-sonnet-4-5", "-p", *each] for each in turns), fast]


def codex(box, model):
    """On its built-in provider, which compacts at the server and leaves that out of the running total."""
    settings = f'model = "gpt-5.5"\nopenai_base_url = "{model.url}/v1"'
    save(box, {".codex/config.toml": settings})
    box.env["CODEX_API_KEY"] = "not-a-key"
    model.to_call.append(("spawn_agent", {"message": "look around", "fork_context": True}))
    resumed, compacted = ["resume", "--last", "more"], ["-c", "model_auto_compact_token_limit=1000"]
    fast = ["-c", 'service_tier="fast"']
    turns = ["go"], resumed, compacted + resumed, [*fast, "anew"], fast + compacted + resumed, resumed
    return [["exec", "--skip-git-repo-check", *each] for each in turns]


def gemini(box, model):
    save(box, {".gemini/settings.json": GEMINI})
    model.to_call.append(("invoke_agent", {"agent_name": "generalist", "prompt": "look around"}))
    yield from (["-m", "gemini-2.5-flash", "-p", "go", *each] for each in ([], ["--resume", "latest"]))
    save(box, {".gemini/settings.json": {**GEMINI, "model": {"compressionThreshold": 0.001}}})
    model.to_call, model.summary = [("list_directory", {"dir_path": "."})], b"<state_snapshot>"
    yield ["-m", "gemini-2.5-flash", "-p", "go", "--resume", "latest"]


def opencode(box, model):
    """With a title, since the request that would make one is not logged."""
    small = {"gpt-5-mini": {"limit": {"context": 20_000, "input": 20_000, "output": 1000}}}  # so it compacts
    provider = {"openai": {"options": {"baseURL": f"{model.url}/v1"}, "models": small}}
    save(box, {".config/opencode/opencode.json": {"autoupdate": False, "provider": provider}})
    box.env["OPENCODE_DISABLE_MODELS_FETCH"] = "1"
    model.to_call.append(("task", {**TASK, "subagent_type": "general"}))
    model.shrinks_at = 6
    turns = ["openai/gpt-5"], ["openai/gpt-5", "-c", "--fork"], ["openai/gpt-5.4-fast"], ["openai/gpt-5-mini"]
    return [["run", "--title", "t", "go", "-m", *each] for each in turns]


def copilot(box, model):
    box.env |= {"COPILOT_OFFLINE": "true", "COPILOT_PROVIDER_BASE_URL": f"{model.url}/v1"}
    box.env |= {"COPILOT_MODEL": "gpt-4.1", "COPILOT_OTEL_FILE_EXPORTER_PATH": box.user / "spans.jsonl"}
    model.to_call.append(("task", {**TASK, "agent_type": "explore", "name": "look"}))
    return [["-p", "go"], ["-p", "go", "--continue"], ["-p", "/compact", "--continue"]]


def qwen(box, model):
    box.env["OPENAI_MODEL"] = "gpt-4.1"
    model.to_call.append(("agent", {**TASK, "subagent_type": "general-purpose"}))
    turns = ["go"], ["go", "--continue"], ["/compress", "--continue"]
    return [["--auth-type", "openai", "-p", *each] for each in turns]


def pi(box, model):
    save(box, {".pi/agent/models.json": {"providers": {"anthropic": {"baseUrl": model.url}}}})
    model.to_call.append(("read", {"path": "missing"}))
    command = "--provider", "anthropic", "--model", "claude-sonnet-4-5", "-p", "go"
    yield from (command, (*command, "-c"))
    save(box, {".pi/agent/settings.json": {"compaction": {"reserveTokens": 999_000, "keepRecentTokens": 1}}})
    model.summary = b"summarization assistant"
    yield (*command, "-c")


HOSTS = (claude, codex, gemini, opencode, copilot, qwen, pi)


def check(host, box, model):
    for arguments in host(box, model):
        box.run(BIN / host.__name__, *arguments)
        done = box.cli("usage", "report", "--json")
        model.check(json.loads(done.stdout)["totals"], priced=True)
        assert "total differs" not in done.stderr, done.stderr
    assert model.summaries or not model.summary, "it did not compact"
    assert any(model.tiers) or host not in (claude, codex, opencode), "it asked for no faster tier"
