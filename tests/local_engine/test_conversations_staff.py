"""How the local engine interprets messages from staff and technicians."""

import pytest

from conversations.models import HandOff
from dispatch.work.models import FiledPhoto, TurnoverNote, WorkOrder
from knowledge.models import Section

TOILET_ORDER = {
    "number": 1001,
    "property": "juniper",
    "unit": "207",
    "summary": "Toilet keeps running",
    "reporter": "tasha",
}
TURNOVERS = [
    {"property": "juniper", "unit": "B14"},
    {"property": "juniper", "unit": "330"},
    {"property": "alder", "unit": "4D"},
]


def test_photos_and_notes_sent_while_we_ask_are_all_attached(driver):
    driver.create_records(turnovers=TURNOVERS)
    question = driver.send_message("grace", images=2)
    assert all(location in question.reply for location in ("Juniper Court B14", "Juniper Court 330", "Alder House 4D"))
    driver.send_message("grace", "carpet is stained by the window")
    driver.send_message("grace", images=1)
    assert "Alder House 4D" in driver.send_message("grace", "4d").reply
    assert [filed.turnover.unit.number for filed in FiledPhoto.objects.all()] == ["4D"] * 3
    assert [(note.text, note.author.key) for note in TurnoverNote.objects.all()] == [
        ("carpet is stained by the window", "grace")
    ]


def test_a_reply_to_a_notice_is_never_filed_on_the_turnover(driver):
    driver.create_records(turnovers=TURNOVERS[:1])
    driver.send_message("grace", images=1)
    driver.send_message("+15125550199", "can I talk to a real person")
    assert driver.send_message("grace", "that one is a scam, ignore it").decision.reason == "notice_reply"
    assert not TurnoverNote.objects.exists()


def test_staff_cannot_open_or_touch_work_at_another_property(driver):
    driver.create_records(work_orders=[{**TOILET_ORDER, "property": "alder", "unit": "1C", "reporter": "ivy"}])
    driver.send_message("theo", "open a work order for 2A, the disposal is jammed", to="alder")
    assert "Toilet" not in driver.send_message("theo", "WO-1001 is done", to="alder").reply
    assert [order.status for order in WorkOrder.objects.all()] == ["open"]


def test_a_technician_and_a_resident_agree_a_visit_and_finish_by_text(driver):
    driver.create_records(work_orders=[{**TOILET_ORDER, "assignee": "hector"}])
    driver.send_message("hector", "I can come tomorrow at 10am")
    assert "tomorrow at 10am" in driver.get_outbound_for("tasha")[-1].body
    driver.send_message("tasha", "yes that's fine, the cat is friendly")
    assert "the cat is friendly" in driver.get_outbound_for("hector")[-1].body
    assert WorkOrder.objects.get().status == "scheduled"
    driver.send_message("hector", "done")
    driver.send_message("tasha", "it's still running")
    assert WorkOrder.objects.get().status == "open"
    driver.send_message("hector", "all done")
    driver.send_message("tasha", "4")
    order = WorkOrder.objects.get()
    assert (order.status, order.rating, order.events.filter(kind="note").count()) == ("closed", 4, 0)


FAN_ORDER = {"number": 1002, "property": "juniper", "unit": "B14", "summary": "Ceiling fan wobbles"}
TWO_ASSIGNED_ORDERS = [{**TOILET_ORDER, "assignee": "hector"}, {**FAN_ORDER, "assignee": "hector"}]


def list_order_statuses():
    return [order.status for order in WorkOrder.objects.order_by("number")]


@pytest.mark.parametrize(
    "texts, expected",
    [
        (["207 and b14 are done"], ["done", "done"]),
        (["toilet is fixed, the fan needs a new bracket"], ["done", "open"]),
        (["done in b14, heading to 207"], ["open", "done"]),
        (["done", "both"], ["done", "done"]),
        (["done", "the fan"], ["open", "done"]),
        (["done", "the toilet still needs a flapper"], ["open", "open"]),
    ],
)
def test_each_job_gets_only_the_news_that_is_about_it(driver, texts, expected):
    driver.create_records(work_orders=TWO_ASSIGNED_ORDERS)
    for text in texts:
        driver.send_message("hector", text)
    assert list_order_statuses() == expected


PROGRESS_REPORTS = [
    *("not sure that fixed it", "the tenant cleared out the cabinet", "replaced the valve, hopefully that holds"),
    *("ordered the part", "replaced the washer but it still drips", "swapped the flapper, no change", "is it done?"),
    *("measured for the new one", "done for today, back in the morning", "finished the diagnosis", "fixed one side"),
    *("repaired the line but now the valve leaks", "snaked it and hit something hard", "cleared some of it"),
    *("replaced the valve, will check tomorrow", "tenant says it was fixed", "cambié el empaque pero sigue goteando"),
]
COMPLETION_REPORTS = [
    *("replaced the flapper", "it was still running when I came, fixed now", "fixed. the flapper was cracked"),
    *("swapped the valve, no more leak", "it's fixed, where do I leave the key?", "done, will send the invoice"),
    *("installed a new valve and cleaned up", "you can close it out", "cambié el empaque y ya no gotea"),
]


@pytest.mark.parametrize("text", PROGRESS_REPORTS)
def test_a_progress_report_never_finishes_the_job(driver, text):
    driver.create_records(work_orders=TWO_ASSIGNED_ORDERS[:1])
    driver.send_message("hector", text)
    assert list_order_statuses() == ["open"]


@pytest.mark.parametrize("text", COMPLETION_REPORTS)
def test_a_completion_report_finishes_the_job_after_at_most_one_confirmation(driver, text):
    driver.create_records(work_orders=TWO_ASSIGNED_ORDERS[:1])
    if "Is the job finished?" in driver.send_message("hector", text).reply:
        driver.send_message("hector", "yes")
    assert list_order_statuses() == ["done"]


@pytest.mark.parametrize("sender", ["grace", "hector", "tasha"])
@pytest.mark.parametrize(
    "text, answer",
    [
        ("are grills allowed", "Electric grills are fine"),
        ("can tenants have a grill", "Electric grills are fine"),
        ("is a charcoal grill ok", "Electric grills are fine"),
        ("grill policy", "Electric grills are fine"),
        ("tenant in 207 wants to know if grills are allowed", "Electric grills are fine"),
        ("are hot tubs allowed", None),
    ],
)
def test_a_question_on_the_rules_is_answered_or_handed_off_and_never_filed(driver, portfolio, sender, text, answer):
    body = "Charcoal grills are not allowed on balconies. Electric grills are fine."
    Section.objects.create(property=portfolio["juniper"], title="Grills", body=body, confirmed=True)
    driver.create_records(turnovers=TURNOVERS[:1], work_orders=TWO_ASSIGNED_ORDERS[:1])
    outcome = driver.send_message(sender, text)
    assert answer in outcome.reply if answer else HandOff.objects.get().reason == "not_on_file"
    assert not WorkOrder.objects.get().events.exists()
    assert not TurnoverNote.objects.exists()


@pytest.mark.parametrize(
    "text",
    [
        "ask the tenant if I am allowed to enter",
        "ask her if the dog is allowed outside",
        "I can come tomorrow at 3 if that is allowed",
    ],
)
def test_a_question_for_the_resident_still_reaches_them(driver, text):
    driver.create_records(work_orders=TWO_ASSIGNED_ORDERS[:1])
    driver.send_message("hector", text)
    assert "allowed" in driver.get_outbound_for("tasha")[-1].body


def test_an_answer_that_says_more_is_kept_as_a_note(driver):
    driver.create_records(turnovers=TURNOVERS)
    driver.send_message("grace", images=1)
    driver.send_message("grace", "330, repaint it all")
    assert TurnoverNote.objects.get().text == "330, repaint it all"


@pytest.mark.parametrize("text", ["unit 9999 kitchen", "Alder House kitchen"])
def test_nothing_goes_on_the_active_turnover_when_another_location_is_named(driver, text):
    driver.create_records(turnovers=TURNOVERS)
    driver.send_message("grace", "b14")
    assert driver.send_message("grace", text, images=1).decision.target == "ask"
    assert not FiledPhoto.objects.exists()


def test_an_order_is_opened_only_once_we_know_a_real_unit_and_a_problem(driver):
    driver.create_records(turnovers=TURNOVERS[:1])
    driver.send_message("grace", "b14")
    assert "can't find that unit" in driver.send_message("grace", "open a work order for unit 9999").reply
    assert "What needs fixing" in driver.send_message("grace", "207").reply
    driver.send_message("grace", "the blinds fell down", images=1)
    order = WorkOrder.objects.get()
    assert (order.unit.number, FiledPhoto.objects.get().order) == ("207", order)
    assert order.summary.startswith("the blinds fell down")


def test_photos_held_for_a_vendor_reach_the_manager_with_the_request(driver):
    driver.send_message("vic", images=2)
    driver.send_message("vic", "please open a work order for 207, the valve is corroded")
    assert sum(item.message.photo_count for item in HandOff.objects.get().items.all()) == 2


def test_a_sink_in_a_named_unit_finds_its_job_among_that_units_others(driver):
    sink = {**FAN_ORDER, "number": 1003, "summary": "Sink drains slowly", "assignee": "hector"}
    driver.create_records(work_orders=[TWO_ASSIGNED_ORDERS[1], sink])
    driver.send_message("hector", "the sink in b14 is fixed")
    assert list_order_statuses() == ["open", "done"]
