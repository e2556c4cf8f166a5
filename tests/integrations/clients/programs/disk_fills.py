"""After the first call, files can be made and not written to, as on a full disk."""

import resource
import signal

import agenthood

reply = {"model": "nova", "usage": {"prompt_tokens": 10, "completion_tokens": 1}}
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
with agenthood.run("a", labels={"tenant": "acme"}):
    agenthood.record_usage(reply)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
    for _ in range(20):
        agenthood.record_usage(reply)
with agenthood.run("b"):
    agenthood.record_usage(reply)
