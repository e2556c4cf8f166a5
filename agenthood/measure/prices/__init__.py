"""Price a model call, offline, from the user's prices and from genai-prices."""
