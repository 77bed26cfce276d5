from datetime import timedelta
from io import BytesIO

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from PIL import Image

from conversations.models import Channel, Message, Photo, Verification
from dispatch.models import DispatchDecision
from dispatch.pipeline.process import process_message_synchronously
from dispatch.work.models import WorkOrder
from dispatch.work.turnovers import start_turnover
from knowledge.portfolio.models import Address, Person
from propflow.runtime.heartbeats import Component, record_heartbeat
from tests.dashboard.helpers import HTMX_HEADERS, count_queries, get_toast_texts


@pytest.fixture
def pm(clock, sign_in):
    return sign_in()


def build_sender_query(key, channel="sms"):
    return f"?person={Person.objects.get(key=key).pk}&channel={channel}"


def send_lab_message(client, query, body, **fields):
    """Post a Lab message, process it synchronously and return its first decision."""
    assert client.post(f"/lab/say/{query}", {"body": body, **fields}, headers=HTMX_HEADERS).status_code == 200
    message = Message.objects.latest("id")
    process_message_synchronously(message)
    return DispatchDecision.objects.filter(trace_id=message.trace_id).earliest("id")


def build_image_upload():
    file = BytesIO()
    Image.new("RGB", (8, 8)).save(file, "PNG")
    return SimpleUploadedFile("sink.png", file.getvalue())


@pytest.mark.parametrize("channel", Channel.values)
def test_resident_message_is_test_data_on_every_channel(pm, channel):
    query = build_sender_query("bill", channel)
    decision = send_lab_message(
        pm, query, "The kitchen faucet keeps dripping", hint="maintenance", photos=[build_image_upload()]
    )
    assert (decision.source, decision.channel, decision.tier, decision.test) == ("lab", channel, "resident", True)
    assert (WorkOrder.objects.get().test, Photo.objects.get().status) == (True, "stored")
    assert Message.objects.get().hint == "maintenance"
    text = pm.get(f"/lab/thread/{query}").text
    assert f"/decisions/{decision.trace_id}/" in text and "/work-orders/1001/" in text


def test_claim_links_to_verification_and_reset_creates_new_sender(pm):
    send_lab_message(pm, "", pm.get("/lab/").context["examples"][-1])
    claim = Verification.objects.get(test=True, status="pending")
    assert f"/verifications/{claim.pk}/" in pm.get("/lab/").text
    context = pm.post("/lab/afresh/", follow=True).context
    assert (context["lines"], context["tier"]) == ([], "prospect")


def test_reset_cancels_test_orders_and_keeps_real_orders(pm, juniper):
    real_order = WorkOrder.objects.create(
        number=5, property=juniper, unit=juniper.units.get(number="118"), summary="Door"
    )
    query = build_sender_query("bill")
    send_lab_message(pm, query, "The kitchen faucet keeps dripping")
    assert pm.post(f"/lab/afresh/{query}", follow=True).context["tier"] == "resident"
    assert send_lab_message(pm, query, "The kitchen faucet keeps dripping").reason == "new_problem"
    assert WorkOrder.objects.get(pk=real_order.pk).status == "open"


def test_person_outside_scope_cannot_be_impersonated_or_read(pm, sign_in, other_property):
    Address.objects.create(person=Person.objects.get(key="wen"), value="+15125550101")  # Grace's phone.
    send_lab_message(sign_in("admin"), build_sender_query("grace"), "What do I have open?")
    for key in ("grace", "ivy", "wen"):
        query = build_sender_query(key)
        assert {pm.get(f"/lab/{path}{query}").status_code for path in ("", "thread/")} == {404}
        assert pm.post(f"/lab/say/{query}", {"body": "hello"}).status_code == 404
        assert pm.get("/lab/people/", {"q": Person.objects.get(key=key).name}).context["people"] == []
    assert "Natasha Greer" in pm.get("/lab/people/", {"q": "207"}).text
    assert pm.get(f"/lab/?property={other_property.pk}").status_code == 404
    assert {sign_in(role).get("/lab/").status_code for role in ("staff", "engineer")} == {403}


def test_fictional_number_is_replaced_once_assigned_to_person(pm):
    first = pm.get("/lab/").context["sender"].address
    Address.objects.create(person=Person.objects.get(key="grace"), value=first)
    assert send_lab_message(pm, "", "What do I have open?").person_id is None


def test_warning_is_shown_when_workers_are_down_or_late(pm, clock):
    assert "No worker is running" in pm.post("/lab/say/", {"body": "hello"}, headers=HTMX_HEADERS).text
    for component in Component:
        record_heartbeat(component)
    pending_response = pm.get("/lab/thread/")
    assert "Dispatching" in pending_response.text and "No worker" not in pending_response.text
    poll = f"/lab/thread/?seen={pending_response.context['content_hash']}"
    assert pm.get(poll).status_code == 204
    clock.shift(timedelta(seconds=20))
    assert "No worker has answered yet" in pm.get(poll).text


def test_invalid_input_shows_error(pm):
    for data, expected_error in [
        ({}, "Type a message"),
        ({"photos": [build_image_upload() for _ in range(6)]}, "at most 5"),
    ]:
        assert expected_error in get_toast_texts(pm.post("/lab/say/", data, headers=HTMX_HEADERS))[0]
    assert not Message.objects.exists()
    response = pm.post("/lab/say/", {"photos": SimpleUploadedFile("notes.png", b"words")}, headers=HTMX_HEADERS)
    assert "it is not a picture that can be read" in response.text


@pytest.mark.parametrize(
    "key, reasons",
    [
        (None, ["on_file", "on_file", "tour_offered", "claim_pending"]),
        ("bill", ["new_problem", "bound_context", "on_file", "emergency_phrase"]),
        ("theo", ["plate_listed", "named_unit", "new_problem", "on_file"]),
    ],
)
def test_examples_produce_expected_reasons(pm, juniper, key, reasons):
    start_turnover(juniper.units.get(number="B14"))
    query = build_sender_query(key) if key else ""
    assert [
        send_lab_message(pm, query, example).reason for example in pm.get(f"/lab/{query}").context["examples"]
    ] == reasons


def test_query_count_is_constant(pm):
    query = build_sender_query("andres")
    for body in ("The kitchen faucet keeps dripping", "What is the late fee?"):
        send_lab_message(pm, query, body)
        assert (count_queries(pm, f"/lab/{query}"), count_queries(pm, f"/lab/thread/{query}")) == (27, 20)
