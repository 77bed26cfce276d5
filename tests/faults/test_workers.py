"""Real processes, with a message that kills them or a model that blocks them. Add -s to see how long paging took."""

import os
import threading
import time
from contextlib import ExitStack, suppress
from uuid import uuid4

import pytest
import requests

from tests.fakes.claude import FakeClaude, build_classification_response
from tests.fakes.polling import wait_until
from tests.fakes.twilio import FakeTwilio
from tests.faults.crash_settings import TRIGGER_WORDS
from tests.faults.stack import Supervisor

THEO, TASHA, BILL, FARID = "+15125550102", "+15125550110", "+15125550113", "+15125550114"
DEPLOYMENT_MODES = ["embedded", "production"] if os.environ.get("TEST_REDIS_URL") else ["embedded"]
THREAD_COUNT = 8
EMERGENCY_WITHOUT_RULE_MATCH = (
    "There is a man in my apartment and I do not know him"  # No phrase matches it, which the test checks.
)


@pytest.fixture
def twilio():
    with FakeTwilio() as fake:
        yield fake


@pytest.fixture(params=DEPLOYMENT_MODES)
def start_server(request, make_server, twilio):
    def is_ready(server):
        with suppress(requests.RequestException):
            components = server.get("/readyz").json()
            return all(components[name] for name in ("ready", "reserved", "workers", "engine"))

    def start_server(**environment):
        if request.param == "embedded":
            return make_server(**twilio.environment, **environment, DATABASE_URL="", REDIS_URL="").start()
        server = make_server(**twilio.environment, **environment, SECRET_KEY="shared by every process")
        server.environment["PUBLIC_URL"] = server.url
        cleanup.enter_context(Supervisor(server, [f"web --port {server.port}", "worker", "worker --reserved", "sweep"]))
        wait_until(lambda: is_ready(server), timeout=600)
        return server

    with ExitStack() as cleanup:
        yield start_server


def post_sms_until_acknowledged(server, sender, body):
    """Retry the webhook until it is acknowledged, because the embedded server may crash during the request."""
    sid = f"SM{uuid4().hex}"

    def is_acknowledged():
        with suppress(requests.RequestException):
            return server.send_sms(sender, body, MessageSid=sid).ok

    wait_until(is_acknowledged)


@pytest.mark.parametrize("stage", TRIGGER_WORDS)
def test_a_message_that_kills_its_worker_is_quarantined_without_affecting_others(start_server, twilio, stage):
    crash_word, delay_word = TRIGGER_WORDS[stage]
    server = start_server(DJANGO_SETTINGS_MODULE="tests.faults.crash_settings", SHORT_LEASES="true")
    post_sms_until_acknowledged(
        server, BILL, f"How much is the late fee? I spent my money on {delay_word}"
    )  # In flight during each crash.
    post_sms_until_acknowledged(server, TASHA, f"My sink is full of {crash_word}")
    post_sms_until_acknowledged(server, TASHA, "How much is the late fee?")

    for sender in (BILL, TASHA):
        wait_until(lambda sender=sender: any("$75" in body for body in twilio.get_texts_to(sender)), timeout=600)
    set_aside = (
        "print(*HandOffItem.objects.filter(message__status='set_aside').values_list('message__body', flat=True))"
    )
    assert server.run_python(set_aside) == f"My sink is full of {crash_word}"


def test_an_emergency_that_only_the_classifier_catches_is_paged_while_every_dispatch_thread_is_blocked(
    start_server, twilio
):
    released, answer = (
        threading.Event(),
        build_classification_response("question", answer="It is $450.", cited=["security_deposit"]),
    )
    with FakeClaude() as claude:
        claude.always(lambda body: released.wait() and answer(body))
        keys = {"ANTHROPIC_API_KEY": "fake", "ANTHROPIC_BASE_URL": claude.url, "CLAUDE_TIMEOUT": "600"}
        server = start_server(**keys, DISPATCH_THREADS=str(THREAD_COUNT))
        try:
            senders = [FARID, *(f"+151255502{index:02}" for index in range(2 * THREAD_COUNT))]
            for phone in senders:
                server.send_sms(phone, "What is the security deposit?")
            wait_until(lambda: len(claude.requests) == THREAD_COUNT)

            # The second sender's own conversation is among those blocked on Claude.
            for pages, sender in enumerate((TASHA, FARID), start=1):
                posted = time.monotonic()
                server.send_sms(sender, EMERGENCY_WITHOUT_RULE_MATCH)
                wait_until(lambda pages=pages: len(twilio.get_texts_to(THEO)) == pages)
                print(f"Paged in {time.monotonic() - posted:.2f} s.")
            assert len(claude.requests) == THREAD_COUNT and not any("$450" in form["Body"] for form in twilio.sent)
        finally:
            released.set()
        wait_until(lambda: sum("$450" in form["Body"] for form in twilio.sent) == len(senders))
    reasons = "print(*DispatchDecision.objects.filter(rung='safety').values_list('reason', flat=True))"
    assert server.run_python(reasons) == "emergency_classified emergency_classified"
