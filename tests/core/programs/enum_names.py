import enum

import agenthood

Name = enum.Enum("Name", {"PROVIDER": "openai", "MODEL": "gpt-4o"})
agenthood.record_usage({"usage": {"prompt_tokens": 1000}}, Name.PROVIDER, Name.MODEL)
