import django
from django.conf import settings
from django.db import connection, models
from django.test.utils import CaptureQueriesContext
from django.utils.functional import SimpleLazyObject

import agenthood

settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "shop.db"}})
django.setup()


class Author(models.Model):
    name = models.TextField()

    class Meta:
        app_label = "shop"


class Book(models.Model):
    author = models.ForeignKey(Author, models.CASCADE)

    class Meta:
        app_label = "shop"

    def __str__(self):
        return self.author.name


with connection.schema_editor() as editor:
    editor.create_model(Author), editor.create_model(Book)
author = Author.objects.create(name="Ada")
Book.objects.bulk_create(Book(author=author) for _ in range(500))
rows = agenthood.tool(name="rows")(lambda: list(Book.objects.all()))
lazy = agenthood.tool(name="lazy")(lambda user: Book.objects.all())
told = agenthood.tool(name="told", text=lambda books: f"{len(books)} books")(lambda: rows())
for call in (rows, lambda: lazy(SimpleLazyObject(Author.objects.first)), told):
    with CaptureQueriesContext(connection) as queries, agenthood.run("shop"):
        call()
    print(len(queries))
