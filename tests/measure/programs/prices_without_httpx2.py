import sys

import agenthood

agenthood.record_usage({"model": "gpt-4o", "usage": {"prompt_tokens": 10**6, "completion_tokens": 0}})
agenthood.flush()
assert "genai_prices.data" in sys.modules and "httpx2" not in sys.modules
from genai_prices import UpdatePrices, Usage, __version__, calc_price

assert UpdatePrices and __version__
assert calc_price(Usage(input_tokens=10**6), "gpt-4o").total_price == 2.5
assert not hasattr(sys.modules["genai_prices"], "absent")
