"""Usage from each host's own logs, after subagents, resumes, forks and compactions."""

from tests.real_hosts.model import BIN, GEMINI, codex_settings, save

CHECKED = "its logs give the tokens that were served"
TASK = {"description": "look", "prompt": "look around"}


def claude(box, model):
    model.to_call.append(("Agent", {**TASK, "subagent_type": "general-purpose"}))
    turns = (
        ["go"],
        ["more", "--continue", "--fork-session"],
        ["/compact", "--continue"],
        ["more", "--continue"],
    )
    return [["--model", "claude-sonnet-4-5", "-p", *each] for each in turns]


def codex(box, model):
    save(box, {".codex/config.toml": codex_settings(model.url)})
    model.to_call.append(("spawn_agent", {"message": "look around", "fork_context": True}))
    resumed, compacted = ["resume", "--last", "more"], ["-c", "model_auto_compact_token_limit=1000"]
    return [["exec", "--skip-git-repo-check", *each] for each in (["go"], resumed, compacted + resumed)]


def gemini(box, model):
    save(box, {".gemini/settings.json": GEMINI})
    model.to_call.append(("invoke_agent", {"agent_name": "generalist", "prompt": "look around"}))
    return [["-m", "gemini-2.5-flash", "-p", "go", *each] for each in ([], ["--resume", "latest"])]


def opencode(box, model):
    """With a title, since the request that would make one is not logged."""
    provider = {"openai": {"options": {"baseURL": f"{model.url}/v1"}}}
    save(box, {".config/opencode/opencode.json": {"autoupdate": False, "provider": provider}})
    box.env["OPENCODE_DISABLE_MODELS_FETCH"] = "1"
    model.to_call.append(("task", {**TASK, "subagent_type": "general"}))
    return [["run", "--title", "t", "-m", "openai/gpt-5", "go", *each] for each in ([], ["-c", "--fork"])]


def copilot(box, model):
    box.env |= {"COPILOT_OFFLINE": "true", "COPILOT_PROVIDER_BASE_URL": f"{model.url}/v1"}
    box.env |= {"COPILOT_MODEL": "gpt-4.1", "COPILOT_OTEL_FILE_EXPORTER_PATH": box.user / "spans.jsonl"}
    model.to_call.append(("task", {**TASK, "agent_type": "explore", "name": "look"}))
    return [["-p", "go"], ["-p", "go", "--continue"], ["-p", "/compact", "--continue"]]


def qwen(box, model):
    box.env["OPENAI_MODEL"] = "qwen3-coder-plus"
    model.to_call.append(("agent", {**TASK, "subagent_type": "general-purpose"}))
    return [["--auth-type", "openai", "-p", "go", *each] for each in ([], ["--continue"])]


def pi(box, model):
    save(box, {".pi/agent/models.json": {"providers": {"anthropic": {"baseUrl": model.url}}}})
    model.to_call.append(("read", {"path": "missing"}))
    return [
        ["--provider", "anthropic", "--model", "claude-sonnet-4-5", "-p", "go", *each]
        for each in ([], ["-c"])
    ]


HOSTS = (claude, codex, gemini, opencode, copilot, qwen, pi)


def check(host, box, model):
    for arguments in host(box, model):
        box.run(BIN / host.__name__, *arguments)
        model.check(box.report("usage", "report")["totals"])
