"""Wire formats: what providers' requests and replies say. Each has one module, listed in `registry`."""
