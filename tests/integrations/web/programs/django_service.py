import django.conf
import django.http
import django.urls
from spending import spend

django.conf.settings.configure(ROOT_URLCONF="__main__", ALLOWED_HOSTS=["*"], SECRET_KEY="test")
django.setup()


import asyncio

import httpx2
from django.core.handlers import asgi, wsgi

urlpatterns = [django.urls.path("", lambda request: django.http.HttpResponse(spend()))]
print(httpx2.Client(transport=httpx2.WSGITransport(wsgi.WSGIHandler())).get("http://t/").text)
client = httpx2.AsyncClient(transport=httpx2.ASGITransport(asgi.ASGIHandler()))
print(asyncio.run(client.get("http://t/")).text)
