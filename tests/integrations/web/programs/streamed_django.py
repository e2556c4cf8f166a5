import django.conf
import django.http
import django.urls
from spending import pieces

import agenthood

django.conf.settings.configure(ROOT_URLCONF="__main__", ALLOWED_HOSTS=["*"], SECRET_KEY="test")
django.setup()


import django.test


@agenthood.member("m")
def view(request):
    return django.http.StreamingHttpResponse(map(str, pieces()))


urlpatterns = [django.urls.path("", view)]
print(*(django.test.Client().get("/").getvalue().decode() for _ in range(2)))
