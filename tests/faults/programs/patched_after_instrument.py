"""As under `gunicorn --preload -k gevent`, where the application is imported before the patch."""

import agenthood

agenthood.instrument()

from gevent import monkey

monkey.patch_all()

from urllib3.util import create_urllib3_context

with agenthood.run("a"):
    create_urllib3_context()
