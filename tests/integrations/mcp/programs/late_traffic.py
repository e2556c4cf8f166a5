import threading

from agenthood.integrations.mcp import feed

copy = feed.Feed(feed.Options("docs"), "binary")
late = threading.Thread(target=lambda: (copy._writer.join(), copy.send(feed.SENT, 0)))
late.start()
copy.close()
late.join()
