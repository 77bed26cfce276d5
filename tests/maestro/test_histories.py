"""Workflow histories that released code recorded must replay on this code. Never re-record one."""

import asyncio
from dataclasses import asdict
from pathlib import Path

import pytest
from temporalio.client import WorkflowHistory
from temporalio.converter import DataConverter
from temporalio.worker import Replayer

from dispatch.work.maestro.types import WorkflowInput
from dispatch.work.maestro.workflow import MaestroWorkflow

DIRECTORY = Path(__file__).parent
HISTORY_PATHS = [DIRECTORY / "history.json", *sorted(DIRECTORY.glob("histories/*/*.json"))]


@pytest.fixture(params=HISTORY_PATHS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def history(request):
    return WorkflowHistory.from_json(request.param.stem, request.param.read_text())


def test_a_recorded_history_replays(history):
    assert asyncio.run(Replayer(workflows=[MaestroWorkflow]).replay_workflow(history)).replay_failure is None


def test_a_recorded_input_keeps_its_values(history):
    """Replay does not compare payloads, so it would not detect a renamed field that falls back to its default."""
    [payload] = history.events[0].workflow_execution_started_event_attributes.input.payloads
    converter = DataConverter.default.payload_converter
    recorded, decoded = converter.from_payload(payload), asdict(converter.from_payload(payload, WorkflowInput))
    assert recorded.pop("waits").items() <= decoded["waits"].items()
    assert recorded.items() <= decoded.items()
