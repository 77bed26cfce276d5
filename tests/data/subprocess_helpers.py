"""Functions that tests call in an install's subprocess."""

from collections import Counter
from hashlib import sha256
from urllib.parse import urljoin, urlsplit

from bs4 import BeautifulSoup
from django.apps import apps
from django.conf import settings
from django.core.files.storage import default_storage
from django.core.management import call_command
from django.test import Client
from django.urls import resolve

from conversations.models import Message, Outbound, Photo
from dispatch.models import DispatchDecision
from dispatch.work.maestro.connection import connect_to_temporal, wait_for_result
from dispatch.work.models import WorkOrder
from knowledge.portfolio.models import User
from tests.data import sample_data
from tests.fakes.temporal import read_dev_server_port

MAX_PAGES_PER_ROUTE = 12
PROJECT_APP_LABELS = ("portfolio", "knowledge", "conversations", "work", "dispatch", "api", "evals")


def migrate_and_seed():
    call_command("migrate", verbosity=0)
    sample_data.create_sample_data()


def dump_all_rows():
    """Return each table's rows as text, using the current models. Excludes workflow commands, which a restore adds."""
    found = {}
    for model in apps.get_models(include_auto_created=True):
        rows = model._base_manager.order_by("pk")
        if model is Outbound:
            rows = rows.exclude(kind="command", payload__kind="restored")
        found[model._meta.label] = [repr(_sort_keys(row)) for row in rows.values()]
    return found


def _sort_keys(value):
    """PostgreSQL does not keep the order of a JSON object's keys."""
    if isinstance(value, dict):
        return {name: _sort_keys(value[name]) for name in sorted(value)}
    return [_sort_keys(each) for each in value] if isinstance(value, list) else value


def hash_media_files():
    names = [photo.file.name or photo.reference for photo in Photo.objects.all()]
    return {name: sha256(default_storage.open(name).read()).hexdigest() for name in names}


def dump_rows_and_files():
    return {"rows": dump_all_rows(), "files": hash_media_files()}


def dump_migration_invariants():
    """Return the values that must be equal before and after a migration."""
    return {
        "counts": {
            label: len(rows)
            for label, rows in dump_all_rows().items()
            if rows and label.split(".")[0] in PROJECT_APP_LABELS
        },
        "files": hash_media_files(),
        "messages": list(Message.objects.order_by("pk").values_list("pk", "sender", "body")),
        "sent": list(Outbound.objects.exclude(kind="command").order_by("pk").values_list("pk", "status", "body")),
        "orders": list(WorkOrder.objects.order_by("pk").values_list("number", "status", "summary")),
        "decisions": list(DispatchDecision.objects.order_by("pk").values_list("pk", "trace_id", "reason")),
    }


def count_running_workflows():
    """Count the running workflows on the development server that `serve` started."""
    settings.TEMPORAL_ADDRESS = f"127.0.0.1:{read_dev_server_port(settings.DATA_DIR)}"
    return wait_for_result(
        wait_for_result(connect_to_temporal(), 60).count_workflows("ExecutionStatus = 'Running'"), 60
    ).count


def walk_dashboard_pages():
    """Crawl links and images from "/" as an admin, and return the names of the views that were reached."""
    client = Client(headers={"host": "localhost"})
    client.force_login(User.objects.filter(access="admin").earliest("id"))
    pending_urls, seen, visits = ["/"], {"/"}, Counter()
    while pending_urls:
        address = pending_urls.pop(0)
        view = resolve(urlsplit(address).path).url_name
        visits[view] += 1
        if visits[view] > MAX_PAGES_PER_ROUTE:
            continue
        response = client.get(address, follow=True)
        assert response.status_code == 200, (address, response.status_code)
        if "html" in response.get("Content-Type", "") and not response.streaming:
            for tag in BeautifulSoup(response.content, "html.parser").select("a[href], img[src]"):
                link = urljoin(address, tag.get("href") or tag["src"]).partition("#")[0]
                if link.startswith("/") and not link.startswith(("/static/", "/api/")) and link not in seen:
                    seen.add(link)
                    pending_urls.append(link)
    return sorted(filter(None, visits))
