import sys
import threading

from echoing import echo

import agenthood

bound = []
sys.addaudithook(lambda event, args: event == "socket.bind" and args[1][1] and bound.append(args))
with agenthood.run("a"):
    echo("x")
assert [thread for thread in threading.enumerate() if not thread.daemon] == [threading.main_thread()]
assert not bound
