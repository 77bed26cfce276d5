"""A real Temporal server: TEST_TEMPORAL_ADDRESS, or else a development server from the CLI that `serve` would use."""

import os
import re
import uuid

import pytest

from propflow.runtime.temporal import DevServer, find_cli
from tests.fakes.polling import wait_until


def read_dev_server_port(directory):
    """Return the port of the development server started in `directory`, waiting until it is logged."""
    return int(wait_until(lambda: re.search(r"Server: +\S+:(\d+)\s", (directory / "temporal.log").read_text()))[1])


@pytest.fixture(scope="session")
def temporal_cli():
    cli = find_cli()
    assert cli, "These tests need the Temporal CLI. Put it on PATH, or name it in TEMPORAL_CLI."
    return cli


@pytest.fixture(scope="session")
def temporal_address(request, tmp_path_factory):
    if address := os.environ.get("TEST_TEMPORAL_ADDRESS"):
        yield address
        return
    server = DevServer(request.getfixturevalue("temporal_cli"), tmp_path_factory.mktemp("temporal"))
    yield server.start()
    server.stop()


@pytest.fixture
def temporal(temporal_address, settings):
    """Configure this process for the server, with a unique task queue that isolates the test's workflows."""
    settings.TEMPORAL_ADDRESS = temporal_address
    settings.TEMPORAL_TASK_QUEUE = f"test-{uuid.uuid4().hex}"
