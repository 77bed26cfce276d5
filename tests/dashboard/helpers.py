import json

from django.db import connection
from django.test.utils import CaptureQueriesContext

HTMX_HEADERS = {"HX-Request": "true"}


def get_toast_texts(response):
    events = json.loads(response.get("HX-Trigger", "{}"))
    return [toast["text"] for toast in events.get("toasts", {}).get("toasts", [])]


def count_queries(client, url):
    with CaptureQueriesContext(connection) as queries:
        assert client.get(url).status_code == 200
    return len(queries)
