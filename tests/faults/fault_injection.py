"""The seeded fault test: `make faults`. It takes minutes, so its file name excludes it from the ordinary suite.

FAULT_MESSAGES and FAULT_SEED choose another run. The seed fixes the traffic and the faults, but not how they race.
"""

import json
import os
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from itertools import cycle
from random import Random

import psycopg
import requests
from psycopg.rows import dict_row

from propflow.runtime.ports import find_free_port
from tests.fakes.claude import FakeClaude
from tests.fakes.polling import wait_until
from tests.fakes.real_server import Server
from tests.fakes.services import Postgres, Redis
from tests.fakes.twilio import WEBHOOK_PATH, build_signature_headers
from tests.faults import traffic
from tests.faults.invariants import QUERIES, RunSnapshot, find_invariant_violations
from tests.faults.stack import FlakyClaudeResponder, FlakyTwilio, Supervisor, Temporal

MESSAGE_COUNT = int(os.environ.get("FAULT_MESSAGES", 5000))
SEED = int(os.environ.get("FAULT_SEED", 1))
POSTS_PER_SECOND = 35
TEXTS_PER_ROUND = 2500  # Each fault type is injected once per round.
TIMEOUT_SECONDS = 1200  # Detects a hang; no assertion depends on speed.
# Never contacted. A public URL makes each SMS include a callback URL, which identifies its outbox row.
PUBLIC_URL = "http://propflow.test"
PENDING_COUNTS_QUERY = """SELECT
    (SELECT count(*) FROM conversations_message WHERE status IN ('received', 'screened')) AS messages,
    (SELECT count(*) FROM conversations_outbound
        WHERE status IN ('queued', 'sending') AND (not_before <= now() OR attempts > 0)) AS outbox,
    (SELECT count(*) FROM work_workorderevent WHERE kind = 'opened' AND announced_at IS NULL) AS orders"""


class FaultInjectionRun:
    def __init__(self, directory, temporal_cli, cleanup):
        self.random = Random(SEED)
        self.posts = traffic.generate_deliveries(MESSAGE_COUNT, self.random)
        self.texts = list({text.sid: text for text in self.posts}.values())
        self.last_posted_index = 0
        self.postgres, self.redis, self.temporal, self.twilio, claude = map(
            cleanup.enter_context, (Postgres(), Redis(), Temporal(temporal_cli), FlakyTwilio(), FakeClaude())
        )
        self.claude = FlakyClaudeResponder()
        claude.always(self.claude)
        self.server = Server(
            directory,
            DJANGO_SETTINGS_MODULE="tests.faults.crash_settings",
            DATABASE_URL=self.postgres.url,
            REDIS_URL=self.redis.url,
            TEMPORAL_ADDRESS=self.temporal.address,
            PUBLIC_URL=PUBLIC_URL,
            SECRET_KEY="shared by every process",
            ANTHROPIC_API_KEY="fake",
            ANTHROPIC_BASE_URL=claude.url,
            **self.twilio.environment,
        )
        self.load_portfolio(directory / "portfolio.json")
        ports = [find_free_port(), find_free_port()]
        commands = [f"web --processes 1 --port {port}" for port in ports] + [
            "worker",
            "worker --reserved",
            "maestro",
        ] * 2
        self.supervisor = cleanup.enter_context(Supervisor(self.server, [*commands, "sweep"]))
        self.web_urls = [f"http://127.0.0.1:{port}" for port in ports]
        wait_until(self.is_ready, timeout=300)
        self.started = time.monotonic()

    def load_portfolio(self, path):
        path.write_text(json.dumps(traffic.build_portfolio(MESSAGE_COUNT)))
        self.server.run_python(f"""
from django.core.management import call_command
from dispatch.pipeline.engine_loading import warm_up
call_command("load_portfolio", {str(path)!r})
Property.objects.update(quiet_from="00:00", quiet_until="00:00", page_minutes=1)
warm_up()
""")

    def is_ready(self):
        with suppress(requests.RequestException):
            return all(all(requests.get(f"{web}/readyz", timeout=10).json().values()) for web in self.web_urls)

    @property
    def elapsed_seconds(self):
        return time.monotonic() - self.started

    def post_webhook(self, index):
        """Retry across the web processes until the webhook is acknowledged, as a provider does."""
        text = self.posts[index]
        time.sleep(max(0, index / POSTS_PER_SECOND - self.elapsed_seconds))
        self.last_posted_index = max(self.last_posted_index, index)
        headers = build_signature_headers(PUBLIC_URL + WEBHOOK_PATH, text.form)
        for web in cycle(self.web_urls[index % 2 :] + self.web_urls[: index % 2]):
            assert self.elapsed_seconds < TIMEOUT_SECONDS, f"{text.sid} was never acknowledged."
            with suppress(requests.RequestException):
                status = requests.post(web + WEBHOOK_PATH, text.form, headers=headers, timeout=15).status_code
                assert status == 200 or status >= 500, f"{text.sid} was refused with {status}."
                if status == 200:
                    text.acknowledged_at = text.acknowledged_at or time.time()
                    return
            time.sleep(0.2)

    def list_fault_groups(self):
        """Groups run concurrently. The faults within one group run sequentially."""
        kills = ["web", "web", "worker", "worker", "worker --reserved", "maestro", "sweep"]
        return [
            [lambda kind=kind: self.supervisor.kill(kind, self.random) for kind in kills],
            [lambda: self.inject_outage(self.postgres, 2), lambda: self.inject_outage(self.redis, 3)],
            [lambda: self.inject_outage(self.temporal, 10)],
            [
                lambda mode=mode: self.inject_provider_fault(self.twilio, mode)
                for mode in ("failing", "hanging", "hanging_after_send")
            ],
            [lambda mode=mode: self.inject_provider_fault(self.claude, mode) for mode in ("failing", "hanging")],
        ]

    def inject_outage(self, service, seconds):
        service.stop()
        time.sleep(seconds)
        service.start()

    def inject_provider_fault(self, fake, mode):
        """Keep `fake` in `mode` until one second after it receives a request, so that every fault has an effect."""
        initial_count, fake.mode = fake.request_counts[mode], mode
        deadline = self.elapsed_seconds + 120
        while fake.request_counts[mode] == initial_count and self.elapsed_seconds < deadline:
            time.sleep(0.05)
        time.sleep(1)
        fake.mode = "healthy"

    def build_schedule(self, faults):
        faults = faults * max(1, MESSAGE_COUNT // TEXTS_PER_ROUND)
        self.random.shuffle(faults)
        return list(
            zip(sorted(self.random.sample(range(50, int(MESSAGE_COUNT * 0.8)), len(faults))), faults, strict=True)
        )

    def run_schedule(self, schedule):
        for post_index, fault in schedule:
            wait_until(lambda post_index=post_index: self.last_posted_index >= post_index, TIMEOUT_SECONDS)
            fault()

    def send_traffic_with_faults(self):
        schedules = [self.build_schedule(each) for each in self.list_fault_groups()]
        with ThreadPoolExecutor(len(schedules)) as fault_executor, ThreadPoolExecutor(12) as provider:
            fault_results = fault_executor.map(self.run_schedule, schedules)
            list(provider.map(self.post_webhook, range(len(self.posts))))
            list(fault_results)

    def collect_snapshot(self):
        """Return the rows once no work is pending, or after `TIMEOUT_SECONDS`."""
        with psycopg.connect(self.postgres.url, row_factory=dict_row) as database:
            database.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
            for second in range(TIMEOUT_SECONDS):
                database.rollback()
                now, pending_counts = datetime.now(UTC), database.execute(PENDING_COUNTS_QUERY).fetchone()
                if not any(pending_counts.values()) or self.elapsed_seconds > TIMEOUT_SECONDS:
                    break
                if second % 20 == 0:
                    print(f"{self.elapsed_seconds:.0f} s: waiting for {pending_counts}")
                time.sleep(1)
            rows = {name: database.execute(query).fetchall() for name, query in QUERIES.items()}
        return RunSnapshot(self.texts, list(self.twilio.accepted), now, **rows)


def test_no_message_is_lost_duplicated_or_reordered_under_faults(tmp_path, temporal_cli):
    with ExitStack() as cleanup:
        run = FaultInjectionRun(tmp_path, temporal_cli, cleanup)
        print(f"\nSeed {SEED}: {len(run.texts)} texts in {len(run.posts)} posts. Logs are in {tmp_path}.")
        run.send_traffic_with_faults()
        snapshot = run.collect_snapshot()
        print(f"Settled after {run.elapsed_seconds:.0f} s. Processes killed: {dict(run.supervisor.exit_counts)}.")
    repeated = sum(times > 1 for times in Counter(snapshot.accepted).values())
    print(f"Twilio modes: {dict(run.twilio.request_counts)}; Claude modes: {dict(run.claude.request_counts)}.")
    kinds = Counter(row["kind"] for row in snapshot.outbox)
    print(f"Orders: {len(snapshot.orders)}. Outbox: {dict(kinds)}. Repeated: {repeated}.")

    assert {check: found[:10] for check, found in find_invariant_violations(snapshot).items()} == {}
    # A valid message may rarely be in flight during three crashes. It is then handed off, as checked above.
    set_aside = [row["body"] for row in snapshot.messages if row["status"] == "set_aside"]
    assert traffic.CRASH_TRIGGER_TEXT in set_aside and len(set_aside) <= 5
    # Check that every fault was actually injected.
    assert len(snapshot.messages) == MESSAGE_COUNT
    assert len(snapshot.orders) > MESSAGE_COUNT / 10 and snapshot.emergencies
    assert len(run.supervisor.exit_counts) == 5 and len(run.twilio.request_counts) == 4 and repeated
    assert len(run.claude.request_counts) == 3
