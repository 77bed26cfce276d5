from datetime import time

import pytest

from conversations.models import Outbound
from dispatch.interpret.types import Intent
from dispatch.work.models import Tour
from knowledge.portfolio.models import Property
from tests.lanes.helpers import (
    FRIDAY,
    LOW_CONFIDENCE,
    MONDAY,
    PROSPECT,
    THURSDAY,
    build_segment,
    build_time,
    list_handed_off_texts,
    send_intent,
    send_segments,
    send_shortcut,
)


def book_tour(driver, day=FRIDAY):
    slots = {"accepted_time": build_time(day, 14), "person_name": "Jo Park"}
    send_intent(driver, PROSPECT, Intent.TOUR_REQUEST, "this is Jo Park, may I visit", **slots)


def get_tour_state():
    tour = Tour.objects.get()
    return f"{tour.status} {tour.property.local(tour.starts_at):%a %H:%M}"


@pytest.mark.parametrize(
    "intent, fields, expected, is_handed_off",
    [
        (Intent.TOUR_CONFIRM, {}, "confirmed Fri 14:00", False),
        (Intent.TOUR_CANCEL, {}, "cancelled Fri 14:00", False),
        (Intent.TOUR_CANCEL, {"confidence": LOW_CONFIDENCE}, "booked Fri 14:00", False),
        (Intent.TOUR_CANCEL, {"channel": "voice"}, "booked Fri 14:00", True),
        (Intent.TOUR_STATUS, {}, "booked Fri 14:00", False),
        (Intent.TOUR_UPDATE, {}, "booked Fri 14:00", True),
        (Intent.TOUR_RESCHEDULE, {"accepted_time": build_time(hour=16)}, "booked Fri 16:00", False),
        (Intent.TOUR_RESCHEDULE, {"accepted_time": build_time(MONDAY)}, "booked Fri 14:00", False),
    ],
)
def test_the_intent_and_not_the_wording_changes_a_tour(driver, intent, fields, expected, is_handed_off):
    book_tour(driver)
    send_intent(driver, PROSPECT, intent, "about whether I keep my tour", **fields)
    assert (get_tour_state(), bool(list_handed_off_texts())) == (expected, is_handed_off)


def test_a_cancellation_with_a_new_time_is_one_move(driver):
    book_tour(driver)
    request = build_segment(Intent.TOUR_REQUEST, "book Monday at 11", accepted_time=build_time(MONDAY, 11))
    send_segments(driver, PROSPECT, build_segment(Intent.TOUR_CANCEL, "drop Friday and"), request)
    assert (get_tour_state(), list_handed_off_texts()) == ("booked Mon 11:00", [])


def test_a_confirmed_move_books_the_time_that_was_asked_about(driver):
    book_tour(driver)
    send_intent(driver, PROSPECT, Intent.TOUR_RESCHEDULE, "or 4", LOW_CONFIDENCE, accepted_time=build_time(hour=16))
    assert get_tour_state() == "booked Fri 14:00"
    send_shortcut(driver, PROSPECT, "yes")
    assert get_tour_state() == "booked Fri 16:00"


def test_an_offered_time_is_booked_by_number_and_then_named(driver):
    offer = send_intent(driver, PROSPECT, Intent.TOUR_REQUEST, "may I visit").reply
    second_time = next(line[3:] for line in offer.splitlines() if line.startswith("2"))
    assert second_time in send_shortcut(driver, PROSPECT, "2").reply
    send_intent(driver, PROSPECT, Intent.ANSWER, "Jo Park", person_name="Jo Park")
    assert Tour.objects.get().name == "Jo Park"


@pytest.mark.parametrize("slots, is_cancelled", [({"rejected_time": build_time(FRIDAY)}, True), ({}, False)])
def test_refusing_other_times_cancels_only_a_tour_that_they_cannot_attend(driver, slots, is_cancelled):
    book_tour(driver)
    send_intent(driver, PROSPECT, Intent.TOUR_RESCHEDULE, "about Friday", **slots)
    send_shortcut(driver, PROSPECT, "no")
    assert (Tour.objects.get().status == "cancelled", not list_handed_off_texts()) == (is_cancelled, is_cancelled)


def test_a_reminder_is_sent_once_and_takes_no_lock_during_quiet_hours(driver):
    properties = Property.objects.filter(slug="juniper")
    book_tour(driver, THURSDAY)
    reminders = Outbound.objects.filter(kind="update", conversation__address=PROSPECT)
    properties.update(quiet_from=time(13), quiet_until=time(16))
    revision = properties.get().revision
    driver.advance_time(hours=28)
    assert (reminders.count(), properties.get().revision) == (0, revision)
    for _ in range(2):
        driver.advance_time(hours=2)
    assert reminders.count() == 1


def test_an_unanswered_offer_to_move_a_tour_is_handed_off(driver):
    book_tour(driver, MONDAY)
    send_intent(driver, PROSPECT, Intent.TOUR_RESCHEDULE, "Monday is out", rejected_time=build_time(MONDAY))
    driver.advance_time(hours=73)
    assert list_handed_off_texts() == ["Monday is out"]
