import sys

from agenthood import config

loaded = config.load_checked()
print(loaded.metrics_export.port, loaded.metrics_export.labels, "pydantic" in sys.modules)
