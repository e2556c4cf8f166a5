"""`agenthood run`: the program does not notice it, and its end decides the outcome."""

import os
import pty
import signal
import subprocess
import sys
import venv
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.receivers import wait_for

PROGRAMS = Path(__file__).parent / "programs"
RUN = (sys.executable, "-E", "-m", "agenthood", "run", "worker", "--")


def outcomes(box):
    return [(row["member"], row["outcome"], row["error"]) for row in box.runs()]


@pytest.mark.parametrize(
    ("script", "code", "outcome", "error"),
    [
        ("exit 0", 0, "succeeded", ""),
        ("exit 75", 75, "parked", ""),
        ("exit 3", 3, "failed", "ExitStatus"),
        ("exit 130", 130, "cancelled", ""),
        ("kill -TERM $$", -signal.SIGTERM, "failed", "Killed"),
        ("trap 'exit 0' TERM; kill -TERM $PPID; while :; do sleep 0.05; done", 0, "cancelled", ""),
        ("kill -KILL $$", -signal.SIGKILL, "failed", "Killed"),
    ],
)
def test_outcomes(box, script, code, outcome, error):
    assert box.run(*RUN, "sh", "-c", script, code=code).stderr == ""
    assert outcomes(box) == [("worker", outcome, error)]


def test_streams_arguments_and_descriptors_pass_through(box):
    read, write = os.pipe()
    script = f'cat; printf "[%s]" "$@" >&2; echo extra >/dev/fd/{write}'
    data = bytes(range(256)) * 1000
    arguments = ("--help", "--", "", "a b", "-h")
    done = box.run(*RUN, "sh", "-c", script, "sh", *arguments, input=data, text=False, pass_fds=[write])
    assert (done.stdout, done.stderr, os.read(read, 99)) == (data, b"[--help][--][][a b][-h]", b"extra\n")
    os.close(read), os.close(write)


@pytest.mark.parametrize(
    ("program", "code", "message"),
    [
        ("no-such-program", 127, "command not found: no-such-program"),
        ("agent.py", 127, "try ./agent.py"),
        ("python agent.py", 127, "without quotes"),
        ("./agent.py", 126, "Permission denied"),
        ("./windows.sh", 126, "#! line"),
    ],
)
def test_a_program_that_cannot_start_fails(box, program, code, message):
    (box.work / "agent.py").write_text("print()")
    (box.work / "windows.sh").write_bytes(b"#!/bin/sh\r\necho\r\n")
    (box.work / "windows.sh").chmod(0o755)
    stderr = box.run(*RUN, program, code=code).stderr
    assert message in stderr and "Traceback" not in stderr
    assert [outcome for _, outcome, _ in outcomes(box)] == ["failed"]


@pytest.mark.parametrize(
    "arguments", [["--", "python", "a.py"], ["python", "a.py"], ["me", "--"], ["", "--", "true"]]
)
def test_a_missing_member_or_command_is_a_usage_error(box, arguments):
    assert "my-agent -- python agent.py" in box.cli("run", *arguments, code=2).stderr
    assert not box.home.exists()


def default_interrupt():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a test runner in the background ignores it


@pytest.mark.parametrize(
    ("number", "outcome"),
    [(signal.SIGINT, "cancelled"), (signal.SIGTERM, "cancelled"), (signal.SIGUSR1, "failed")],
)
def test_signals_reach_the_program(box, number, outcome):
    options = {"stdout": subprocess.PIPE, "start_new_session": True, "preexec_fn": default_interrupt}
    running = box.start(*RUN, sys.executable, PROGRAMS / "waiting.py", **options)
    running.stdout.readline()
    running.send_signal(number)
    assert running.wait() == -number
    assert outcomes(box)[0][1] == outcome


def on_terminal(box, script, keys=b""):
    """Everything shown, and the exit code. The keys are pressed once the program is ready."""
    ours, theirs = pty.openpty()

    def take_terminal():
        default_interrupt()
        os.login_tty(theirs)

    running = box.start(*RUN, sys.executable, script, preexec_fn=take_terminal)
    os.close(theirs)
    shown = b""
    with suppress(OSError), open(ours, "r+b", buffering=0) as terminal:
        while piece := terminal.read(4096):
            shown += piece
            if keys and b"ready" in shown:
                keys = keys[terminal.write(keys) :]
    return shown.decode(), running.wait()


def test_the_summary_on_a_terminal_covers_nested_runs(box):
    box.configure(prices={"nova": {"input": 2, "output": 10}})
    box.python(PROGRAMS / "spending.py")
    shown, code = on_terminal(box, PROGRAMS / "ask_then_spend.py", b"yes\n")
    line = shown.splitlines()[-1]
    assert code == 0
    assert line.startswith("agenthood: worker succeeded in ") and line.endswith(", 2,400 tokens, $0.0080")


def test_ctrl_c_arrives_once_and_cancels(box):
    shown, code = on_terminal(box, PROGRAMS / "count_interrupts.py", b"\x03")
    assert code == 11 and "worker cancelled" in shown and "no model call was seen" in shown


def test_descendants_share_the_member_the_home_and_the_trace(box, collector):
    (box.work / ".agenthood").mkdir()
    box.home = box.work / ".agenthood"
    grandchild = PROGRAMS / "spending.py"
    env = {
        "AGENTHOOD_HOME": None,
        "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
        "TRACEPARENT": f"00-{'ab' * 16}-{'cd' * 8}-01",
    }
    box.run(*RUN, "sh", "-c", f"cd {box.user} && {sys.executable} {grandchild}", env=env)
    (run,), (call,) = box.runs(), box.steps("model", "model_turn")
    assert (call["member"], call["run"]) == ("worker", run["id"])
    chat, root = sorted(collector.spans(), key=lambda span: span.name)
    assert (root.trace, root.parent, chat.trace, chat.parent) == ("ab" * 16, "cd" * 8, "ab" * 16, root.id)


VIEW = "import sys, sitecustomize; print(getattr(sitecustomize, 'OWN', None), sys.path)"


@pytest.mark.parametrize("own", ["OWN = 1", "import no_such_module", "1 / 0"])
def test_an_existing_sitecustomize_still_runs(box, own):
    (box.user / "sitecustomize.py").write_text(own)
    source = VIEW if "OWN" in own else "print('ran')"
    alone, inside = (
        box.run(*before, sys.executable, "-c", source, env={"PYTHONPATH": box.user}) for before in ((), RUN)
    )
    assert (inside.stdout, inside.stderr) == (alone.stdout, alone.stderr)


def test_a_python_without_agenthood_runs_unharmed(box):
    venv.create(box.root / "bare", symlinks=True)
    command = (box.root / "bare" / "bin" / "python", "-c", "import sys; print(sys.path)")
    alone, inside = box.run(*command), box.run(*RUN, *command)
    assert (inside.stdout, inside.stderr) == (alone.stdout, "")


def test_switched_off_the_program_is_left_alone(box):
    assert (
        box.run(*RUN, "sh", "-c", 'echo "[$PYTHONPATH]"', env={"AGENTHOOD_TELEMETRY": "0"}).stdout == "[]\n"
    )
    assert not box.home.exists()


def test_a_broken_home_does_not_stop_the_program(box):
    box.expect_faults()
    box.home.write_text("a file where the folder should be")
    assert box.run(*RUN, "sh", "-c", "echo ran; exit 4", code=4).stdout == "ran\n"


def test_a_run_shows_as_running(box):
    running = box.start(*RUN, "cat", stdin=subprocess.PIPE)
    wait_for(lambda: box.report("status")["totals"]["running"])
    running.stdin.close()
    assert running.wait() == 0


def test_labels_reach_the_program_and_its_spend_reaches_the_wrapper(box, collector):
    box.configure(prices={"nova": {"input": 2, "output": 10}}, otel={"endpoint": collector.url})
    script = PROGRAMS / "spend_in_a_nested_run.py"
    box.cli("run", "--label", "tenant=a,b=c", "app", "--label=env=ci", "--", sys.executable, script)
    assert [row["labels"] for row in box.runs() + box.steps("model")] == [
        {"tenant": "a,b=c", "env": "ci"}
    ] * 4
    costs = {span.name: span.attributes.get("agenthood.run.cost_usd") for span in collector.spans()}
    assert (costs["invoke_agent app"], costs["invoke_agent inner"]) == (0.008, 0.004)


@pytest.mark.parametrize(
    ("label", "words"), [("tenant", "KEY=VALUE"), ("a b=1", "a letter"), ("model=x", "already")]
)
def test_a_bad_label_is_a_usage_error(box, label, words):
    assert words in box.cli("run", "app", "--label", label, "--", "true", code=2).stderr
    assert not box.home.exists()


def test_a_service_takes_the_wrappers_place_outside_any_run_or_trace(box):
    env = {"TRACEPARENT": f"00-{'ab' * 16}-{'cd' * 8}-01", "AGENTHOOD_RUN": "1", "AGENTHOOD_LABELS": "a=1"}
    script = 'echo $$ "[$TRACEPARENT$AGENTHOOD_RUN]" $AGENTHOOD_MEMBER $AGENTHOOD_LABELS; exit 3'
    command = (*RUN[:-1], "--service", "--label", "b=2", "--", "sh", "-c", script)
    running = box.start(*command, env=env, stdout=subprocess.PIPE, text=True)
    assert (running.communicate()[0], running.returncode) == (f"{running.pid} [] worker a=1,b=2\n", 3)
    assert "command not found" in box.cli("run", "api", "--service", "--", "no-such-program", code=127).stderr
    assert box.runs() == []
