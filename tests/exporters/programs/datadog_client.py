import sys

import datadog

client = datadog.DogStatsd("127.0.0.1", int(sys.argv[1]), disable_telemetry=True)
client.count("agenthood.member.invocations", 1, ["member:m"])
