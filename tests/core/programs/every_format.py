import json
import sys

from agenthood import record_usage

converse, cohere, ollama, last_event = json.loads(sys.argv[1])
record_usage(converse, model=sys.argv[2])
record_usage(cohere, model="command-a-03-2025")
record_usage(ollama)
record_usage(last_event, model="gpt-5")
