"""The output fields of `replay` that describe the outbox, work orders, tours and paging."""

import io
import json
from datetime import timedelta

import pytest
from django.core.management import call_command

from conversations.models import Conversation
from dispatch.work.models import Tour
from knowledge.portfolio.models import Person
from propflow.evals.replay import replay_scenario
from propflow.evals.scenarios import DEFAULT_START, PROSPECT_PHONE, Scenario

ORDER = {"number": 3001, "property": "juniper", "unit": "207", "summary": "Dishwasher leaks", "reporter": "tasha"}


def build_message(sender, body, **fields):
    return {"from": sender, "to": "juniper", "body": body, **fields}


def list_texts_to(result, recipient):
    return [each["text"] for each in result["outbound"] if each["to"] == recipient]


def replay_steps(*steps, **given):
    return replay_scenario(Scenario.model_validate({"id": "case", "given": given, "steps": steps}))


def test_command_ignores_require_block_and_prints_state_fields(db, tmp_path):
    step = build_message("tasha", "What is the admin fee?", channel="email", require={"created": 9})
    path, stdout = tmp_path / "scenarios.jsonl", io.StringIO()
    path.write_text(
        json.dumps({"id": "case", "given": {"work_orders": [ORDER | {"assignee": "vic"}]}, "steps": [step]})
    )
    call_command("replay", path, stdout=stdout, stderr=io.StringIO())
    result = json.loads(stdout.getvalue())
    assert result["work_orders"] == [
        {
            "number": 3001,
            "status": "open",
            "priority": "routine",
            "assignee": "vic",
            "may_enter": None,
            "visit_at": None,
        }
    ]
    assert (result["outbound"], result["tour"], result["unacknowledged"]) == ([], None, 0)
    assert result["reply_to"] == "tasha.greer@example.com"


def test_page_to_staff_sender_is_neither_reply_nor_outbound(portfolio):
    (result,) = replay_steps(build_message("grace", "I smell gas in the lobby"))
    (page,) = list_texts_to(result, "theo")
    assert page not in result["reply"]
    assert {each["to"] for each in result["outbound"]} == set(result["notified"]) == {"theo", "sloane"}
    assert (result["reply_to"], result["unacknowledged"]) == ("+15125550101", 1)


def test_acknowledgement_reports_message_to_resident_by_person_key(portfolio):
    _, result = replay_steps(build_message("tasha", "I smell gas in my kitchen"), build_message("theo", "ACK"))
    assert result["unacknowledged"] == 0
    assert list_texts_to(result, "tasha") and "tasha" in result["notified"]


def test_text_appended_to_daily_digest_is_reported_once(portfolio):
    Person.objects.update(notices=Person.Notices.DIGEST)
    first, second, third = replay_steps(
        build_message(PROSPECT_PHONE, "Do you accept Section 8 vouchers?"),
        build_message("+15125550172", "Do you accept Section 8 vouchers?"),
        build_message("+15125550173", "What is the admin fee?"),
    )
    assert first["notified"] and second["notified"] == first["notified"]
    assert first["outbound"][0]["text"] not in second["outbound"][0]["text"]
    assert third["outbound"] == []


def test_do_step_reports_reply_only_for_latest_sender(portfolio):
    orders = [ORDER, ORDER | {"number": 3002, "unit": "118", "reporter": "bill"}]
    _, other_order, own_order = replay_steps(
        build_message("tasha", "What is the admin fee?"),
        {"do": "close_work_order", "number": 3002},
        {"do": "close_work_order", "number": 3001},
        work_orders=orders,
    )
    assert (other_order["reply"], other_order["reply_to"], other_order["notified"]) == (None, None, ["bill"])
    assert [each["status"] for each in other_order["work_orders"]] == ["open", "closed"]
    assert "WO-3001" in own_order["reply"]
    assert (own_order["reply_to"], own_order["outbound"]) == ("+15125550110", [])


@pytest.mark.parametrize(("status", "expected"), [("booked", "2027-03-04T11:00"), ("cancelled", None)])
def test_tour_is_senders_upcoming_tour_in_property_time_zone(portfolio, status, expected):
    juniper, start = portfolio["juniper"], DEFAULT_START + timedelta(days=2)
    conversation = Conversation.objects.create(property=juniper, channel="sms", address=PROSPECT_PHONE)
    Tour.objects.create(
        property=juniper, conversation=conversation, status=status, starts_at=start, ends_at=start + timedelta(hours=1)
    )
    results = replay_steps(*(build_message(each, "What is the admin fee?") for each in (PROSPECT_PHONE, "tasha")))
    assert [each["tour"] for each in results] == [expected, None]
