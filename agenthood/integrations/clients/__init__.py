"""`agenthood.instrument()`: model calls, and the tool calls in them, read where they cross an HTTP library.

On the caller's thread, `transports` hand requests to `calls`, and replies to a `ModelCall`, which journals
its usage. On the worker, a `Turn` finds its `Conversation`, and what is new in it.
"""
