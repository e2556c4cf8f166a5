from langchain_core.messages import AIMessage
from pydantic_ai.messages import ModelResponse
from pydantic_ai.usage import RequestUsage

from agenthood import record_usage

counts = {"input_tokens": 1000, "output_tokens": 20}
usage = {**counts, "total_tokens": 1020, "input_token_details": {"cache_read": 900}}
record_usage(AIMessage("", usage_metadata=usage, response_metadata={"model_name": "gpt-5"}))
usage = RequestUsage(**counts, cache_read_tokens=900)
record_usage(ModelResponse([], usage=usage, model_name="gpt-5"))
