from agenthood import record_usage

body = {"id": "chatcmpl-1", "model": "gpt-4o", "usage": {"prompt_tokens": 1000}}
for key in "aab":
    record_usage({"custom_id": key, "response": {"status_code": 200, "body": body}})
record_usage(body)
record_usage({"custom_id": "c", "response": None, "error": {"code": "batch_expired"}})
