import json
import logging
from io import StringIO

import pytest
from hypothesis import given
from hypothesis import strategies as st

from conversations.tracing import bind_trace_id
from propflow.runtime.logs import JsonFormatter

PROJECT_LOGGER = logging.getLogger("dispatch.example")
LIBRARY_LOGGER = logging.getLogger("library.example")
SENSITIVE_TEXT = "my ex is outside"


@pytest.fixture
def read_log_lines(monkeypatch):
    monkeypatch.setenv("TWILIO_AUTH_TOKEN", "hunter2hunter2")
    handler = logging.StreamHandler(stream := StringIO())
    handler.setFormatter(JsonFormatter())
    logging.root.addHandler(handler)
    yield lambda: [json.loads(line) for line in stream.getvalue().splitlines()]
    logging.root.removeHandler(handler)


def test_log_line_includes_trace_id_and_unredacted_ids(read_log_lines):
    with bind_trace_id("0123456789" + "a" * 22):
        PROJECT_LOGGER.warning("Outbox row %s, attempt %s", 1234567, 2)
    [line] = read_log_lines()
    assert (line["trace_id"], line["message"]) == ("0123456789" + "a" * 22, "Outbox row 1234567, attempt 2")


def test_error_log_has_type_stack_and_trace_id_but_no_message(read_log_lines):
    try:
        with bind_trace_id("c" * 32):
            try:
                raise KeyError(SENSITIVE_TEXT)
            except KeyError as cause:
                raise ValueError(SENSITIVE_TEXT) from cause
    except ValueError as error:
        PROJECT_LOGGER.exception("It failed: %s", error)
        LIBRARY_LOGGER.exception(error)
        LIBRARY_LOGGER.error("Task raised %(exc)s", {"exc": repr(error)}, exc_info=True)
    assert SENSITIVE_TEXT not in str(read_log_lines())
    for line in read_log_lines():
        assert [error["type"] for error in line["errors"]] == ["builtins.ValueError", "builtins.KeyError"]
        assert "test_logs" in line["errors"][0]["stack"][-1]
        assert line["trace_id"] == "c" * 32


@pytest.mark.parametrize(
    "private",
    [
        "+15125550110",
        "(512) 555-0110",
        "512.555.0110",
        "tasha.greer@example.com",
        "hunter2hunter2",
        "Bearer pf_abcdef",
        "https://telegram.example/bot1234:abcdef/sendMessage",
        "1234567890:AAE-abcdef",
    ],
)
def test_addresses_and_secrets_are_redacted_in_every_field(read_log_lines, private):
    PROJECT_LOGGER.warning("Sending to %s failed", private)
    LIBRARY_LOGGER.warning(f"Sending to {private} failed")
    assert [line["message"] for line in read_log_lines()] == ["Sending to [hidden] failed"] * 2


@given(st.text())
def test_record_is_one_json_line_and_omits_library_arguments(text):
    def format_record(name):
        return JsonFormatter().format(logging.LogRecord(name, logging.ERROR, "", 0, "Got %s", (text,), None))

    assert len(format_record(PROJECT_LOGGER.name).splitlines()) == 1
    assert json.loads(format_record(LIBRARY_LOGGER.name))["message"] == "Got [hidden]"


@pytest.mark.django_db
def test_access_log_records_route_pattern_instead_of_path(read_log_lines, client, settings):
    settings.ACCESS_LOG = True
    client.get("/api/docs?next=natasha")
    client.get("/natasha/")
    lines = [line for line in read_log_lines() if line["logger"] == "propflow.runtime.logs"]
    assert [line["route"] for line in lines] == ["api/docs", None]
    assert lines[1]["status"] == 404
    assert "natasha" not in str(read_log_lines())
