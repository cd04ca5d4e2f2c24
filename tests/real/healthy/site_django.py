"""A Django site in one file. GET /N writes a row, and renders N rows from a template."""

import django
from django.conf import settings

settings.configure(
    ROOT_URLCONF=__name__,
    ALLOWED_HOSTS=["*"],
    SECRET_KEY="not a secret",
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
    INSTALLED_APPS=["django.contrib.contenttypes"],
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates"}],
    MIDDLEWARE=[
        "django.middleware.security.SecurityMiddleware",
        "django.middleware.common.CommonMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
    ],
)
django.setup()

from django.contrib.contenttypes.models import ContentType  # noqa: E402
from django.core.management import call_command  # noqa: E402
from django.core.wsgi import get_wsgi_application  # noqa: E402
from django.http import HttpResponse  # noqa: E402
from django.template import Context, Template  # noqa: E402
from django.urls import path  # noqa: E402

call_command("migrate", verbosity=0)


def rows(_, count):
    row = ContentType.objects.create(app_label="shop", model=f"item{count}")
    found = list(ContentType.objects.filter(app_label="shop")) * count
    row.delete()
    page = Template("{% for row in rows %}<li>{{ row.model|title }}{% endfor %}")
    return HttpResponse(page.render(Context({"rows": found})))


urlpatterns = [path("<int:count>", rows)]
application = get_wsgi_application()
