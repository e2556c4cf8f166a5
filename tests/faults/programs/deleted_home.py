import shutil

from storing import home, run

import agenthood

run()
with agenthood.run("a"):
    shutil.rmtree(home)
run()
