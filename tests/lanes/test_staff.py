import re

import pytest
from django.db import transaction
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from conversations.models import Conversation, HandOff
from dispatch.interpret.types import Audience, Intent
from dispatch.reasoners.choose import using
from dispatch.reasoners.types import Persona
from dispatch.work.models import FiledPhoto, TurnoverNote, WorkOrder
from tests.fakes.claude import build_classification_response, build_intent_segment
from tests.lanes.helpers import (
    BLINDS,
    DRYER,
    FRIDAY,
    LOW_CONFIDENCE,
    TOILET,
    TURNOVERS,
    ScriptedReasoner,
    build_segment,
    build_time,
    join_outbound,
    list_handed_off_texts,
    list_statuses,
    send_intent,
    send_segments,
    send_shortcut,
)

STRANGER_REPLY = re.compile(
    r"not (yet )?a resident|resident portal|\btour\b|full name|confirm it's you|if you live here", re.I
)
SAMPLE_TEXTS = ["", "hi", "I live here", "I'd like a tour on Friday", "B14", "do you take Section 8?", "done"]


@settings(max_examples=60, suppress_health_check=list(HealthCheck))
@given(
    sender=st.sampled_from(["grace", "theo", "bianca", "sloane", "hector", "vic"]),
    to=st.sampled_from(["juniper", "alder"]),
    turnover_count=st.integers(0, 2),
    has_job=st.booleans(),
    hint=st.sampled_from([{}, {"domain": "leasing"}, {"domain": "maintenance"}]),
    intent=st.sampled_from(Intent),
    messages=st.lists(
        st.tuples(st.sampled_from(SAMPLE_TEXTS) | st.text(max_size=30), st.integers(0, 2)), min_size=1, max_size=3
    ),
)
def test_personnel_never_get_the_leasing_persona(driver, sender, to, turnover_count, has_job, hint, intent, messages):
    with transaction.atomic(), using(ScriptedReasoner([build_segment(intent)])) as reasoner:
        jobs = [TOILET | {"assignee": sender}] * has_job
        driver.create_records(turnovers=TURNOVERS[:turnover_count], work_orders=jobs)
        for body, images in messages:
            outcome = driver.send_message(sender, body, to, images=images, hint=hint)
            assert outcome.decision.tier in ("staff", "handyman", "vendor")
            assert outcome.decision.reason != "fail_open"
            assert not STRANGER_REPLY.search(outcome.reply)
        assert {request.persona for request in reasoner.requests} <= {Persona.STAFF, Persona.TECHNICIAN}
        transaction.set_rollback(True)


@pytest.mark.parametrize(
    "intent, status, has_assignee, is_relayed",
    [
        (Intent.NOTE, "open", True, False),
        (Intent.ACCEPT, "accepted", True, False),
        (Intent.DECLINE, "open", False, False),
        (Intent.DONE, "done", True, False),
        (Intent.ASK_RESIDENT, "accepted", True, True),
        (Intent.PROPOSE_TIME, "accepted", True, True),
    ],
)
def test_the_intent_and_not_the_wording_changes_a_job(driver, intent, status, has_assignee, is_relayed):
    driver.create_records(work_orders=[DRYER])
    send_intent(driver, "hector", intent, "parked by the gate")
    order = WorkOrder.objects.get()
    assert (order.status, bool(order.assignee), order.events.last().text) == (
        status,
        has_assignee,
        "parked by the gate",
    )
    assert ("parked by the gate" in join_outbound(driver, "bill")) == is_relayed


@pytest.mark.parametrize("doubt", [{"confidence": LOW_CONFIDENCE}, {"channel": "voice"}])
@pytest.mark.parametrize(
    "intent", [Intent.DONE, Intent.DECLINE, Intent.ACCEPT, Intent.PROPOSE_TIME, Intent.ASK_RESIDENT]
)
def test_low_confidence_or_a_caller_id_only_adds_a_note(driver, intent, doubt):
    driver.create_records(work_orders=[DRYER])
    send_intent(driver, "hector", intent, "parked by the gate", **doubt)
    order = WorkOrder.objects.get()
    assert (order.status, order.assignee.key, order.events.last().kind) == ("open", "hector", "note")
    assert not driver.get_outbound_for("bill")


@pytest.mark.parametrize("slots", [{"audience": Audience.OFFICE}, {"amount": 400}])
def test_a_price_or_a_remark_for_the_office_is_not_relayed(driver, slots):
    driver.create_records(work_orders=[DRYER])
    send_intent(driver, "hector", Intent.PROPOSE_TIME, "Friday, if you approve my rate", **slots)
    assert list_handed_off_texts() == ["Friday, if you approve my rate"]
    assert not driver.get_outbound_for("bill")


def test_the_order_slot_selects_among_a_units_jobs(driver):
    driver.create_records(work_orders=[DRYER, BLINDS, TOILET])
    send_intent(driver, "hector", Intent.DONE, "the blinds in 118 are up", unit_labels=("118",), work_order=1002)
    assert list_statuses() == ["open", "done", "open"]


@pytest.mark.parametrize(
    "answer, expected", [("2", ["open", "done"]), ("118", ["done", "open"]), ("both", ["done"] * 2)]
)
def test_a_held_action_applies_to_the_selected_jobs(driver, answer, expected):
    driver.create_records(work_orders=[DRYER, TOILET])
    assert send_shortcut(driver, "hector", "done").decision.target == "ask"
    send_shortcut(driver, "hector", answer)
    assert list_statuses() == expected


def test_a_photo_beside_a_question_is_linked_to_the_turnover(driver):
    driver.create_records(turnovers=TURNOVERS[:1])
    send_intent(driver, "grace", Intent.QUESTION, "do we charge for this?", images=1)
    assert FiledPhoto.objects.get().turnover.unit.number == "B14"


def test_held_photos_are_handed_off_on_timeout(driver):
    driver.create_records(turnovers=TURNOVERS)
    send_shortcut(driver, "grace", images=2)
    driver.advance_time(hours=25)
    assert HandOff.objects.get().items.get().message.photos.count() == 2


def test_a_failed_timeout_does_not_block_other_conversations(driver):
    driver.create_records(turnovers=TURNOVERS)
    corrupt, valid = (send_shortcut(driver, sender, images=1).message.conversation for sender in ("grace", "theo"))
    Conversation.objects.filter(pk=corrupt.pk).update(awaiting={"held": ["not an id"]})
    driver.advance_time(hours=25)
    assert HandOff.objects.get().conversation == valid


def test_a_new_order_collects_its_unit_description_and_photos(driver):
    assert "Which unit" in send_intent(driver, "grace", Intent.OPEN_ORDER, "open a ticket").reply
    assert "What needs fixing" in send_shortcut(driver, "grace", "207").reply
    send_intent(driver, "grace", Intent.REPORT, "the blinds fell down", category="windows", images=1)
    order = FiledPhoto.objects.get().order
    assert (order.unit.number, order.category, order.summary[:20]) == ("207", "windows", "the blinds fell down")


def test_a_vendors_request_for_an_order_goes_to_the_manager(driver):
    send_intent(driver, "vic", Intent.OPEN_ORDER, "the valve in 207 is old", unit_labels=("207",), category="plumbing")
    assert (list_statuses(), list_handed_off_texts()) == ([], ["the valve in 207 is old"])


def test_status_lists_only_the_senders_jobs(driver):
    driver.create_records(work_orders=[DRYER, BLINDS, TOILET | {"assignee": "vic"}])
    reply = send_intent(driver, "hector", Intent.STATUS, "what do I have").reply
    assert re.findall(r"WO-\d+", reply) == ["WO-1001", "WO-1002"]


def test_a_commitment_is_due_at_the_accepted_time(driver, portfolio):
    send_intent(driver, "grace", Intent.COMMITMENT, "I will ring the roofer", accepted_time=build_time(FRIDAY, 9))
    assert f"{portfolio['juniper'].local(HandOff.objects.get().due_at):%a %H:%M}" == "Fri 09:00"


def test_a_message_with_two_segments_keeps_everything_that_is_held(driver):
    driver.create_records(turnovers=TURNOVERS)
    send_shortcut(driver, "grace", images=2)
    segments = [build_segment(Intent.NOTE, "carpet is new."), build_segment(Intent.REPORT, "blinds are bent.")]
    send_segments(driver, "grace", *segments)
    send_shortcut(driver, "grace", "330")
    assert FiledPhoto.objects.filter(turnover__unit__number="330").count() == 2
    assert {note.text for note in TurnoverNote.objects.all()} == {"carpet is new.", "blinds are bent."}


@pytest.mark.parametrize("intent", [Intent.DONE, Intent.ASK_RESIDENT, Intent.NOTE])
@pytest.mark.parametrize("slots", [{}, {"unit_labels": ("118",)}])
def test_a_segment_about_a_finished_job_is_not_applied_to_another(driver, intent, slots):
    driver.create_records(work_orders=[DRYER | {"status": "done"}, BLINDS])
    send_intent(driver, "hector", intent, "about the dryer", work_order=1001, **slots)
    assert list_statuses() == ["done", "open"]
    assert WorkOrder.objects.get(events__text="about the dryer").number == 1001


def test_an_order_that_is_not_the_senders_changes_no_other_job(driver):
    driver.create_records(work_orders=[DRYER, TOILET | {"assignee": "vic"}])
    send_intent(driver, "hector", Intent.DONE, "the toilet is finished", work_order=1003)
    assert list_statuses() == ["open", "open"]


@pytest.mark.parametrize(
    "slots, expected",
    [
        ({}, ["done", "done", "done"]),
        ({"unit_labels": ("118",)}, ["done", "done", "open"]),
        ({"unsure_between": (1002, 1003)}, ["open", "done", "done"]),
        ({"work_order": 1003}, ["open", "open", "done"]),
        ({"unit_labels": ("9999",)}, ["open", "open", "open"]),
    ],
)
def test_applies_to_all_is_limited_to_the_jobs_that_the_slots_select(driver, slots, expected):
    driver.create_records(work_orders=[DRYER, BLINDS, TOILET])
    send_intent(driver, "hector", Intent.DONE, "everything there is finished", applies_to_all=True, **slots)
    assert list_statuses() == expected


@pytest.mark.parametrize("slots", [{"option": 1}, {"yes_no": False}])
def test_the_last_remaining_option_is_not_selected_by_default(driver, slots):
    driver.create_records(work_orders=[DRYER, TOILET])
    send_shortcut(driver, "hector", "done")
    WorkOrder.objects.filter(pk=1001).update(assignee=None)
    send_intent(driver, "hector", Intent.ANSWER, "as I told you", **slots)
    assert list_statuses() == ["open", "open"]


@pytest.mark.parametrize("remark_intent", [Intent.OFFICE, Intent.NOTE, Intent.SMALL_TALK])
@pytest.mark.parametrize("span, is_relayed", [("Is the dog in?", True), ("a paraphrase", False)])
def test_only_the_segment_for_the_resident_is_relayed(driver, remark_intent, span, is_relayed):
    driver.create_records(work_orders=[DRYER])
    segments = [build_segment(remark_intent, "What a grump."), build_segment(Intent.ASK_RESIDENT, span)]
    send_segments(driver, "hector", *segments, body="What a grump. Is the dog in?")
    assert "grump" not in join_outbound(driver, "bill")
    assert ("Is the dog in?" in join_outbound(driver, "bill")) == is_relayed


def test_an_order_that_claude_invents_changes_no_other_job(driver, claude):
    driver.create_records(work_orders=[DRYER])
    claude.always(build_classification_response(build_intent_segment("done", work_order=4242)))
    assert driver.send_message("hector", "the toilet is finished").decision.engine == "claude"
    assert list_statuses() == ["open"]


def test_invented_text_is_replaced_with_the_senders_text(driver):
    driver.create_records(work_orders=[DRYER])
    segments = [build_segment(Intent.NOTE, "fabricated words"), build_segment(Intent.STATUS, "What else?")]
    send_segments(driver, "hector", *segments, body="Belt is ordered. What else?")
    assert WorkOrder.objects.get().events.get().text == "Belt is ordered. What else?"
