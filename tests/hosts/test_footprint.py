import json
import os

import pytest

from agenthood import count_tokens
from agenthood.hosts.extensions import frontmatter, walk
from agenthood.reports.footprint import files
from agenthood.reports.footprint.report import footprint
from tests.hosts.samples import SAVED_AS, contents, markdown, pretty, write

ABOUT, BODY = "Déploie le service: 本番環境へ", "Vérifie les tests.\n\nПотом выкати $ARGUMENTS."
SKILL = markdown(BODY, name="ship", description=f'"{ABOUT}"')
COMMAND = markdown(BODY, description=ABOUT, argument_hint="[env] [version]", model="haiku")
AGENT = markdown(BODY, name="critic", description=ABOUT, tools="Read, Grep")
PLUGIN = {
    "skills/ship/SKILL.md": SKILL,
    "skills/ship/notes/règles.md": "Une règle.\nUne autre.",
    "commands/git/push.md": COMMAND,
    "commands/plan.toml": f'description = "{ABOUT}"\nprompt = """\n{BODY}\n"""\n',
    "agents/reviewer.md": AGENT,
}


def tokens(*texts):
    return sum(count_tokens(text).tokens for text in texts)


def sizes(rows):
    assert all(row["always_loaded_tokens"] + row["on_use_tokens"] == row["total_tokens"] for row in rows)
    return {
        (row["surface"], row["name"]): (row["always_loaded_tokens"], row["on_use_tokens"]) for row in rows
    }


def measured(root, files):
    write(root, files)
    return footprint([str(root)])


def test_a_skills_body_is_not_shown_as_start_up_cost(box):
    about, body = " ".join(["word"] * 19), " ".join(["word"] * 2000)
    write(box.work, {".cursor/skills/big/SKILL.md": markdown(body, name="big", description=about)})
    before = contents(box.root)
    report = box.report("footprint")
    assert sizes(report["rows"]) == {("skill", "big"): (20, 2000)}
    assert (report["totals"]["total_tokens"], report["totals"]["confidence"]) == (2020, "tokenizer-approx")
    table = [line.split() for line in box.cli("footprint").stdout.splitlines()]
    assert table[1] == ["skill", "big", "cursor", "20", "2,000", "2,020", "approximate"]
    assert contents(box.root) == before and not box.home.exists()


def test_a_host_of_one_family_gets_that_familys_count(tmp_path):
    rows = measured(tmp_path, {f".{host}/agents/a.md": BODY for host in ("claude", "cursor")}).rows
    claude = count_tokens(BODY, "claude-code")
    assert [(row["total_tokens"], row["confidence"]) for row in rows] == [claude, count_tokens(BODY)]
    assert claude.confidence == "tokenizer-calibrated"


@pytest.mark.parametrize("form", SAVED_AS)
def test_each_surface_counts_its_own_parts_however_the_files_are_saved(tmp_path, form):
    saved = {name: SAVED_AS[form](text) for name, text in PLUGIN.items()}
    assert sizes(measured(tmp_path, saved).rows) == {
        ("skill", "ship"): (tokens("ship", ABOUT), tokens(BODY, "Une règle.\nUne autre.")),
        ("command", "git:push"): (tokens(ABOUT), tokens(BODY, "[env] [version]")),
        ("command", "plan"): (tokens(ABOUT), tokens(BODY)),
        ("subagent", "critic"): (tokens(ABOUT), tokens(BODY)),
    }


EXAMPLE = 'Use it when: asked.\n<example>\nContext: a bug\nuser: "Fix it"\n</example>'


@pytest.mark.parametrize(
    ("block", "description"),
    [
        ("description: Use when: it fails\nmodel: opus", "Use when: it fails"),
        ("description: >\n  folded\n  text\nmodel: opus", "folded text"),
        ("description: |-\n  kept\n  ---\n  lines\nargument-hint: [a] [b]", "kept\n---\nlines"),
        ('description: "quoted \\"well\\""\nargument-hint: [a] [b]', 'quoted "well"'),
        ('description: "Ship" means deploy', '"Ship" means deploy'),
        ("description: [beta]", "[beta]"),
        ("description: *Bold* and `code` @here", "*Bold* and `code` @here"),
        ("description: no", "no"),
        ("description: 1.10", "1.10"),
        ("description:\ttabbed", "tabbed"),
        ("description:tight\nmodel:opus", "tight"),
        ("description:\nmodel: opus", ""),
        ("  name: a\n  description: indented", "indented"),
        ("# note\ndescription: first\ndescription: last", "last"),
        ("description: !!python/name:os.system plain", "plain"),
        (f"description: {EXAMPLE}\ncolor: red\npermissionMode: plan", EXAMPLE),
        ("description: deep\ntags: " + "[" * 600, "deep"),
    ],
    ids=lambda text: text[:30],
)
def test_frontmatter_as_people_write_it(block, description):
    fields, body = frontmatter.split(f"--- \n{block}\n---\t\nBody\n---\nMore")
    assert (fields["description"], body) == (description, "Body\n---\nMore")


@pytest.mark.parametrize("text", ["Just a prompt", "---\ndescription: never closed", "---\nProse\n---\nMore"])
def test_without_frontmatter_all_is_body(text):
    assert frontmatter.split(text) == ({}, text)


def test_what_the_model_cannot_invoke_is_not_always_loaded(tmp_path):
    hidden = markdown(BODY, name="ship", description="Ships", disable_model_invocation="true")
    report = measured(tmp_path, {"SKILL.md": hidden})
    assert sizes(report.rows) == {("skill", "ship"): (0, tokens("ship", "Ships", BODY))}


def test_every_hosts_folders_are_read(box):
    toml, prompt = PLUGIN["commands/plan.toml"], "Say hello"
    codex_agent = f'name = "NAME"\ndescription = "{ABOUT}"\ndeveloper_instructions = """{BODY}"""'
    skill, agent = SKILL.replace("ship", "NAME"), AGENT.replace("critic", "NAME")
    anywhere = {
        ".claude/skills/NAME/SKILL.md": (skill, "skill", ["claude-code"]),
        ".claude/commands/NAME.md": (COMMAND, "command", ["claude-code"]),
        ".claude/agents/NAME.md": (agent, "subagent", ["claude-code"]),
        ".agents/skills/NAME/SKILL.md": (skill, "skill", ["codex", "gemini-cli"]),
        ".codex/skills/.system/NAME/SKILL.md": (skill, "skill", ["codex"]),
        ".codex/agents/NAME.toml": (codex_agent, "subagent", ["codex"]),
        ".gemini/skills/NAME/SKILL.md": (skill, "skill", ["gemini-cli"]),
        ".gemini/commands/NAME.toml": (toml, "command", ["gemini-cli"]),
        ".gemini/agents/NAME.md": (agent, "subagent", ["gemini-cli"]),
        ".cursor/skills/NAME/SKILL.md": (skill, "skill", ["cursor"]),
        ".cursor/commands/NAME.md": (prompt, "command", ["cursor"]),
        ".cursor/agents/NAME.md": (agent, "subagent", ["cursor"]),
    }
    files = {
        **{f"{root}/{path}": file for root in ("user", "work") for path, file in anywhere.items()},
        "user/.codex/prompts/NAME.md": (COMMAND, "command", ["codex"]),
        "user/.config/Code/User/prompts/NAME.prompt.md": (COMMAND, "command", ["vscode"]),
        "user/.config/Code/User/prompts/NAME.agent.md": (agent, "subagent", ["vscode"]),
        "work/.github/skills/NAME/SKILL.md": (skill, "skill", ["vscode"]),
        "work/.github/prompts/NAME.prompt.md": (COMMAND, "command", ["vscode"]),
        "work/.github/agents/NAME.agent.md": (agent, "subagent", ["vscode"]),
    }
    expected = {}
    for at, (path, (text, surface, hosts)) in enumerate(files.items()):
        write(box.root, {path.replace("NAME", f"n{at}"): text.replace("NAME", f"n{at}")})
        expected[f"n{at}"] = (surface, hosts, "user" if path.startswith("user") else "project")
    write(box.work, {"agents/design.md": "The project's own source", ".claude/agents/README.md": "About"})

    rows = box.report("footprint")["rows"]
    assert {row["name"]: (row["surface"], row["hosts"], row["install_scope"]) for row in rows} == expected
    assert min(row["on_use_tokens"] for row in rows) == tokens(prompt)
    in_project = {name for name, (_, _, scope) in expected.items() if scope == "project"}
    assert {row["name"] for row in box.report("footprint", ".")["rows"]} == in_project


def test_a_skill_that_is_linked_or_shadowed_counts_once(tmp_path):
    write(tmp_path, {".agents/skills/ship/SKILL.md": SKILL, ".gemini/skills/ship/SKILL.md": SKILL + "old"})
    (tmp_path / ".claude/skills").mkdir(parents=True)
    (tmp_path / ".claude/skills/ship").symlink_to(tmp_path / ".agents/skills/ship")
    [row] = footprint([str(tmp_path), str(tmp_path / ".claude")]).rows
    assert row["hosts"] == ["claude-code", "codex", "gemini-cli"]


def test_installed_plugins_count_unless_they_are_off_or_another_projects(box):
    index = {name + "@market": [{"installPath": str(box.root / name)}] for name in ("on", "off", "theirs")}
    index["theirs@market"][0]["projectPath"] = str(box.root / "other")
    files = {
        **{f"{name}/agents/a.md": AGENT for name in ("on", "off", "theirs")},
        "user/.claude/plugins/installed_plugins.json": pretty(version=2, plugins=index),
        "user/.claude/settings.json": pretty(enabledPlugins={"on@market": True, "off@market": False}),
        "user/.gemini/extensions/gem/gemini-extension.json": pretty(name="gem"),
        "user/.gemini/extensions/gem/commands/plan.toml": PLUGIN["commands/plan.toml"],
    }
    write(box.root, files)
    assert sorted(row["plugin"] for row in box.report("footprint")["rows"]) == ["gem", "on"]


@pytest.mark.parametrize(
    ("path", "names"),
    [
        (".", {"ship", "git:push", "plan", "critic", "extra"}),
        ("plugins/kit", {"ship", "git:push", "plan", "critic", "extra"}),
        ("plugins/kit/skills", {"ship"}),
        ("plugins/kit/skills/ship", {"ship"}),
        ("plugins/kit/skills/ship/SKILL.md", {"ship"}),
        ("plugins/kit/commands", {"git:push", "plan"}),
        ("plugins/kit/commands/git/push.md", {"push"}),
        ("plugins/kit/agents/reviewer.md", {"critic"}),
    ],
)
def test_a_path_is_a_marketplace_a_plugin_or_any_part_of_one(tmp_path, path, names):
    manifest = json.dumps({"name": "kit", "commands": ["./more/extra.md"]})
    write(tmp_path / "plugins/kit", {**PLUGIN, ".claude-plugin/plugin.json": manifest, "more/extra.md": "Hi"})
    assert {row["name"] for row in footprint([str(tmp_path / path)]).rows} == names


def test_binary_files_loops_pipes_and_dependencies_add_nothing(tmp_path):
    skill = tmp_path / "skills/ship"
    files = {
        "SKILL.md": SKILL,
        "z.txt": "last",
        "a/latin.csv": "un café, deux thés".encode("latin-1"),
        "logo.png": b"\x89PNG\r\n\x1a\n\0\0" + b"a" * 5000,
        "form.pdf": b"%PDF-1.7\n" + b"stream " * 5000,
        "noise.bin": bytes(range(1, 256)) * 50,
        "node_modules/left/index.js": "code " * 5000,
        "../../shared/guide.md": "shared guide",
    }
    write(skill, files)
    links = {
        "a/up": "..",
        "top": "../..",
        "self": "self",
        "gone": "no",
        "y.txt": "z.txt",
        "b": "../../shared",
    }
    for link, target in links.items():
        (skill / link).symlink_to(target)
    os.mkfifo(skill / "pipe")
    report = footprint([str(skill)])
    assert [tuple(each.values()) for each in report.rows[0]["resources"]] == [
        ("a/latin.csv", tokens("un caf\ufffd, deux th\ufffds")),
        ("b/guide.md", 2),
        ("form.pdf", None),
        ("logo.png", None),
        ("noise.bin", None),
        ("y.txt", 1),
    ]
    assert report.notes == []


def test_past_the_limit_of_text_the_size_is_a_labelled_estimate(tmp_path):
    line = "id,name,amount of money\n"
    repeats = files.MAX_EXACT_BYTES // len(line) + 1
    report = measured(tmp_path, {"SKILL.md": SKILL, "data.csv": line * repeats})
    assert report.totals["total_tokens"] == pytest.approx(tokens(line) * repeats, rel=0.02)
    assert report.totals["confidence"] == "heuristic" and "estimated" in report.notes[0]


def test_past_the_limit_of_entries_the_rest_is_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(walk, "MAX_ENTRIES", 10)
    report = measured(tmp_path, {"SKILL.md": SKILL, **{f"part{at}.md": "word" for at in range(20)}})
    assert len(report.rows[0]["resources"]) == 9
    assert "only its first 10 entries" in report.extra["problems"][0]


def test_the_gate_fails_one_token_past_its_limit(box):
    write(box.work, PLUGIN)
    totals = box.report("footprint", ".", "--model", "gpt-5")["totals"]
    assert totals["confidence"] == "tokenizer-exact"
    for option, key in (("--max-tokens", "total_tokens"), ("--max-always-loaded", "always_loaded_tokens")):
        box.cli("footprint", ".", option, totals[key])
        done = box.cli("footprint", ".", option, totals[key] - 1, "--json", code=1)
        assert "over the limit" in done.stderr and json.loads(done.stdout)["rows"]
    box.cli("footprint", ".", "--max-tokens", 0, code=1)


def test_the_gate_does_not_pass_on_what_it_could_not_read(box):
    write(box.work, {"commands/a.toml": 'prompt = "open', "commands/b.md": COMMAND.encode("utf-16")})
    said = box.cli("footprint", ".").stderr
    assert "a.toml: it is not valid TOML" in said and "b.md: it is not UTF-8" in said
    assert "cannot be checked" in box.cli("footprint", ".", "--max-tokens", 10**6, code=1).stderr
    assert "not a file or folder" in box.cli("footprint", "typo", "--max-tokens", 10**6, code=1).stderr
