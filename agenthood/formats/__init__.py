"""Wire formats: what providers' requests and replies say, in names and numbers."""
