"""The stdio proxy as a process: bytes, signals, exit codes and what it leaves behind."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agenthood.integrations.mcp import feed
from agenthood.integrations.mcp.stdio import launch_method
from tests.integrations.mcp.wire import SERVE, call, calls, exchange, lines, open_proxy, pick, play, says
from tests.support.receivers import wait_for

PROGRAMS = Path(__file__).parent / "programs"
EXCHANGE = lines(call(1, "t"), says(1, "hello"))
# Ignores SIGTERM and the end of its input, and has a child that does too.
STUBBORN = ("sh", "-c", "trap '' TERM; sleep 600 & echo $$ $!; cat; wait")


def running(pid):
    state = subprocess.run(
        ["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True
    ).stdout.strip()
    return bool(state) and not state.startswith("Z")


def listener_of(proxy):
    listed = subprocess.run(["ps", "-eww", "-o", "ppid=,pid=,args="], capture_output=True, text=True).stdout
    children = [line.split() for line in listed.splitlines() if "mcp.listener" in line]
    (pid,) = [int(words[1]) for words in children if words[0] == str(proxy.pid)]
    return pid


def test_output_equals_input_however_the_bytes_are_split(box):
    proxy = open_proxy(box, "cat")
    sent = []

    @given(st.binary(max_size=3000), st.text(max_size=50), st.lists(st.integers(0, 3500), max_size=8))
    def check(noise, text, cuts):
        data = lines(noise, call(1, "t"), says(1, text))
        for start, end in zip([0, *sorted(cuts)], [*sorted(cuts), None], strict=True):
            exchange(proxy, data[start:end])
        sent.append((len(text.encode()),))

    check()
    assert proxy.communicate()[0] == b""
    assert pick(calls(box), "output_bytes") == sorted(sent)


def test_stderr_the_exit_code_and_an_unfinished_line_pass(box):
    done = box.cli("serve", "--name", "x", "--", "sh", "-c", "printf half; echo oops >&2; exit 7", code=7)
    assert (done.stdout, done.stderr) == ("half", "oops\n")


@pytest.mark.extended
def test_a_slow_client_gets_all_that_a_finished_server_wrote(box):
    proxy = open_proxy(box, "sh", "-c", "head -c 400000 /dev/zero; echo $$ >&2", stderr=subprocess.PIPE)
    server = int(proxy.stderr.readline())
    wait_for(lambda: not running(server))
    with pytest.raises(subprocess.TimeoutExpired):
        proxy.wait(3)
    assert proxy.communicate()[0] == bytes(400_000)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_ends_the_server_then_the_proxy_with_the_last_call_counted(box, number):
    proxy = open_proxy(box, "cat", preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    exchange(proxy, EXCHANGE)
    proxy.send_signal(number)
    assert proxy.wait() == -number
    assert pick(wait_for(lambda: calls(box)), "output_bytes") == [(5,)]


def test_a_server_that_handles_a_signal_decides_the_exit_code(box):
    proxy = open_proxy(box, "sh", "-c", "trap 'echo bye; exit 9' TERM; echo up; sleep 600 & wait")
    assert proxy.stdout.readline() == b"up\n"
    proxy.terminate()
    assert (proxy.stdout.read(), proxy.wait()) == (b"bye\n", 9)


@pytest.mark.parametrize("telemetry", ["1", "0"])
def test_killing_the_proxys_group_leaves_no_orphan_and_loses_no_call(box, telemetry):
    proxy = open_proxy(box, *STUBBORN, start_new_session=True, env={"AGENTHOOD_TELEMETRY": telemetry})
    family = [*proxy.stdout.readline().split(), listener_of(proxy)]
    exchange(proxy, EXCHANGE)
    os.killpg(proxy.pid, signal.SIGKILL)
    wait_for(lambda: not any(running(int(pid)) for pid in family))
    assert pick(calls(box), "output_bytes") == [(5,)] * int(telemetry)


@pytest.mark.extended
def test_a_host_that_vanishes_leaves_no_orphan(box):
    proxy = open_proxy(box, *STUBBORN)
    family = proxy.stdout.readline().split()
    proxy.stdin.close()
    proxy.stdout.close()
    proxy.wait(60)
    wait_for(lambda: not any(running(int(pid)) for pid in family))


def test_what_a_server_leaves_behind_is_ended(box):
    left = box.cli("serve", "--name", "x", "--", "sh", "-c", "sleep 600 & echo $!").stdout
    wait_for(lambda: not running(int(left)))


def test_it_proxies_and_records_nothing_when_switched_off(box):
    play(box, call(1, "t"), says(1, "x"), env={"AGENTHOOD_TELEMETRY": "0"})
    assert not box.home.exists()
    box.configure(telemetry={"enabled": False})
    assert play(box, call(1, "t"), says(1, "x")) == []


def test_it_proxies_when_the_home_cannot_be_written_and_says_so_on_stderr(box):
    box.expect_faults()
    (box.work / "file").touch()
    done = box.run(*SERVE, "--name", "x", "--home", "file/home", "--", "cat", input=EXCHANGE, text=False)
    assert done.stdout == EXCHANGE
    assert b"could not be written" in done.stderr


def test_it_proxies_when_the_listener_dies_and_says_so_on_stderr(box):
    box.expect_faults()
    proxy = open_proxy(box, "cat", stderr=subprocess.PIPE)
    exchange(proxy, EXCHANGE)
    os.kill(listener := listener_of(proxy), signal.SIGKILL)
    wait_for(lambda: not running(listener))
    exchange(proxy, EXCHANGE)
    assert b"measuring has stopped" in proxy.stderr.readline()
    exchange(proxy, EXCHANGE)
    assert (proxy.communicate()[0], proxy.returncode) == (b"", 0)
    assert "measuring broke off" in box.cli("telemetry", "coverage", code=1).stderr


def test_a_listener_that_is_stuck_holds_up_no_call_and_catches_up(box):
    proxy = open_proxy(box, "cat")
    exchange(proxy, EXCHANGE)
    os.kill(listener := listener_of(proxy), signal.SIGSTOP)
    try:
        for _ in range(200):
            exchange(proxy, lines(call(1, "t"), says(1, "word " * 4000)))
    finally:
        os.kill(listener, signal.SIGCONT)
    proxy.communicate()
    assert pick(calls(box), "output_bytes") == [(5,), *[(20_000,)] * 200]


def test_past_its_limits_the_loss_is_reported_and_fails_the_gate(box):
    box.expect_faults()
    proxy = box.start(
        sys.executable,
        PROGRAMS / "small_backlog.py",
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    exchange(proxy, lines(call(9, "cut")))
    os.kill(listener := listener_of(proxy), signal.SIGSTOP)
    try:
        for _ in range(100):
            exchange(proxy, lines(b"noise " * 4000))
    finally:
        os.kill(listener, signal.SIGCONT)
    assert pick(wait_for(lambda: calls(box)), "name", "output_bytes") == [("cut", None)]
    exchange(proxy, EXCHANGE)
    proxy.communicate()
    assert pick(calls(box), "name", "output_bytes") == [("cut", None), ("t", 5)]
    assert pick(box.steps("fault"), "error") == [("TrafficDropped",)]
    box.cli("telemetry", "coverage", "--min", "0", code=1)


def test_a_listener_that_is_far_behind_gives_labelled_estimates(box):
    frames = [(feed.REQUEST, lines(call(1, "t"))), (feed.REPLY, lines(says(1, "é" * 200)))]
    box.python(
        PROGRAMS / "listener_far_behind.py",
        input=b"".join(feed.HEADER.pack(k, 0, 0, len(d)) + d for k, d in frames),
        text=False,
    )
    assert pick(calls(box), "output_bytes", "output_tokens", "confidence") == [(400, 100, "heuristic")]


def test_home_is_for_the_proxy_alone_and_the_environment_may_be_bare(box):
    (box.work / "json.py").write_text("raise SystemExit('the project shadows a module')")
    bare = dict.fromkeys(box.env)
    command = ("serve", "--home", box.home, "--name", "x", "--", "/bin/sh", "-c", "echo $AGENTHOOD_HOME; cat")
    done = box.run(
        sys.executable,
        "-P",
        *SERVE[1:3],
        *command,
        env={**bare, "HOME": box.root},
        input=EXCHANGE,
        text=False,
    )
    assert (done.stdout, done.stderr) == (b"\n" + EXCHANGE, b"")
    assert len(calls(box)) == 1


def test_two_proxies_around_one_server_count_once(box):
    box.run(*SERVE, "--name", "outer", *SERVE, "--name", "inner", "--", "cat", input=EXCHANGE, text=False)
    assert pick(calls(box), "server") == [("outer",)]


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["--name", "x", "--", "no-such-server"], 127, "command not found: no-such-server"),
        (["--name", "x", "--", "/"], 126, "cannot run /"),
        (["--", "cat"], 2, "--name"),
        (["--name", "--", "cat"], 2, "give the server a name"),
        (["--name", "x"], 2, "either"),
        (["--name", "x", "--url", "http://127.0.0.1:1", "--", "cat"], 2, "either"),
        (["--name", "x", "--port", "1", "--", "cat"], 2, "go with --url"),
        (["--name", "x", "--install-scope", "all", "--", "cat"], 2, "user"),
        (["--name", "x", "--url", "localhost:3001"], 1, "whole address"),
    ],
)
def test_bad_command_lines_are_explained(box, arguments, code, words):
    done = box.cli("serve", *arguments, code=code)
    assert (done.stdout, words in done.stderr, "Traceback" in done.stderr) == ("", True, False)


@pytest.mark.parametrize(
    ("command", "method"),
    [
        ("npx -y pkg", "npx"),
        ("/opt/bin/bunx pkg", "bunx"),
        ("uv tool run pkg", "uvx"),
        (r"C:\node\NODE.EXE index.js", "node"),
        ("cmd /c npx.cmd pkg", "npx"),
        ("/usr/bin/env A=/b/c uvx pkg", "uvx"),
        ("python node", "binary"),
        ("env", "binary"),
    ],
)
def test_launch_methods(command, method):
    assert launch_method(command.split()) == method


def test_traffic_that_comes_while_the_proxy_ends_is_no_fault(box):
    done = box.python(PROGRAMS / "late_traffic.py")
    assert (done.stderr, box.steps("fault")) == ("", [])
