"""The real server in processes of its own, on a fresh data directory with the example portfolio.

    def test_something(make_server):
        with FakeTwilio() as twilio:
            server = make_server(**twilio.environment).start()
            server.send_sms("+15125550110", "My sink leaks")

It uses PostgreSQL and Redis when the suite does, and has no Temporal unless it is given TEMPORAL_CLI or an address.
"""

import os
import signal
import subprocess
import sys
import uuid
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest
import requests

from propflow.evals.scenarios import PORTFOLIO
from tests.fakes.polling import wait_until
from tests.fakes.ports import reserve_port
from tests.fakes.twilio import AUTH_TOKEN, WEBHOOK_PATH, build_signature_headers, build_sms_form

MANAGE_COMMAND = [sys.executable, str(Path(__file__).parents[2] / "manage.py")]
JUNIPER_PHONE = "+15125550100"


class Server:
    def __init__(self, directory, **environment):
        self.directory = directory
        self.port = reserve_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.processes = []
        self.environment = {
            **os.environ,
            "DJANGO_SETTINGS_MODULE": "propflow.settings",
            "PROPFLOW_DATA": str(directory),
            "TWILIO_AUTH_TOKEN": AUTH_TOKEN,
            "TEMPORAL_ADDRESS": "",
            "TEMPORAL_CLI": str(directory / "no-temporal"),
            "TEMPORAL_TASK_QUEUE": f"test-{uuid.uuid4().hex}",
            **environment,
        }

    @property
    def log(self):
        return (self.directory / "output.log").read_text()

    def run(self, *arguments):
        """Run a management command to completion on this server's data."""
        return subprocess.run(
            [*MANAGE_COMMAND, *arguments], env=self.environment, capture_output=True, text=True, timeout=600
        )

    def run_python(self, code):
        """Run `code` in a Django shell, with the models imported, and return its stdout."""
        result = self.run("shell", "-v0", "-c", code)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def load(self):
        """Load the example portfolio without move-outs or quiet hours, because a server runs on the real clock."""
        self.run_python(f"""
from django.core.management import call_command
call_command("load_portfolio", {str(PORTFOLIO)!r})
Lease.objects.update(start=None, end=None)
Property.objects.update(quiet_from="00:00", quiet_until="00:00")
""")
        return self

    def spawn(self, *arguments):
        with (self.directory / "output.log").open("ab") as output:
            process = subprocess.Popen(
                [*MANAGE_COMMAND, *arguments],
                env=self.environment,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self.processes.append(process)
        return process

    def start(self, command="serve"):
        self.process = self.spawn(command, "--port", str(self.port))
        wait_until(self._is_healthy, timeout=600)  # The first start on a machine trains the local engine.
        return self

    def _is_healthy(self):
        assert self.process.poll() is None, self.log
        with suppress(requests.RequestException):
            return self.get("/healthz").ok

    def get(self, path, **options):
        return requests.get(self.url + path, timeout=30, **options)

    def send_sms(self, sender, body, to=JUNIPER_PHONE, **fields):
        """Post a text as Twilio would."""
        url, form = self.url + WEBHOOK_PATH, build_sms_form(sender, to, body, **fields)
        return requests.post(url, form, headers=build_signature_headers(url, form), timeout=30)

    def kill(self):
        """Send SIGKILL to the process group of every spawned process."""
        for process in self.processes:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()


@contextmanager
def create_temporary_database():
    """Yield the URL of an empty PostgreSQL database, or "" when the suite runs on SQLite."""
    if not (address := os.environ.get("TEST_DATABASE_URL")):
        yield ""
        return
    name = f"propflow_server_{uuid.uuid4().hex}"

    def execute_sql(statement):
        with psycopg.connect(address, autocommit=True) as connection:
            connection.execute(statement)

    execute_sql(f"CREATE DATABASE {name}")
    try:
        yield urlsplit(address)._replace(path=name).geturl()
    finally:
        execute_sql(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def make_server(tmp_path_factory):
    """A factory of servers with the portfolio loaded, not yet started. Keyword arguments are environment variables."""
    with ExitStack() as cleanup:

        def create_server(**environment):
            if "DATABASE_URL" not in environment:
                environment["DATABASE_URL"] = cleanup.enter_context(create_temporary_database())
            server = Server(tmp_path_factory.mktemp("server"), **environment)
            cleanup.callback(server.kill)
            return server.load()

        yield create_server
