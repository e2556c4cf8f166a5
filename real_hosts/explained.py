"""A subagent reads a file, and `explain` must size that result as the model that it was sent to did."""

import json
import time

from agenthood import count_tokens
from real_hosts import logged
from real_hosts.model import BIN, GEMINI, codex_settings, save
from tests.integrations.clients.formats import Answer
from tests.integrations.clients.provider import Provider, Raw

CHECKED = "explain sizes a subagent's result within 3% of what the model was sent"
NOTES = "".join(
    f"Parcel {n * 7919} left depot {n % 13} with {n % 5} items, NOTEWORTHY.\n" for n in range(300)
)
LAUNCH, READ = "toolu_" + "1" * 24, "toolu_" + "2" * 24
PROMPT = ("system", "systemInstruction", "instructions", "tools", "messages", "contents", "input")


def claude(box, model, path):
    model.calls = (
        ("Agent", {**logged.TASK, "subagent_type": "general-purpose"}),
        ("Read", {"file_path": path}),
    )
    return ["--model", "claude-sonnet-4-5", "-p", "go"]


def codex(box, model, path):
    save(box, {".codex/config.toml": codex_settings(model.url)})
    model.calls = ("spawn_agent", {"message": "look around"}), ("exec_command", {"cmd": f"cat {path}"})
    return ["exec", "--skip-git-repo-check", "--sandbox", "danger-full-access", "go"]


def gemini(box, model, path):
    save(box, {".gemini/settings.json": GEMINI})
    launch = {"agent_name": "generalist", "prompt": "look around"}
    model.calls = ("invoke_agent", launch), ("read_file", {"file_path": path})
    return ["-m", "gemini-2.5-flash", "-p", "go"]


def opencode(box, model, path):
    provider = {"openai": {"options": {"baseURL": f"{model.url}/v1"}}}
    save(box, {".config/opencode/opencode.json": {"autoupdate": False, "provider": provider}})
    box.env["OPENCODE_DISABLE_MODELS_FETCH"] = "1"
    model.calls = ("task", {**logged.TASK, "subagent_type": "general"}), ("read", {"filePath": path})
    return ["run", "--title", "t", "-m", "openai/gpt-5", "go"]


HOSTS = (claude, codex, gemini, opencode)


def strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, (dict, list)):
        for each in value.values() if isinstance(value, dict) else value:
            yield from strings(each)


class CountingModel(Provider):
    """Bills for the text that it is sent. Starts a subagent, and has that read the file."""

    calls, asked, result_tokens = (), 0, 0

    def answer(self, path, body):
        request = json.loads(body or "{}")
        if not request.get("tools") or "count" in path.lower():
            return Raw({}, 404)
        texts = list(strings([request.get(key) for key in PROMPT]))
        for text in filter(lambda text: "NOTEWORTHY" in text, texts):  # Claude Code appends its attachments
            self.result_tokens = (
                self.result_tokens or count_tokens(text.partition("<system-reminder>")[0]).tokens
            )
        in_parent, calls = LAUNCH.encode() in body, []
        if self.asked < 2 and not in_parent:
            calls, self.asked = [((LAUNCH, READ)[self.asked], *self.calls[self.asked])], self.asked + 1
        elif in_parent:  # or the host may exit before its subagent has finished
            time.sleep(5)
        output = sum(count_tokens(text).tokens for text in strings([*map(list, calls)] or "It is dry."))
        prompt = sum(count_tokens(text).tokens for text in texts)
        self.script.append(Answer(calls=calls, fresh=prompt, cached=0, output=output))
        text = json.dumps(super().answer(path, body).body)
        text = text.replace('"name": "spawn_agent"', '"namespace": "multi_agent_v1", "name": "spawn_agent"')
        return Raw(json.loads(text.replace('"function_call",', '"function_call", "status": "completed",')))


def check(host, box, _):
    model = CountingModel()
    try:
        box.env |= model.env
        (path := box.work / "notes.txt").write_text(NOTES)
        box.run(BIN / host.__name__, *host(box, model, str(path)))
    finally:
        model.close()
    (session,) = box.report("usage", "report", "--by", "session")["rows"]
    result = box.report("explain", session["name"])["results"][0]
    print(f"  {result['name']} in {result['subagent']}: {result['tokens']} of {model.result_tokens} tokens")
    assert result["subagent"] and model.result_tokens > 3000
    assert abs(result["tokens"] / model.result_tokens - 1) < 0.03
