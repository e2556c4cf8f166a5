import agenthood


def spend():
    agenthood.record_usage({"model": "nova", "usage": {"prompt_tokens": 1000, "completion_tokens": 200}})


if __name__ == "__main__":
    spend()
