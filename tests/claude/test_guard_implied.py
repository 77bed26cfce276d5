"""The guard detects implied fee waivers, which neither contain "free" nor name a stored fee."""

import pytest

from dispatch.reasoners.guard import unsourced_figures
from knowledge.facts import Fact, Knowledge
from tests.claude.test_guard import BASE_KNOWLEDGE

POLICY = (
    "Water and sewer are included in the rent, and residents pay for internet. There is a gym. Homes have a washer."
)
KNOWLEDGE = Knowledge("Park 55", {**BASE_KNOWLEDGE.facts, "section:Living": Fact("section:Living", "Living", POLICY)})


def find_rejected_figures(reply):
    return unsourced_figures(reply, ["section:Living"], KNOWLEDGE)


@pytest.mark.parametrize(
    ("reply", "claim"),
    [
        ("Parking is on us.", "no parking"),
        ("Every home comes with a parking spot.", "no parking"),
        ("Water is included. So is parking.", "no parking"),
        ("El estacionamiento corre por nuestra cuenta.", "no parking"),
        ("We take care of the application fee.", "no application fee"),
        ("You don't need to pay a pet fee.", "no pet fee"),
        ("The gym is included in your rent.", "no charge"),
        ("Using the pool won't cost you anything.", "no charge"),
        ("You can park without paying a cent.", "no charge"),
        ("Water, sewer and wifi are included.", "no charge"),
        ("Electricity is covered.", "no charge"),
    ],
)
def test_one_free_item_does_not_support_another_waiver(reply, claim):
    assert find_rejected_figures(reply) == [claim]


@pytest.mark.parametrize(
    "reply",
    [
        "Water is on us.",
        "El agua está incluida en la renta.",
        "Water is included and you pay for internet.",
        "Water is included. So is sewer.",
        "Water is included. We have a gym too.",
        "Every home comes with a washer.",
        "Storage won't cost you anything.",
        "Internet is not included.",
    ],
)
def test_paraphrase_of_stored_waiver_passes(reply):
    assert find_rejected_figures(reply) == []


@pytest.mark.parametrize(
    ("title", "policy"), [("Amenities", "We have a gym. It is free."), ("Gym", "Free for residents.")]
)
def test_policy_title_or_previous_sentence_can_identify_waived_item(title, policy):
    knowledge = Knowledge("Park 55", {**BASE_KNOWLEDGE.facts, "section": Fact("section", title, policy)})
    assert unsourced_figures("The gym is free.", ["section"], knowledge) == []
    assert unsourced_figures("We have a pool. It is free.", ["section"], knowledge) == ["no charge"]
