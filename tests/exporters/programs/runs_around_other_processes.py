import subprocess
import sys

import agenthood


def run():
    with agenthood.run("a"):
        pass


run()
subprocess.run([sys.executable, "-c", "import agenthood; agenthood.member('a')(int)()"], check=True)
run()
subprocess.run([sys.executable, "-m", "agenthood", "status"], check=True)
run()
