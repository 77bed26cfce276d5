"""How the local engine interprets messages about tours."""

import pytest

from conversations.models import HandOff
from dispatch.work.models import Tour

VISITOR = "+15125550199"


def get_tour_status_and_time():
    tour = Tour.objects.get()
    return tour.status, tour.property.local(tour.starts_at).strftime("%a %H:%M")


@pytest.mark.parametrize(
    "text", ["I can't do Thursday at 2", "what's the first month's rent", "anything else on Wednesday?", "neither"]
)
def test_only_a_choice_books_a_time(driver, text):
    driver.send_message(VISITOR, "I'd like a tour")
    driver.send_message(VISITOR, text)
    assert not Tour.objects.exists()


def test_times_that_did_not_suit_are_not_offered_again(driver):
    first, second = (driver.send_message(VISITOR, text).reply for text in ("I'd like a tour", "none of those"))
    offers = [{row[3:] for row in reply.splitlines() if row[:1].isdigit()} for reply in (first, second)]
    assert [len(each) for each in offers] == [3, 3]
    assert not offers[0] & offers[1]


@pytest.mark.parametrize(
    "texts, expected",
    [
        (["cancel it and book Thursday at 11 instead"], ("booked", "Thu 11:00")),
        (["please do not cancel my tour"], ("confirmed", "Fri 14:00")),
        (["we may need to cancel, I'll know tonight"], ("booked", "Fri 14:00")),
        (["what if we have to cancel the showing"], ("booked", "Fri 14:00")),
        (["what time is my tour?"], ("booked", "Fri 14:00")),
        (["can we make it 4"], ("booked", "Fri 16:00")),
        (["I need to reschedule my tour", "never mind"], ("confirmed", "Fri 14:00")),
    ],
)
def test_a_booked_tour_changes_only_as_asked(driver, texts, expected):
    for text in ("This is Jo Park, can I tour Friday at 2?", *texts):
        driver.send_message(VISITOR, text)
    assert get_tour_status_and_time() == expected


def test_a_caller_id_cannot_cancel_a_tour(driver):
    driver.send_message(VISITOR, "Can I tour Friday at 2?")
    driver.send_message(VISITOR, "I need to cancel my tour", channel="voice")
    assert get_tour_status_and_time() == ("booked", "Fri 14:00")
    assert HandOff.objects.count() == 1


def test_a_name_given_earlier_is_not_asked_for_again(driver):
    driver.send_message(VISITOR, "This is Jo Park, I'd like a tour")
    assert "name" not in driver.send_message(VISITOR, "2").reply
    assert Tour.objects.get().name == "Jo Park"
