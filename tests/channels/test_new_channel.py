"""Adds a new channel by following docs/extending.md."""

import sys
from types import SimpleNamespace

import pytest
from django.db import models
from django.urls import path
from ninja import NinjaAPI, Router

from conversations.channels import registry
from conversations.channels.base import AttachmentError, OutboundAdapter, Payload
from conversations.inbound.inbox import InboundPackage, store_inbound_message
from conversations.models import Source
from dispatch.work.models import Emergency, WorkOrder
from knowledge.portfolio.models import Address, Property
from propflow.api import root, webhooks  # noqa: F401  (builds the real routes before the registry is patched)
from propflow.api.webhooks.responses import Outcome, build_webhook_outcome
from propflow.doctor.channels import build_channel_checks
from propflow.doctor.check_result import CheckState
from tests.channels.drivers import PHONE, run_pending_jobs


class ToyChannel(models.TextChoices):
    TOY = "toy"


class ToyAdapter(OutboundAdapter):
    channel = ToyChannel.TOY
    title = "Toy"
    required_settings = ("TOY_SECRET",)
    webhook_path = "toy"

    def __init__(self):
        self.sent_texts = []

    def matches_address(self, address):
        return address.startswith("toy:")

    def get_property_address(self, property):
        return property.slug

    def build_test_address(self, phone):
        return f"toy:{phone[2:]}"

    def send(self, segment):
        self.sent_texts.append((segment.conversation.address, segment.text))
        return str(len(self.sent_texts))

    def download(self, message, reference):
        raise AttachmentError("the channel has no attachments")


class ToyEvent(Payload):
    id: str
    user: str
    text: str


def receive_toy_event(request, slug: str):
    event = ToyEvent.parse(request.body)
    property_id = Property.objects.get(slug=slug).pk
    package = InboundPackage(ToyChannel.TOY, Source.API, event.id, f"toy:{event.user}", slug, property_id, event.text)
    return build_webhook_outcome(store_inbound_message(package))


@pytest.fixture
def toy_adapter(portfolio, clock, settings, monkeypatch):
    settings.TOY_SECRET = "secret"
    monkeypatch.setitem(registry.ADAPTERS, ToyChannel.TOY, ToyAdapter())
    return registry.get_adapter("toy")


@pytest.fixture
def post_event(toy_adapter, client, settings, monkeypatch):
    router = Router()
    router.post("/toy/{slug}", response=Outcome)(receive_toy_event)
    monkeypatch.setitem(sys.modules, "propflow.api.webhooks.toy", SimpleNamespace(router=router))
    api = NinjaAPI(urls_namespace="toy")
    webhooks.register_routes(api)
    settings.ROOT_URLCONF = type("UrlConfiguration", (), {"urlpatterns": [path("api/", api.urls)]})

    def post_event(text):
        event = {"id": "1", "user": "7", "text": text}
        assert client.post("/api/webhooks/toy/juniper", event, "application/json").json()["stored"]
        run_pending_jobs()

    return post_event


def test_a_residents_report_opens_an_order_and_is_answered_on_the_new_channel(toy_adapter, post_event, monkeypatch):
    monkeypatch.setattr("knowledge.portfolio.models.normalize_address", str)  # Accept the new address form.
    Address.objects.create(person=Address.objects.get(value=PHONE).person, value="toy:7")
    post_event("The bathroom fan has stopped working.")
    [(address, text)] = toy_adapter.sent_texts
    assert address == "toy:7" and str(WorkOrder.objects.get().number) in text


def test_an_emergency_on_the_new_channel_is_raised(toy_adapter, post_event):
    post_event("I smell gas in my kitchen.")
    assert Emergency.objects.exists() and "911" in toy_adapter.sent_texts[0][1]


@pytest.mark.parametrize(("secret", "expected"), [("secret", CheckState.OK), ("", CheckState.OFF)])
def test_the_doctor_checks_the_new_channel(toy_adapter, settings, secret, expected):
    settings.TOY_SECRET, settings.PUBLIC_URL = secret, "https://example.com"
    title, check = build_channel_checks()["toy"]
    result = check([])
    assert (title, result.state) == ("Toy", expected)
    assert result.addresses == {"Webhook": "https://example.com/api/webhooks/toy"}


def test_the_lab_offers_the_new_channel(toy_adapter, client, django_user_model):
    client.force_login(django_user_model.objects.create_user("toy-admin", access="admin"))
    response = client.get("/lab/?channel=toy")
    assert ("toy", "Toy") in response.context["channels"]
    assert response.context["sender"].address.startswith("toy:")
