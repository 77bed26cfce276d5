import pytest

from conversations.models import HandOff, Outbound
from dispatch.enums import Category, QuickFix
from dispatch.interpret.types import Intent
from dispatch.work.models import FiledPhoto, WorkOrder
from knowledge.portfolio.models import Lease, Person, Unit
from tests.lanes.helpers import (
    BLINDS,
    DRYER,
    LOW_CONFIDENCE,
    TOILET,
    build_segment,
    join_outbound,
    list_handed_off_texts,
    list_statuses,
    send_intent,
    send_segments,
    send_shortcut,
)

STATUS_QUESTION = build_segment(Intent.STATUS, "any update?")


def send_quick_fix_report(driver, **fields):
    text = "the disposal does nothing"
    outcome = send_intent(driver, "bill", Intent.REPORT, text, quick_fix=QuickFix.DISPOSAL_RESET, **fields)
    assert outcome.decision.target == "troubleshoot"


def test_a_report_opens_an_order_with_its_slots(driver):
    send_intent(driver, "bill", Intent.REPORT, "it is stuck", category="windows", urgent=True, may_enter=True, images=1)
    order = FiledPhoto.objects.get().order
    assert (order.unit.number, order.category, order.priority, order.may_enter) == ("118", "windows", "urgent", True)


@pytest.mark.parametrize("doubt", [{"confidence": LOW_CONFIDENCE}, {"channel": "voice"}])
def test_a_doubtful_report_opens_an_order_without_permission_to_enter(driver, doubt):
    send_intent(driver, "bill", Intent.REPORT, "the blind is stuck", may_enter=True, **doubt)
    assert WorkOrder.objects.get().may_enter is None


@pytest.mark.parametrize(
    "before, intent, slots, expected",
    [
        ("open", Intent.REPORT, {}, "open"),
        ("open", Intent.FIXED, {}, "done"),
        ("open", Intent.CANCEL_REPAIR, {}, "cancelled"),
        ("done", Intent.FIXED, {"rating": 4}, "closed"),
        ("done", Intent.STILL_BROKEN, {"rating": 1}, "open"),
        ("closed", Intent.STILL_BROKEN, {}, "open"),
    ],
)
def test_the_intent_changes_only_the_selected_order(driver, before, intent, slots, expected):
    driver.create_records(work_orders=[DRYER | {"status": before}, BLINDS])
    send_intent(driver, "bill", intent, "about the dryer", work_order=1001, **slots)
    assert list_statuses() == [expected, "open"]


def test_information_beside_a_status_question_reaches_the_technician(driver):
    driver.create_records(work_orders=[DRYER])
    follow_up = build_segment(Intent.FOLLOW_UP, "the gate code is 4412", work_order=1001)
    assert "WO-1001" in send_segments(driver, "bill", STATUS_QUESTION, follow_up).reply
    assert "4412" in join_outbound(driver, "hector")
    assert "any update" not in join_outbound(driver, "hector")


def test_a_follow_up_for_all_orders_is_added_to_each(driver):
    driver.create_records(work_orders=[DRYER, BLINDS])
    follow_up = build_segment(Intent.FOLLOW_UP, "we leave town on Friday", applies_to_all=True)
    send_segments(driver, "bill", STATUS_QUESTION, follow_up)
    assert WorkOrder.objects.filter(events__text__contains="leave town").count() == 2
    assert "leave town" in join_outbound(driver, "hector")


@pytest.mark.parametrize("orders", [[], [DRYER | {"status": "closed"}]])
def test_a_follow_up_with_no_open_order_goes_to_the_office(driver, orders):
    driver.create_records(work_orders=orders)
    send_segments(driver, "bill", STATUS_QUESTION)
    assert not HandOff.objects.exists()
    send_segments(driver, "bill", STATUS_QUESTION, build_segment(Intent.FOLLOW_UP, "it squeals now", work_order=1001))
    assert HandOff.objects.get().reason == "office"


def test_a_follow_up_on_an_emergency_reaches_the_paged_staff(driver):
    driver.send_message("bill", "I smell gas")
    follow_up = build_segment(Intent.FOLLOW_UP, "we are waiting by the mailboxes", LOW_CONFIDENCE, work_order=1001)
    send_segments(driver, "bill", STATUS_QUESTION, follow_up)
    assert Outbound.objects.filter(body__contains="by the mailboxes", person__key="theo").exists()


def test_a_vague_report_and_its_photo_wait_for_a_description(driver):
    send_intent(driver, "bill", Intent.VAGUE_REPORT, "please send someone")
    send_shortcut(driver, "bill", images=1)
    send_intent(driver, "bill", Intent.REPORT, "the blind is stuck")
    assert FiledPhoto.objects.get().order.summary.startswith("the blind is stuck")
    assert not HandOff.objects.exists()


@pytest.mark.parametrize("answer, expected", [("2", ["open", "cancelled"]), ("both", ["cancelled"] * 2)])
def test_a_held_cancellation_applies_to_the_selected_orders(driver, answer, expected):
    driver.create_records(work_orders=[DRYER, BLINDS])
    assert send_intent(driver, "bill", Intent.CANCEL_REPAIR, "call it off").decision.target == "ask"
    send_shortcut(driver, "bill", answer)
    assert list_statuses() == expected


def test_a_resident_with_two_homes_selects_one(driver):
    unit = Unit.objects.get(number="C21")
    Lease.objects.create(person=Person.objects.get(key="bill"), unit=unit, start="2027-01-01")
    assert "Which unit" in send_intent(driver, "bill", Intent.REPORT, "the blind is stuck", images=1).reply
    send_shortcut(driver, "bill", "C21")
    assert FiledPhoto.objects.get().order.unit == unit


@pytest.mark.parametrize(
    "intent, slots, expected",
    [
        (Intent.ANSWER, {"yes_no": True}, []),
        (Intent.FIXED, {}, []),
        (Intent.ANSWER, {"yes_no": False}, ["open"]),
        (Intent.STILL_BROKEN, {}, ["open"]),
    ],
)
def test_only_a_failed_quick_fix_opens_an_order(driver, intent, slots, expected):
    send_quick_fix_report(driver)
    send_intent(driver, "bill", intent, "I pressed it", **slots)
    driver.advance_time(hours=3)
    assert (list_statuses(), list_handed_off_texts()) == (expected, [])


def test_an_unanswered_quick_fix_opens_the_order_with_its_photo(driver):
    send_quick_fix_report(driver, images=1)
    driver.advance_time(hours=3)
    assert FiledPhoto.objects.get().order.summary == "the disposal does nothing"


def test_rejecting_every_option_for_a_cancellation_opens_no_order(driver):
    driver.create_records(work_orders=[DRYER, BLINDS])
    send_intent(driver, "bill", Intent.CANCEL_REPAIR, "call off the plumber", category=Category.PLUMBING)
    send_shortcut(driver, "bill", "neither")
    assert (list_statuses(), list_handed_off_texts()) == (["open", "open"], ["call off the plumber", "neither"])


@pytest.mark.parametrize("intent, is_handed_off", [(Intent.STILL_BROKEN, True), (Intent.STATUS, False)])
def test_a_neighbors_order_number_reveals_nothing_and_loses_no_request(driver, intent, is_handed_off):
    driver.create_records(work_orders=[TOILET])
    assert "Toilet" not in send_intent(driver, "bill", intent, "WO-1003 again", cited_order=1003).reply
    assert (HandOff.objects.exists(), WorkOrder.objects.get().events.exists()) == (is_handed_off, False)


def test_a_vague_report_about_a_closed_order_goes_to_the_office_with_held_photos(driver):
    driver.create_records(work_orders=[DRYER | {"status": "closed"}])
    send_shortcut(driver, "bill", images=1)
    send_intent(driver, "bill", Intent.VAGUE_REPORT, "send someone for this", work_order=1001)
    assert list_handed_off_texts() == ["", "send someone for this"]


def test_contradictory_segments_about_one_order_reach_a_person(driver):
    driver.create_records(work_orders=[DRYER])
    segments = [
        build_segment(Intent.STILL_BROKEN, "still cold", work_order=1001),
        build_segment(Intent.FIXED, "one star", work_order=1001, rating=1),
    ]
    send_segments(driver, "bill", *segments)
    assert (list_statuses(), HandOff.objects.count()) == (["open"], 1)


def test_text_for_the_office_is_not_relayed_with_an_unverifiable_span(driver):
    driver.create_records(work_orders=[DRYER])
    segments = [
        build_segment(Intent.OFFICE, "My check will be late."),
        build_segment(Intent.FOLLOW_UP, "a paraphrase", work_order=1001),
    ]
    send_segments(driver, "bill", *segments, body="My check will be late. Use the side door.")
    assert not driver.get_outbound_for("hector")


def test_a_doubtful_caption_grants_no_entry(driver):
    send_intent(driver, "bill", Intent.REPORT, "the blind is stuck")
    send_intent(driver, "bill", Intent.SMALL_TALK, "here you go", LOW_CONFIDENCE, may_enter=True, images=1)
    assert FiledPhoto.objects.get().order.may_enter is None


def test_the_caption_of_a_photo_from_on_site_staff_is_recorded(driver):
    send_intent(driver, "sloane", Intent.REPORT, "my blind in 103 is stuck", unit_labels=("103",))
    send_intent(driver, "sloane", Intent.OTHER, "see the left edge", images=1)
    assert FiledPhoto.objects.get().order.events.filter(text="see the left edge").exists()
