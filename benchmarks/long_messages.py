"""The time from "I smell gas" to its page at a fake Twilio, under `serve`, while 10 MB emails are being screened."""

import tempfile
import time
from pathlib import Path
from typing import Any

from tests.fakes.polling import wait_until
from tests.fakes.real_server import Server
from tests.fakes.twilio import FakeTwilio

RESIDENT_PHONE = "+15125550110"
STORE_EMAILS_SCRIPT = """
from conversations.inbound.inbox import InboundPackage, store_inbound_message
line = Property.objects.get(slug="juniper")
body = "".join(f"On day {{day}} we went over the lease and the plan for the garden. " for day in range(155_000))
for index in range({count}):
    sender = f"writer{{index}}@example.com"
    store_inbound_message(InboundPackage("email", "ses", sender, sender, line.email, line.pk, body))
"""


def measure_page_seconds(email_count: int) -> float:
    with tempfile.TemporaryDirectory() as directory, FakeTwilio() as twilio:
        server = Server(Path(directory), **twilio.environment, DATABASE_URL="", REDIS_URL="").load()
        server.environment["PUBLIC_URL"] = server.url  # Twilio signatures cover the URL.
        try:
            server.start()
            server.run_python(STORE_EMAILS_SCRIPT.format(count=email_count))
            time.sleep(2)  # One sweep interval, in which the server finds the emails.
            started = time.perf_counter()
            server.send_sms(RESIDENT_PHONE, "I smell gas")
            wait_until(lambda: any(sent["To"] != RESIDENT_PHONE for sent in twilio.sent), timeout=120)
            return time.perf_counter() - started
        finally:
            server.kill()


def run_benchmark(quick: bool) -> dict[str, Any]:
    return {
        "rows": [
            (f"Gas page behind {count} emails of 10 MB", f"{measure_page_seconds(count):.2f} s", "under 2 s")
            for count in ((5,) if quick else (0, 1, 5))
        ]
    }
