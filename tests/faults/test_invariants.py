"""Each invariant check must detect a snapshot with one corrupted value."""

from datetime import UTC, datetime

import pytest

from tests.faults.invariants import RunSnapshot, find_invariant_violations
from tests.faults.traffic import EMERGENCIES, QUESTION, REPAIRS, InboundSms


def build_timestamp(second):
    return datetime.fromtimestamp(second, UTC)


def build_valid_snapshot():
    """A repair, a question and an emergency that overtook them, from one sender."""
    bodies = {1: REPAIRS[0], 2: QUESTION, 3: EMERGENCIES[0]}
    sent = {
        "conversation_id": 1,
        "body": "",
        "status": "sent",
        "outcome_unknown": False,
        "not_before": build_timestamp(5),
    }
    replies = [sent | {"id": each, "kind": "reply", "in_reply_to_id": each, "about_id": None} for each in bodies]
    return RunSnapshot(
        texts=[InboundSms({"MessageSid": f"SM{each}", "Body": body}, each + 0.5) for each, body in bodies.items()],
        accepted=[4, 3, 1, 2],
        at=build_timestamp(10),
        messages=[
            {"id": each, "external_id": f"SM{each}", "conversation_id": 1, "body": body, "status": "done"}
            | {"created_at": build_timestamp(each)}
            for each, body in bodies.items()
        ],
        decisions=[
            {"id": number, "message_id": message, "rung": rung}
            for number, (message, rung) in enumerate([(3, "safety"), (1, "workflow"), (2, "default")])
        ],
        openings=[{"order_id": 1001, "message_id": 1, "announced_at": build_timestamp(6)}],
        orders=[{"number": 1001, "unit_id": 1, "summary": REPAIRS[0]}],
        emergencies=[{"id": 1, "message_id": 3, "joins_id": None}],
        hand_offs=[],
        outbox=[*replies, sent | {"id": 4, "kind": "page", "in_reply_to_id": None, "about_id": 1}],
    )


VIOLATION_CASES = [
    ("find_lost_messages", lambda run: run.messages.pop(1)),
    ("find_lost_messages", lambda run: run.messages[1].update(status="screened")),
    ("find_lost_messages", lambda run: run.messages[1].update(status="set_aside")),
    ("find_lost_messages", lambda run: run.outbox.pop(1)),
    ("find_duplicate_processing", lambda run: run.orders.append(run.orders[0] | {"number": 1002})),
    ("find_duplicate_processing", lambda run: run.openings.append(run.openings[0] | {"order_id": 1002})),
    ("find_duplicate_processing", lambda run: run.outbox.append(run.outbox[0] | {"id": 5})),
    ("find_ordering_violations", lambda run: run.decisions[1].update(id=9)),
    ("find_missed_pages", lambda run: run.accepted.remove(4)),
    ("find_missed_pages", lambda run: run.outbox.pop()),
    ("find_missed_pages", lambda run: run.emergencies.clear()),
    ("find_delivery_violations", lambda run: run.accepted.append(1)),
    ("find_delivery_violations", lambda run: run.accepted.remove(1)),
    ("find_stalled_orders", lambda run: run.openings[0].update(announced_at=None)),
]


def test_a_valid_snapshot_passes_even_with_a_duplicate_whose_outcome_was_unknown():
    run = build_valid_snapshot()
    run.outbox[0]["outcome_unknown"] = True
    run.accepted.append(1)
    assert find_invariant_violations(run) == {}


@pytest.mark.parametrize(("check", "corrupt"), VIOLATION_CASES)
def test_each_violation_is_detected(check, corrupt):
    run = build_valid_snapshot()
    corrupt(run)
    assert check in find_invariant_violations(run)
