"""The real server, with real Celery workers, between a fake Twilio and a fake Claude."""

import json
import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.fakes.claude import FakeClaude, build_classification_response, build_hanging_response
from tests.fakes.polling import wait_until
from tests.fakes.real_server import Server
from tests.fakes.temporal import read_dev_server_port
from tests.fakes.twilio import FakeTwilio, RateLimitedTwilio

GRACE, THEO, TASHA, BILL = "+15125550101", "+15125550102", "+15125550110", "+15125550113"
REPAIR_REQUEST = "My kitchen faucet is leaking"
DEPLOYMENT_MODES = ["serve", "separate processes"] if os.environ.get("TEST_REDIS_URL") else ["serve"]


@pytest.fixture
def twilio():
    with FakeTwilio() as fake:
        yield fake


def start_deployment(server, mode):
    if mode == "serve":
        return server.start()
    server.environment |= {"PUBLIC_URL": server.url, "SECRET_KEY": "shared by every process"}
    for command in ("worker", "worker --reserved", "sweep"):
        server.spawn(*command.split())
    return server.start("web")


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_for_temporal_port(server):
    wait_until(lambda: server.get("/readyz").json()["temporal"])
    return read_dev_server_port(server.directory)


@pytest.mark.parametrize("mode", DEPLOYMENT_MODES)
def test_redelivered_sms_gets_exactly_one_reply(make_server, twilio, mode):
    server = start_deployment(make_server(**twilio.environment, ACCESS_LOG="true"), mode)
    with ThreadPoolExecutor(4) as pool:
        responses = list(pool.map(lambda _: server.send_sms(TASHA, REPAIR_REQUEST, MessageSid="SM1"), range(4)))
    assert [answer.status_code for answer in responses] == [200] * 4
    # A conversation is answered in order, so a repeat would have gone out before this answer.
    server.send_sms(TASHA, "How much is the late fee?")
    wait_until(lambda: any("$75" in body for body in twilio.get_texts_to(TASHA)))
    wait_until(lambda: server.get("/readyz").json()["sweep"])
    assert not server.get("/readyz").json()["temporal"]

    for process in server.processes:
        process.terminate()
    assert {process.wait(60) for process in server.processes} == {0}
    report, _ = twilio.get_texts_to(TASHA)
    assert "WO-1001" in report
    lines = [json.loads(line) for line in server.log.splitlines() if line.startswith("{")]
    assert "api/webhooks/twilio" in [line.get("route") for line in lines]
    assert [line for line in lines if line["level"] == "error"] == []
    for private in ("faucet", "5550110", twilio.environment["TWILIO_AUTH_TOKEN"]):
        assert private not in server.log


@pytest.mark.parametrize("mode", DEPLOYMENT_MODES)
def test_emergency_is_paged_while_all_ordinary_workers_are_blocked(make_server, twilio, mode):
    with FakeClaude() as claude:
        keys = {"ANTHROPIC_API_KEY": "test", "ANTHROPIC_BASE_URL": claude.url, "CLAUDE_TIMEOUT": "600"}
        server = start_deployment(make_server(**twilio.environment, **keys, DISPATCH_THREADS="2"), mode)
        claude.script(
            *[build_classification_response("question", answer="It is $450.", cited=["security_deposit"])] * 5
        )
        claude.always(build_hanging_response())
        twilio.stall(times=4)
        for index in range(5):
            server.send_sms(f"+1512555015{index}", "What is the security deposit?")
        wait_until(lambda: len(twilio.requests) == 4 and len(claude.requests) == 5)
        for index in range(3):
            server.send_sms(f"+1512555016{index}", "What is the security deposit?")
        wait_until(lambda: len(claude.requests) == 7)

        server.send_sms(TASHA, "I smell gas in my kitchen")
        wait_until(lambda: twilio.get_texts_to(THEO) and twilio.get_texts_to(TASHA))
        # The fifth reply and the third question are still waiting for a thread.
        assert ({form["To"] for form in twilio.sent}, len(claude.requests)) == ({THEO, TASHA}, 7)


@pytest.mark.parametrize("mode", DEPLOYMENT_MODES)
def test_a_page_overtakes_throttled_replies_and_none_is_lost(make_server, mode):
    senders = [f"+151255502{index:02}" for index in range(20)]
    with RateLimitedTwilio(interval_seconds=0.2) as twilio:
        server = start_deployment(make_server(**twilio.environment), mode)
        twilio.errors_by_recipient = dict.fromkeys(senders, 429)
        for sender in senders:
            server.send_sms(sender, "How much is the late fee?")
        wait_until(lambda: len(twilio.requests) >= 3)
        server.send_sms(TASHA, "I smell gas in my kitchen")
        wait_until(lambda: twilio.get_texts_to(THEO) and twilio.get_texts_to(TASHA))
        twilio.errors_by_recipient = {}
        wait_until(lambda: len(twilio.sent) >= len(senders) + 2, timeout=300)
        assert sorted(form["To"] for form in twilio.sent) == sorted([THEO, TASHA, *senders])


def test_killed_server_resumes_work_and_leaves_no_orphaned_temporal_process(make_server, twilio, temporal_cli):
    server = make_server(**twilio.environment, TEMPORAL_CLI=temporal_cli, DATABASE_URL="", REDIS_URL="").start()
    first_temporal = wait_for_temporal_port(server)
    twilio.stall()
    server.send_sms(TASHA, "How much is the late fee?")
    wait_until(lambda: twilio.requests)
    server.kill()
    wait_until(lambda: not is_listening(first_temporal))

    # Make the lease never expire, so that only the restart can release it.
    assert (
        server.run_python(
            "print(Outbound.objects.filter(status='sending').update(lease_expires_at='9000-01-01T00:00Z'))"
        )
        == "1"
    )
    server.start()
    assert "$75" in wait_until(lambda: twilio.get_texts_to(TASHA))[0]
    server.send_sms(BILL, REPAIR_REQUEST)
    assert "is yours" in wait_until(lambda: twilio.get_texts_to(GRACE))[0]  # Maestro's notice to the assignee.
    second_temporal = wait_for_temporal_port(server)

    server.process.kill()  # Only gunicorn's master, as a supervisor might.
    server.process.wait()
    server.process = server.spawn("serve", "--port", str(server.port))
    wait_until(lambda: server.log.count("Maestro is running") == 3)
    assert not is_listening(second_temporal)
    third_temporal = wait_for_temporal_port(server)

    os.killpg(server.process.pid, signal.SIGINT)  # Ctrl+C
    assert server.process.wait(60) == 0
    assert not is_listening(third_temporal) and not is_listening(server.port)
    assert "Traceback" not in server.log


def test_second_server_on_same_directory_or_port_reports_conflict(make_server, tmp_path):
    server = make_server().start()
    same_directory = server.run("serve", "--port", "0")
    same_port = Server(tmp_path).run("serve", "--port", str(server.port))
    assert (same_directory.returncode, same_port.returncode) == (1, 1)
    assert f"already running on {server.directory}" in same_directory.stderr
    assert f"Port {server.port} is in use" in same_port.stderr
    assert server.get("/healthz").ok
