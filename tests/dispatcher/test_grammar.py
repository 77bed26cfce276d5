"""Hypothetical statements and questions that use the words of a request create no request."""

import pytest

from conversations.models import HandOff
from dispatch.work.models import WorkOrder

VISITOR = "+15125550777"


@pytest.fixture
def order(driver):
    home = {"property": "juniper", "unit": "118", "reporter": "bill", "assignee": "hector", "age_hours": 30}
    driver.create_records(work_orders=[{"number": 1001, "summary": "Dryer won't heat", **home}])
    return WorkOrder.objects.get()


@pytest.mark.parametrize(
    "text",
    [
        "may tenants repaint the kitchen",
        "would it be okay to swap the bathroom faucet for a nicer one",
        "thinking about putting peel and stick flooring in the kitchen",
        "are we liable if the window gets cracked",
        "if our oven ever dies who should we text",
    ],
)
def test_permission_request_or_hypothetical_fault_opens_no_order(driver, text):
    driver.send_message("bill", text)
    assert not WorkOrder.objects.exists()
    assert HandOff.objects.get().reason == "not_on_file"


@pytest.mark.parametrize(
    "text",
    [
        "can I replace the cracked toilet seat",
        "are we responsible if the washer is leaking",
        "could we have the living room repainted",
        "may I get my blinds replaced",
    ],
)
def test_report_phrased_as_question_opens_order(driver, text):
    driver.send_message("bill", text)
    assert WorkOrder.objects.count() == 1


@pytest.mark.parametrize("text", ["the hallway looks beautiful with the fresh paint", "I'll be away all next week"])
def test_praise_or_news_goes_to_the_office(driver, text):
    driver.send_message("bill", text)
    assert not WorkOrder.objects.exists()
    assert HandOff.objects.get().reason == "office"


@pytest.mark.parametrize(
    "text",
    [
        "hopefully it's fixed before Monday",
        "message me when the dryer is fixed",
        "praying this gets fixed soon",
        "we need it working by tonight",
        "it worked for about an hour",
        "has it been repaired",
        "please do not cancel the request",
        "should we cancel or wait",
        "should I try fixing it myself",
    ],
)
def test_repair_stays_open_until_resident_reports_it_resolved(driver, order, text):
    assert driver.send_message("bill", text).decision.work_order == order.number
    assert WorkOrder.objects.get().status == order.status


@pytest.mark.parametrize("text", ["no need to come, it's working", "could you cancel the dryer repair?"])
def test_a_resident_can_still_end_a_repair(driver, order, text):
    driver.send_message("bill", text)
    assert WorkOrder.objects.get().status in ("done", "cancelled")


@pytest.mark.parametrize(
    "text",
    [
        "I'll mark it complete after a test load",
        "aiming to get the dryer done today",
        "I might have to pass on this one",
    ],
)
def test_a_technicians_plan_is_only_a_note(driver, order, text):
    driver.send_message("hector", text)
    after = WorkOrder.objects.get()
    assert (after.status, after.assignee) == (order.status, order.assignee)


def test_cancelling_a_repair_is_not_priced_as_breaking_the_lease(driver, order):
    assert "termination" not in driver.send_message("bill", "is there a fee if I cancel").reply
    assert "termination" in driver.send_message("bill", "is there a fee if I cancel my lease").reply


def test_asking_whether_the_office_is_open_offers_no_tour(driver):
    assert "Office hours" in driver.send_message(VISITOR, "will you be open on Sunday").reply
