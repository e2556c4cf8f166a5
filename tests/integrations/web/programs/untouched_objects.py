import agenthood

body, environ = [b"x"], {}
assert agenthood.WSGIMiddleware(lambda *_: body)(environ, None) is body and environ == {}
