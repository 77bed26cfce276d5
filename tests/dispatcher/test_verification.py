import threading

import pytest
from django.db import connection

from conversations.models import HandOff, Verification
from conversations.state import query_visible_history
from dispatch.pipeline import verification
from dispatch.work.models import WorkOrder
from dispatch.work.verification import VerificationError, rank_leases, revoke_claim
from knowledge.portfolio.models import Address, Lease, Person, Unit, User

UNKNOWN_PHONE = "+15125550199"
RESIDENCY_CLAIM = "This is Bill Tully in 118, my bathroom fan stopped working"


@pytest.fixture
def pm(portfolio):
    return User.objects.create(username="grace", access="pm", person=Person.objects.get(key="grace"))


def confirm_closest_lease(user, **more):
    claim = Verification.objects.get()
    verification.confirm_claim(claim, rank_leases(claim)[0].lease, user, method="called", **more)


def test_the_reply_is_the_same_whether_or_not_the_claim_matches_a_lease(driver):
    claims = [
        RESIDENCY_CLAIM,
        RESIDENCY_CLAIM.replace("Bill Tully", "Zed Quill"),
        RESIDENCY_CLAIM.replace("118", "999"),
    ]
    assert len({driver.send_message(f"+1512555019{index}", claim).reply for index, claim in enumerate(claims)}) == 1
    assert Verification.objects.filter(status="pending").count() == 3


@pytest.mark.parametrize(
    "claim_text, key",
    [
        ("bill tully 118", "bill"),
        ("ANDRES PENA apt b-9", "andres"),
        ("Natsha Grear, #207", "tasha"),
        ("Zhao Wen 207", "wen"),
    ],
)
def test_names_match_loosely(driver, claim_text, key):
    driver.send_message(UNKNOWN_PHONE, "I live here and my sink is clogged")
    driver.send_message(UNKNOWN_PHONE, claim_text)
    assert rank_leases(Verification.objects.get(status="pending"))[0].lease.person.key == key


def test_confirming_files_the_request_with_its_photos_and_can_retire_the_old_number(driver, pm):
    driver.send_message(UNKNOWN_PHONE, RESIDENCY_CLAIM)
    driver.send_message(UNKNOWN_PHONE, images=2)
    assert not WorkOrder.objects.exists()
    confirm_closest_lease(pm, retire=Address.objects.get(person__key="bill"))
    order = WorkOrder.objects.get()
    assert (order.unit.number, order.reporter.key, order.photos.count()) == ("118", "bill", 2)
    assert "WO-1001" in driver.get_outbound_for("bill")[-1].body
    assert [each.value for each in order.reporter.addresses.all()] == [UNKNOWN_PHONE]
    assert [each.kind for each in Verification.objects.get().events.all()] == [
        "submitted",
        "confirmed",
        "retired_number",
    ]


def test_a_number_added_to_the_lease_while_the_claim_waits_confirms_it(driver):
    driver.send_message(UNKNOWN_PHONE, RESIDENCY_CLAIM)
    driver.advance_time(seconds=5)
    assert Verification.objects.get().status == "pending"
    Address.objects.create(person=Person.objects.get(key="bill"), value="(512) 555-0199")
    driver.advance_time(seconds=5)
    assert (Verification.objects.get().method, WorkOrder.objects.get().unit.number) == ("phone_match", "118")


def test_a_former_residents_number_and_spoofed_mail_confirm_nothing(driver):
    driver.send_message("colby", "This is Colby Marsh in B14, the stove is broken")
    driver.send_message(
        "edith", "This is Edith Lindqvist in 215, the stove is broken", channel="email", authenticated=False
    )
    driver.advance_time(seconds=5)
    assert list(Verification.objects.values_list("status", flat=True)) == ["pending", "pending"]


def test_a_claim_that_is_never_completed_still_reaches_staff_who_are_reminded_once(driver):
    driver.send_message(UNKNOWN_PHONE, "I live here and my sink is clogged")
    assert driver.get_outbound_for("grace") == []
    for _ in range(3):
        driver.advance_time(hours=5)
    assert ["Overdue" in row.body for row in driver.get_outbound_for("grace")] == [False, True]


def test_a_rejection_gives_the_offices_number_and_leaves_a_hand_off(driver, pm):
    claim_result = driver.send_message(UNKNOWN_PHONE, RESIDENCY_CLAIM)
    verification.reject_claim(Verification.objects.get(), pm)
    assert "555-0180" in claim_result.message.replies.latest("id").body
    assert HandOff.objects.get().reason == "verification"


def test_a_repair_can_be_filed_without_linking_anyone(driver, pm):
    driver.send_message(UNKNOWN_PHONE, RESIDENCY_CLAIM, images=1)
    verification.open_order_without_linking(Verification.objects.get(), Unit.objects.get(number="118"), pm)
    assert WorkOrder.objects.get().photos.count() == 1
    assert "1001" not in driver.send_message(UNKNOWN_PHONE, "any update on my repair?").reply


def test_an_added_occupant_becomes_a_resident(driver, pm):
    driver.send_message(UNKNOWN_PHONE, "This is Zed Quill in 118, my bathroom fan stopped working")
    verification.add_occupant(
        Verification.objects.get(), Unit.objects.get(number="118"), "Zed Quill", pm, method="lease_holder"
    )
    assert driver.send_message(UNKNOWN_PHONE, "any update on my repair?").decision.tier == "resident"


def test_claim_cannot_be_linked_to_staff_member(driver, pm):
    driver.send_message(UNKNOWN_PHONE, "This is Sloane Avery in 103, my sink is clogged")
    with pytest.raises(VerificationError, match="also works here"):
        confirm_closest_lease(pm)
    assert Verification.objects.get().status == "pending"


def test_revoking_a_link_hides_the_earlier_history(driver, pm):
    driver.send_message(UNKNOWN_PHONE, RESIDENCY_CLAIM)
    confirm_closest_lease(pm)
    driver.advance_time(minutes=1)
    revoke_claim(Verification.objects.get(), pm)
    asked = driver.send_message(UNKNOWN_PHONE, "any update on my repair?")
    assert asked.decision.tier == "claimant" and "1001" not in asked.reply
    asked.message.conversation.refresh_from_db()
    assert [len(list(rows)) for rows in query_visible_history(asked.message.conversation)] == [1, 1]


def test_phone_shared_across_units_prompts_for_unit(driver):
    Address.objects.create(person=Person.objects.get(key="farid"), value="+15125550113")
    assert driver.send_message("bill", "the bedroom blinds fell down", images=1).decision.reason == "unit_unknown"
    driver.send_message("bill", "322")
    order = WorkOrder.objects.get()
    assert (order.unit.number, order.reporter.key, order.photos.count()) == ("322", "farid", 1)


def test_phone_shared_within_unit_needs_no_prompt(driver):
    Address.objects.create(person=Person.objects.get(key="wen"), value="+15125550110")
    assert driver.send_message("tasha", "the bedroom blinds fell down").decision.target == "new"


@pytest.mark.django_db(transaction=True)
def test_concurrent_staff_decisions_have_one_outcome(driver, pm):
    driver.send_message(UNKNOWN_PHONE, RESIDENCY_CLAIM)
    claim, lease = Verification.objects.get(), Lease.objects.get(person__key="bill")
    together, refused = threading.Barrier(2), []

    def decide(decision):
        together.wait()
        try:
            decision()
        except VerificationError as error:
            refused.append(error)
        finally:
            connection.close()

    decisions = [
        lambda: verification.confirm_claim(claim, lease, pm, method="called"),
        lambda: verification.reject_claim(claim, pm),
    ]
    threads = [threading.Thread(target=decide, args=[each]) for each in decisions]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert len(refused) == 1
    assert WorkOrder.objects.count() + HandOff.objects.count() == 1
