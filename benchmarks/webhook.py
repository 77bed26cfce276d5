"""Throughput of signed Twilio webhooks on `propflow web`, relative to the baseline endpoint. No worker runs."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count, cycle
from statistics import median
from typing import Any
from urllib.parse import urlencode

from django.conf import settings

from benchmarks.rounds import compute_median_ratio, iter_rounds
from conversations.jobs import Job
from conversations.models import Message
from knowledge.portfolio.loading import load_portfolio
from knowledge.portfolio.models import Property
from propflow.celery import get_queue_length
from propflow.evals.scenarios import PORTFOLIO
from propflow.runtime.ports import find_free_port
from tests.fakes.polling import wait_until
from tests.fakes.twilio import AUTH_TOKEN, WEBHOOK_PATH, build_signature_headers, build_sms_form

PROCESS_COUNT = "2"
CONNECTION_COUNT = 16
BATCH_SIZE = 320
# The rest of what Twilio posts. Each field is parsed and signed.
TWILIO_FIELDS = {
    **{f"{side}{name}": "US" for side in ("From", "To") for name in ("Country", "State", "City", "Zip")},
    **{"NumMedia": "0", "NumSegments": "1", "SmsStatus": "received", "ApiVersion": "2010-04-01"},
}


def run_benchmark(quick: bool) -> dict[str, Any]:
    load_portfolio(PORTFOLIO)
    recipient = Property.objects.get(slug="juniper").sms
    known, product_port, baseline_port = (
        [f"+1512200{number:04}" for number in range(BATCH_SIZE)],
        find_free_port(),
        find_free_port(),
    )
    sides = {
        "baseline": (baseline_port, cycle(known)),
        "returning": (product_port, cycle(known)),
        "new": (product_port, (f"+1512{number}" for number in count(3_000_000))),
    }
    rates: dict[str, list[float]] = {side: [] for side in sides}
    with (
        _run_server(product_port, "manage.py", "web", "--port", str(product_port), "--processes", PROCESS_COUNT),
        _run_server(baseline_port, "-m", "benchmarks.baseline_endpoint", str(baseline_port), PROCESS_COUNT),
    ):
        for _ in iter_rounds(40, quick=quick):
            for side, (port, senders) in sides.items():
                rates[side].append(
                    _measure_request_rate(port, [_build_request(next(senders), recipient) for _ in range(BATCH_SIZE)])
                )
    sent = 2 * len(rates["baseline"]) * BATCH_SIZE
    assert Message.objects.count() == get_queue_length(Job.SCREEN) == sent, (
        "The stored message count or the screen queue length differs from the request count."
    )
    rates = {side: each[1:] for side, each in rates.items()}  # The first round opens connections and threads.
    ratios = {side: compute_median_ratio(rates[side], rates["baseline"]) for side in sides}
    rows = [("Webhooks a second: bare endpoint", f"{median(rates['baseline']):,.0f}", "")]
    for side in ("returning", "new"):
        rows.append((f"  {side} senders", f"{median(rates[side]):,.0f}, {ratios[side]:.2f} of it", "at least 0.7"))
    return {"webhook_vs_floor": min(ratios["returning"], ratios["new"]), "rows": rows}


@contextmanager
def _run_server(port: int, *arguments: str) -> Iterator[None]:
    def is_listening() -> bool:
        assert process.poll() is None, "The server did not start."
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([sys.executable, *arguments], env=os.environ | {"TWILIO_AUTH_TOKEN": AUTH_TOKEN}) as process:
        try:
            wait_until(is_listening)
            yield
        finally:
            process.terminate()


def _build_request(sender: str, recipient: str | None) -> bytes:
    form = build_sms_form(sender, recipient, "The kitchen sink is draining slowly again", **TWILIO_FIELDS)
    body = urlencode(form)
    headers = {
        "Host": "127.0.0.1",
        "Content-Type": "application/x-www-form-urlencoded",
        "Content-Length": len(body),
        **build_signature_headers(settings.PUBLIC_URL + WEBHOOK_PATH, form),
    }
    lines = [f"POST {WEBHOOK_PATH} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items()), "", body]
    return "\r\n".join(lines).encode()


def _measure_request_rate(port: int, requests: list[bytes]) -> float:
    """Send prebuilt requests on raw sockets. An HTTP client's CPU cost would bias the ratio towards 1."""
    pending = iter(requests)

    def post_all(_: int) -> None:
        with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
            for request in pending:
                connection.sendall(request)
                response = b""
                while not response.endswith(b"</Response>"):
                    received = connection.recv(4096)
                    response += received
                    assert received and response.startswith(b"HTTP/1.1 200"), response

    started = time.perf_counter()
    with ThreadPoolExecutor(CONNECTION_COUNT) as threads:
        list(threads.map(post_all, range(CONNECTION_COUNT)))
    return len(requests) / (time.perf_counter() - started)
