import atexit
import sys
import threading

import agenthood


def work():
    size = agenthood.tool(len)
    for number in range(1000):
        size(f"text {number}")
    agenthood.record_usage({"model": "gpt-4o", "usage": {"prompt_tokens": 4}})


match sys.argv[1]:
    case "at once":
        work()
    case "at exit":
        atexit.register(work)
    case "after the main thread":
        threading.Thread(target=lambda: (threading.main_thread().join(), work())).start()
sys.exit(3)
