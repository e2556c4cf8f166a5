"""Real servers around the applications in `apps`, and what a test asks of them."""

import http.client
import sys
from contextlib import closing, contextmanager
from pathlib import Path

from tests.support.receivers import free_port, wait_for

APPS = Path(__file__).parent / "apps"
SERVICE = (sys.executable, "-m", "agenthood", "run", "api", "--service")
GUNICORN = "gunicorn -b 127.0.0.1:{port} --pythonpath {apps} --timeout 200"
SERVERS = {
    "uvicorn": "uvicorn --port {port} --app-dir {apps} fastapi_app:app",
    "gunicorn uvicorn": f"{GUNICORN} -k uvicorn.workers.UvicornWorker fastapi_app:app",
    "gunicorn asgi": f"{GUNICORN} -k asgi fastapi_app:app",
    "gunicorn gthread": f"{GUNICORN} --threads 4 --preload flask_app:app",
    "gunicorn gevent": f"{GUNICORN} -k gevent flask_app:app",
    "flask": "flask --app {apps}/flask_app.py run -p {port}",
}


class Server:
    def __init__(self, box, kind, before=(), options=(), **env):
        self.port = free_port()
        words = SERVERS[kind].format(port=self.port, apps=APPS).split()
        self.process = box.start(*before, sys.executable, "-m", *words, *options, env=env)
        wait_for(lambda: self.process.poll() is not None or self.get("/health"), 200)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()  # and not a kill, which would leave its workers behind

    @contextmanager
    def open(self, path, **headers):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=200)) as connection:
            connection.request("GET", path, headers=headers)
            with closing(connection.getresponse()) as response:
                yield response

    def get(self, path, **headers):
        with self.open(path, **headers) as response:
            return response.status, response.read().decode()

    def stop(self):
        self.process.terminate()
        return self.process.wait(200)
