import os
import sys
import threading
import time

import agenthood

agenthood.tool(len)("x")
for _ in range(int(sys.argv[1])):
    threading.Thread(target=time.sleep, args=[60], daemon=True).start()
os.waitpid(os.fork() or os._exit(0), 0)
