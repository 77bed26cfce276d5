"""The webhook baseline: a ninja endpoint with no middleware, one INSERT and one Celery send.

It uses the product's gunicorn, database and broker settings: `python -m benchmarks.baseline_endpoint PORT PROCESSES`.
"""

import sys

import django

django.setup()

from django.conf import settings  # noqa: E402
from django.db import connection, models  # noqa: E402
from django.http import HttpRequest, HttpResponse  # noqa: E402
from django.urls import path  # noqa: E402
from ninja import NinjaAPI  # noqa: E402

from propflow.celery import app  # noqa: E402
from propflow.runtime.web import WebServer, create_listening_socket  # noqa: E402

RESPONSE_BODY = "<Response></Response>"


class StoredWebhook(models.Model):
    body = models.TextField()

    class Meta:
        app_label = "baseline"


api = NinjaAPI(urls_namespace="baseline")


@api.post("/webhooks/twilio")
def acknowledge_webhook(request: HttpRequest) -> HttpResponse:
    webhook = StoredWebhook.objects.create(body=request.POST["Body"])
    app.send_task("baseline", args=[webhook.pk], ignore_result=True)
    return HttpResponse(RESPONSE_BODY, content_type="text/xml", headers={"Content-Length": len(RESPONSE_BODY)})


urlpatterns = [path("api/", api.urls)]

if __name__ == "__main__":
    settings.MIDDLEWARE, settings.ROOT_URLCONF = [], __name__
    with connection.schema_editor() as editor:
        editor.create_model(StoredWebhook)
    WebServer(create_listening_socket("127.0.0.1", int(sys.argv[1])), workers=int(sys.argv[2])).run()
