"""A run for each request to an ASGI or WSGI application."""
