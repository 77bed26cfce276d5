"""An emergency follows its work order, and is paged for as long as it is unacknowledged."""

from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from conversations.models import Outbound, Verification
from dispatch.pipeline.verification import confirm_claim
from dispatch.work import orders, visits
from dispatch.work.models import Emergency, WorkOrder
from dispatch.work.timeline import ChangeSource
from knowledge.portfolio.models import Lease, Person, User
from tests.dashboard.fixtures import juniper, make_user, sign_in  # noqa: F401

GAS_REPORT, UNKNOWN_PHONE = "I smell gas in my kitchen", "+15125550199"


def build_source(key):
    return ChangeSource(Person.objects.get(key=key))


def get_order(number=1001):
    return WorkOrder.objects.get(pk=number)


def query_queued_pages():
    return Outbound.objects.filter(kind="page", status="queued").order_by("not_before", "id")


def get_last_status(emergency):
    row = Outbound.objects.filter(about_kind="emergency", about_id=emergency.pk, kind="safety").order_by("id").last()
    return row.body if row else ""


ORDER_ENDINGS = {
    "cancel": lambda order: orders.cancel_order(order, build_source("grace")),
    "close": lambda order: orders.close_by_staff(order, build_source("grace")),
    "finish": lambda order: visits.mark_order_done(order, "Fixed", build_source("theo")),
    "confirm": lambda order: visits.confirm_fix(order, "Fixed", build_source("tasha")),
}
ORDER_RELEASES = {
    "decline": lambda order: visits.decline_order(order, "Not mine", build_source("theo")),
    "unassign": lambda order: orders.assign_order(order, None, build_source("sloane")),
    "reassign": lambda order: orders.assign_order(order, build_source("grace").actor, build_source("sloane")),
}


@pytest.mark.parametrize("ending", ORDER_ENDINGS)
def test_ending_the_order_stops_pages_and_reopening_it_resumes_them(driver, ending):
    driver.send_message("tasha", GAS_REPORT)
    ORDER_ENDINGS[ending](get_order())
    driver.advance_time(minutes=30)
    assert not query_queued_pages() and not Outbound.objects.filter(body__contains="responding")
    assert "has ended" in driver.send_message("theo", "ACK").reply
    orders.reopen_order(get_order(), build_source("grace"))
    assert query_queued_pages()[0].not_before <= timezone.now()


@pytest.mark.parametrize("release", ORDER_RELEASES)
def test_losing_the_responder_resumes_paging(driver, release):
    driver.send_message("tasha", GAS_REPORT)
    driver.send_message("theo", "ACK")
    ORDER_RELEASES[release](get_order())
    page, emergency = query_queued_pages()[0], Emergency.objects.get()
    assert page.person.key == "grace" and page.not_before <= timezone.now()
    assert emergency.acknowledged_at is None and "no longer" in get_last_status(emergency)


def test_a_responder_who_delegates_keeps_the_emergency(driver):
    driver.send_message("tasha", GAS_REPORT)
    driver.send_message("theo", "ACK")
    orders.assign_order(get_order(), build_source("wen").actor, build_source("theo"))
    assert not query_queued_pages()


def test_taking_the_order_from_its_responder_transfers_the_emergency(driver):
    driver.send_message("tasha", GAS_REPORT)
    driver.send_message("theo", "ACK")
    orders.assign_order(get_order(), build_source("grace").actor, build_source("grace"))
    assert Emergency.objects.get().acknowledged_by.key == "grace" and not query_queued_pages()
    assert "no longer have" in driver.get_outbound_for("theo")[-1].body


@pytest.mark.parametrize("is_target_done", [False, True])
def test_merging_keeps_paging_and_the_old_number_still_acknowledges(driver, is_target_done):
    driver.send_message("tasha", "my kitchen faucet is dripping")
    if is_target_done:
        ORDER_ENDINGS["finish"](get_order())
    driver.send_message("tasha", GAS_REPORT)
    orders.merge_orders(get_order(1002), get_order(), build_source("grace"))
    driver.advance_time(minutes=30)
    assert "WO-1001" in query_queued_pages().filter(not_before__gt=timezone.now())[0].body
    driver.send_message("theo", "ACK 1002")
    assert Emergency.objects.get().acknowledged_by.key == "theo"


def test_pages_repeat_after_the_pms(driver):
    driver.send_message("tasha", GAS_REPORT)
    start = timezone.now()
    for _ in range(20):
        driver.advance_time(minutes=1)
    schedule = [(page.person.key, (page.not_before - start) // timedelta(minutes=1)) for page in query_queued_pages()]
    assert schedule[4:] == [("theo", 15), ("grace", 20), ("grace", 25), ("sloane", 25)]


def test_emergencies_stored_by_release_0_1_0_remain_valid(driver):
    """That release stored no page payload, and left an emergency unacknowledged when its order ended."""
    driver.send_message("tasha", GAS_REPORT)
    driver.send_message("bill", "someone is breaking into my apartment")
    Outbound.objects.filter(kind="page").update(payload={})
    WorkOrder.objects.filter(pk=1002).update(status="cancelled")
    driver.advance_time(minutes=11)
    driver.send_message("theo", "ACK")
    assert list(Emergency.objects.order_by("id").values_list("acknowledged_by__key", flat=True)) == ["theo", None]
    assert not query_queued_pages()


@pytest.mark.parametrize("text", ["207", "I'm in unit 207", "the gas smell is in apartment 207", "estoy en el 207"])
def test_unknown_senders_order_gets_its_unit(driver, text):
    driver.send_message(UNKNOWN_PHONE, "I smell gas")
    driver.send_message(UNKNOWN_PHONE, text)
    assert WorkOrder.objects.get().unit.number == "207"
    assert driver.get_outbound_for("theo", kind="update")[0].not_before <= timezone.now()
    assert "207" in query_queued_pages().last().body


def test_raising_a_flag_after_its_claim_is_confirmed_upgrades_the_order(driver, sign_in):  # noqa: F811
    driver.send_message(UNKNOWN_PHONE, "my smoke alarm keeps going off")
    driver.send_message(UNKNOWN_PHONE, "Tasha Greene, unit 207")
    client, flag = sign_in("admin"), Emergency.objects.get(sure=False)
    lease = Lease.objects.get(person__key="tasha")
    confirm_claim(Verification.objects.get(), lease, User.objects.get(), method="called_back")
    assert WorkOrder.objects.get().priority != "emergency"
    client.post(f"/emergencies/{flag.pk}/raise/")
    assert WorkOrder.objects.get().priority == "emergency" and "WO-1001" in query_queued_pages()[0].body


ORDER_ACTIONS = {
    **ORDER_ENDINGS,
    **ORDER_RELEASES,
    "reopen": lambda order: orders.reopen_order(order, build_source("grace")),
    "merge": lambda order: orders.merge_orders(order, get_order(), build_source("grace")),
}
REPORTS = st.tuples(
    st.just("text"),
    st.sampled_from(["tasha", "bill", UNKNOWN_PHONE]),
    st.sampled_from([GAS_REPORT, "there is a fire in my kitchen"]),
)
REPLIES = st.tuples(
    st.just("text"),
    st.sampled_from(["theo", "theo", "grace"]),
    st.sampled_from(["ACK", "ACK ALL", "ACK 1001", "ACK 1002", "I can't make it", "NO 1001", "what?"]),
)
ACTIONS = st.one_of(
    REPORTS,
    REPLIES,
    st.tuples(st.just("order"), st.sampled_from(list(ORDER_ACTIONS)), st.sampled_from([1001, 1002])),
    st.tuples(st.just("wait"), st.sampled_from([1, 6, 90]), st.sampled_from(["sent", "failed"])),
)


def apply_action(driver, action):
    match action:
        case "text", sender, text:
            driver.send_message(sender, text)
        case "order", name, number:
            order = WorkOrder.objects.filter(pk=number).first()
            if order and (order.status in order.UNFINISHED or name == "reopen"):
                try:
                    ORDER_ACTIONS[name](order)
                except orders.OrderError:
                    assert name == "merge"
        case "wait", minutes, status:
            driver.clock.shift(timedelta(minutes=minutes))
            query_queued_pages().filter(not_before__lte=timezone.now()).update(status=status)
            driver.advance_time(seconds=1)


@settings(max_examples=40, suppress_health_check=list(HealthCheck))
@given(report=REPORTS, actions=st.lists(ACTIONS, min_size=4, max_size=10))
def test_paging_invariants_hold_after_any_sequence_of_actions(driver, report, actions):
    with transaction.atomic():
        for action in [report, *actions]:
            apply_action(driver, action)
            queued = [set(page.payload["emergency_ids"]) for page in query_queued_pages()]
            waiting_ids = set(Emergency.objects.filter(acknowledged_at=None).values_list("pk", flat=True))
            assert waiting_ids <= set().union(*queued), "an unacknowledged emergency has no pending page"
            assert all(covered & waiting_ids for covered in queued), "a pending page covers no waiting emergency"
            for emergency in Emergency.objects.all():
                if "is responding" in get_last_status(emergency):
                    assert emergency.acknowledged_by and emergency.order.status != "cancelled"
                    assert emergency.order.assignee or emergency.ended_at
        transaction.set_rollback(True)
