from base64 import b64encode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conversations.channels.base import split_text
from conversations.inbound.photos import fetch_photo
from conversations.models import Conversation, Outbound, Photo
from conversations.outbound.outbox import enqueue_message
from tests.channels.drivers import PHONE, build_image_bytes, deliver_due_outbound, run_pending_jobs
from tests.fakes.twilio import ACCOUNT_SID, AUTH_TOKEN, WEBHOOK_PATH, FakeTwilio


def test_an_unsigned_text_is_refused(sms, client):
    assert client.post(WEBHOOK_PATH, sms.build_payload("hello")).status_code == 403


def test_webhook_returns_empty_twiml_within_query_limit(sms, django_assert_max_num_queries):
    sms.post(sms.build_payload("hello"))
    with django_assert_max_num_queries(5):  # Two of the queries are for the test's savepoint.
        response = sms.post(sms.build_payload("hello again"))
    assert response["Content-Type"] == "text/xml"
    assert response.content.endswith(b"<Response></Response>")


def test_every_photo_is_fetched_and_credentials_are_sent_only_to_twilio(sms, twilio):
    with FakeTwilio() as storage:
        links = {
            "MediaUrl0": twilio.add_media(build_image_bytes()),
            "MediaUrl1": twilio.add_media(redirect_to=storage.add_media(build_image_bytes())),
        }
        sms.post(sms.build_payload("", **links))
        for photo in Photo.objects.all():
            fetch_photo(photo.pk)
    assert [photo.status for photo in Photo.objects.all()] == ["stored", "stored"]
    credentials = "Basic " + b64encode(f"{ACCOUNT_SID}:{AUTH_TOKEN}".encode()).decode()
    assert [request.headers["Authorization"] for request in twilio.requests] == [credentials] * 2
    assert [request.headers["Authorization"] for request in storage.requests] == [None]


def test_media_url_on_another_host_is_not_fetched_and_text_is_processed(sms):
    with FakeTwilio() as elsewhere:
        sms.send_message("The bedroom window is cracked", MediaUrl0=elsewhere.add_media(build_image_bytes()))
    assert elsewhere.requests == []
    assert Photo.objects.get().status == "failed"
    assert "WO-" in sms.list_delivered_texts()[0]


def test_failed_download_is_retried(sms, twilio, clock):
    twilio.fail(503)
    sms.send_message("", MediaUrl0=twilio.add_media(build_image_bytes()))
    assert Photo.objects.get().status == "pending"
    clock.shift(5)
    run_pending_jobs()
    assert Photo.objects.get().status == "stored"


def test_audio_recording_gets_a_reply(sms, twilio):
    sms.send_message("", MediaUrl0=twilio.add_media(b"sound"), MediaContentType0="audio/amr")
    assert "can't open" in sms.list_delivered_texts()[0]


@pytest.fixture
def send_to_resident(twilio, portfolio, settings):
    settings.PUBLIC_URL = "https://propflow.example.com"
    conversation = Conversation.objects.create(property=portfolio["juniper"], channel="sms", address=PHONE)

    def send_reply(body):
        row = enqueue_message(conversation, body, kind=Outbound.Kind.REPLY)
        deliver_due_outbound()
        return row

    return send_reply


@pytest.fixture
def report(sms, twilio, settings):
    def post(status, request=-1, **fields):
        path = twilio.sent[request]["StatusCallback"].removeprefix(settings.PUBLIC_URL)
        assert sms.post({"MessageStatus": status, **fields}, path=path).status_code == 200
        return Outbound.objects.get()

    return post


def test_punctuation_stays_in_gsm_7(send_to_resident, sms):
    send_to_resident("It’s “done” — mañana está listo…")
    assert sms.list_delivered_texts() == ['It\'s "done" - mañana esta listo...']


def test_long_reply_is_split_and_retry_repeats_no_segment(send_to_resident, sms, twilio, clock):
    body = " ".join(f"This is sentence {number}." for number in range(170))
    twilio.succeed()
    twilio.fail(503)
    send_to_resident(body)
    clock.shift(5)
    deliver_due_outbound()
    assert len(sms.list_delivered_texts()) == 3
    assert " ".join(sms.list_delivered_texts()) == body


@settings(max_examples=100)
@given(st.text("ab .\n🚰é"), st.integers(2, 30))
def test_splitting_loses_no_character_and_keeps_the_limit(text, limit):
    parts = split_text(text, limit)
    assert "".join("".join(parts).split()) == "".join(text.split())
    assert all(0 < len(part.encode("utf-16-le")) <= 2 * limit for part in parts)


def test_delivery_reports_never_regress_status(send_to_resident, report):
    send_to_resident("Hello")
    statuses = [report(status).status for status in ("queued", "delivered", "sent", "undelivered")]
    assert statuses == ["sent", "delivered", "delivered", "delivered"]


def test_carrier_rejection_is_recorded_with_its_cause(send_to_resident, report):
    send_to_resident("Hello")
    report("undelivered", ErrorCode="30006")
    row = report("sent")
    assert (row.status, row.error) == ("failed", "that is a landline (30006)")


def test_unreachable_phone_is_retried_and_stale_report_is_ignored(send_to_resident, report, sms, clock):
    send_to_resident("Hello")
    assert report("undelivered", ErrorCode="30003").status == "queued"
    clock.shift(5)
    deliver_due_outbound()
    assert report("undelivered", request=0, ErrorCode="30003").status == "sent"
    assert sms.list_delivered_texts() == ["Hello", "Hello"]


def test_twilio_opt_out_is_recorded(send_to_resident, twilio):
    twilio.fail(400, code=21610)
    send_to_resident("Hello")
    assert Conversation.objects.get().opted_out_at
