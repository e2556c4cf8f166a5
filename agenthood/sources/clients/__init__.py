"""`agenthood.instrument()`: model calls, and the tool calls in them, read from the SDKs' own traffic.

On the caller's thread, `stainless` and `genai` hand a request's and a response's bytes to an `Exchange`.
On the worker, `settle` reads them (`replies`, `history`) into events (`toolcalls`, `shares`).
"""
