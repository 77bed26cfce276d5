import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import boto3
import pytest
from django.core.management import CommandError, call_command
from django.db import OperationalError, connection
from moto import mock_aws

from conversations.channels.email.adapter import get_aws_client
from dispatch.models import DispatchDecision
from knowledge.portfolio.models import Address, OnCall, Property, Role
from knowledge.portfolio.staff_queries import get_on_call_staff
from propflow import doctor
from propflow.runtime.heartbeats import Component, record_heartbeat

PUBLIC_URL = "https://propflow.example.com"


class StubResponseHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, payload = self.server.response
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(payload).encode())

    do_POST = do_GET

    def log_message(self, *args):
        pass


@pytest.fixture
def provider(settings, juniper):
    """A fake Twilio, Telegram and Anthropic server that returns `response` for every request."""
    with ThreadingHTTPServer(("127.0.0.1", 0), StubResponseHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        settings.TWILIO_BASE_URL = settings.TELEGRAM_BASE_URL = settings.ANTHROPIC_BASE_URL = url
        settings.PUBLIC_URL = PUBLIC_URL
        yield server
        server.shutdown()


def run_doctor_check(name):
    result = doctor.run_check(doctor.CHECKS[name][1], list(Property.objects.filter(slug="juniper")))
    return result.state, " ".join([result.summary, *result.fixes, *result.addresses.values()])


def test_healthy_install_passes_without_network_access(juniper, settings, monkeypatch, capsys):
    settings.REDIS_URL, settings.PUBLIC_URL = "", PUBLIC_URL
    contacted = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *args, **kwargs: contacted.append(args) or [])
    for component in Component:
        record_heartbeat(component)
    call_command("doctor")
    assert f"{PUBLIC_URL}/api/webhooks/twilio#rc=3" in capsys.readouterr().out
    assert contacted == []


def test_missing_heartbeats_and_on_call_fail_command(juniper, capsys):
    Address.objects.all().delete()
    with pytest.raises(CommandError, match="Workers and sweep, On call"):
        call_command("doctor")
    assert "Sweep: It has never run. Start `propflow" in capsys.readouterr().out


def test_paging_check_counts_only_staff_who_would_be_paged(juniper):
    OnCall.objects.all().delete()
    assert run_doctor_check("on-call")[0] == "ok"
    Address.objects.filter(person__in=get_on_call_staff(juniper)).delete()
    assert run_doctor_check("on-call")[0] == "broken"
    Role.objects.filter(kind="pm").delete()
    assert get_on_call_staff(juniper)[0].addresses.exists() and run_doctor_check("on-call")[0] == "ok"


def test_unavailable_database_is_not_reported_as_empty(db, capsys):
    def raise_database_error(*args):
        raise OperationalError

    with connection.execute_wrapper(raise_database_error), pytest.raises(CommandError, match="Database.*On call"):
        call_command("doctor")
    assert "no property yet" not in capsys.readouterr().out


def test_unwritable_storage_is_reported(db, settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path / "a-file"
    settings.MEDIA_ROOT.touch()
    assert run_doctor_check("media")[0] == "broken"


@pytest.mark.parametrize(
    ("number", "url", "state"),
    [
        ("+15125550100", f"{PUBLIC_URL}/api/webhooks/twilio", "ok"),
        ("+15125550100", "https://old.example.com/", "warning"),
        ("+15125550199", "", "broken"),
    ],
)
def test_twilio_check_validates_number_and_webhook_url(provider, settings, number, url, state):
    settings.TWILIO_ACCOUNT_SID, settings.TWILIO_AUTH_TOKEN = "AC1", "token"
    numbers = [{"sid": "PN1", "phone_number": number, "sms_url": url}]
    provider.response = 200, {"incoming_phone_numbers": numbers, "next_page_uri": None, "uri": "/"}
    assert run_doctor_check("sms")[0] == state
    provider.response = 401, {"code": 20003}
    assert "Twilio refused" in run_doctor_check("sms")[1]


def test_telegram_check_validates_webhook_and_hides_token(provider, settings):
    settings.TELEGRAM_BOT_TOKENS = {"TELEGRAM_BOT_TOKEN_JUNIPER": "1:hush"}
    assert run_doctor_check("telegram")[0] == "broken"
    settings.TELEGRAM_WEBHOOK_SECRET = "hush"
    address = f"{PUBLIC_URL}/api/webhooks/telegram/juniper"
    for status, url, expected in [(200, address, "ok"), (200, "", "broken"), (401, "", "broken")]:
        provider.response = status, {"result": {"url": url}}
        state, text = run_doctor_check("telegram")
        assert (state, address in text, "hush" in text) == (expected, True, False)


def test_ses_check_requires_verified_identity(juniper, settings):
    settings.SES_REGION, settings.SES_TOPIC_ARNS, settings.SES_WEBHOOK_SECRET = "us-east-1", ["arn"], "sns:hush"
    settings.PUBLIC_URL = PUBLIC_URL
    get_aws_client.cache_clear()
    with mock_aws():
        assert "verify juniper@example.com" in run_doctor_check("email")[1]
        ses = boto3.client("ses", region_name="us-east-1")
        ses.verify_email_identity(EmailAddress="juniper@example.com")
        assert run_doctor_check("email")[0] == "ok"
        Property.objects.filter(slug="juniper").update(email="office.juniper@example.com")
        assert "verify office.juniper@example.com" in run_doctor_check("email")[1]
        Property.objects.filter(slug="juniper").update(email="juniper@homes.example.com")
        ses.verify_domain_identity(Domain="example.com")
        state, text = run_doctor_check("email")
    get_aws_client.cache_clear()
    assert (state, "hush" in text) == ("ok", False)


def test_claude_check_reports_rejected_key_and_fallbacks(provider, settings):
    settings.ANTHROPIC_API_KEY = "key"
    provider.response = 401, {"type": "error", "error": {"type": "authentication_error", "message": "No"}}
    assert run_doctor_check("claude") == ("broken", "Anthropic refused the key. Check ANTHROPIC_API_KEY.")
    provider.response = (
        200,
        {"content": [], "stop_reason": "end_turn", "usage": {"input_tokens": 1, "output_tokens": 1}},
    )
    assert run_doctor_check("claude")[0] == "ok"
    DispatchDecision.objects.create(conversation_id=1, property_id=1, confidence=1, latency_ms=1, fell_back="timeout")
    assert "timeout (1)" in run_doctor_check("claude")[1]


def test_status_page_is_limited_to_accessible_properties(sign_in, other_property):
    url = "/status/?check=on-call"
    assert "Elsewhere Flats" in sign_in("admin").get(url).text
    assert "Working" in sign_in("engineer").get(url).text
    assert sign_in("pm").get(url).status_code == 403
