import os
import subprocess
import sys

import agenthood

with agenthood.run("app", labels={"tenant": "a=b, 100%"}), agenthood.run("step") as run:
    subprocess.run([sys.executable, sys.argv[1]], env={**os.environ, **run.environment()}, check=True)
