from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dispatch.reasoners.guard import unsourced_figures
from knowledge.facts import Fact, Knowledge, build_fee_fact
from knowledge.fees import Declaration, convert_to_fee, fee_fields, format_money

SECTIONS = [
    Fact("section:Lease", "Lease", "Leases run 7 to 14 months. Give forty-five days' notice. Dogs up to 45 pounds."),
    Fact("concessions", "Specials", "Six weeks free, or 10% off parking, if signed by April 30."),
    Fact("office_phone", "Office phone", "(512) 555-0180"),
    Fact("office_hours", "Office hours", "Monday to Friday 8:30am to 5:30pm"),
    Fact("application_link", "Application link", "https://example.com/apply/4471"),
]
HYPOTHESIS_SETTINGS = settings(max_examples=150)
amounts = st.decimals(10, 99_999, places=2) | st.integers(10, 99_999).map(Decimal)


def build_knowledge(**values):
    fees = [build_fee_fact(each.name, convert_to_fee(values.get(each.name)), each.declaration) for each in fee_fields()]
    return Knowledge("Park 55", {fact.key: fact for fact in (*fees, *SECTIONS)})


BASE_KNOWLEDGE = build_knowledge(
    security_deposit=450,
    admin_fee=160,
    pet_rent={"amount": 32, "note": "per pet"},
    nsf_fee=29.5,
    storage_fee=0,
    late_fee={"note": "5% of the rent"},
    late_fee_grace_days=4,
    early_termination_multiplier=2,
)


def find_rejected_figures(reply, cited=BASE_KNOWLEDGE.facts, tool_results=()):
    return unsourced_figures(reply, cited, BASE_KNOWLEDGE, tool_results)


@pytest.mark.parametrize(
    "figure",
    [
        "$1,350",
        "$ 1350.00",
        "**$1,350**",
        "1350 dollars",
        "1,350 USD",
        "USD 1350",
        "1350$",
        "$1.35k",
        "＄１，３５０",
        "1350/mo",
        "1,350 a month",
        "thirteen hundred fifty dollars",
        "one thousand three hundred and fifty bucks",
        "1.350 dólares",
        "mil trescientos cincuenta dólares",
        "a deposit of 1350",
    ],
)
def test_fabricated_amount_is_rejected_in_any_format(figure):
    assert find_rejected_figures(f"You would need {figure}.") == ["$1,350"]


@pytest.mark.parametrize(
    ("reply", "figure"),
    [
        ("The deposit is one month's rent.", "1 month's rent"),
        ("It's usually a month’s rent.", "1 month's rent"),
        ("About half a month's rent.", "0.5 months' rent"),
        ("It is one and a half months of rent.", "1.5 months' rent"),
        ("Your first month free!", "1 month's rent"),
        ("Your first month is free!", "1 month's rent"),
        ("El depósito es un mes de renta.", "1 month's rent"),
        ("You pay 3x the rent.", "3 months' rent"),
        ("It goes up eight percent.", "8%"),
        ("Es el ocho por ciento.", "8%"),
        ("We need a thirty-day notice.", "30 days"),
        ("We need two months' notice.", "60 days"),
        ("Refunds take 3 to 4 business days.", "3 days"),
        ("Tiene veintiún días.", "21 days"),
        ("Son once días.", "11 days"),
        ("Eight weeks free.", "56 days"),
        ("It runs about a grand.", "$1,000"),
        ("Expect roughly 1350.", "1350"),
        ("The fee is 5.", "$5"),
        ("Between $450 and 900.", "900"),
        ("That costs $45.", "$45"),
        ("You have 32 days.", "32 days"),
        ("The pet deposit is $32.", "$32"),
        ("The admin fee: $450", "$450"),
        ("With two pets it is $64.", "$64"),
        ("The deposit is $450, the admin fee is $160, and moving costs $610.", "$610"),
        ("That is $610 in total.", "$610"),
        ("$450 + $160 = $620 total.", "$620"),
    ],
)
def test_other_unsourced_figures_are_rejected(reply, figure):
    assert find_rejected_figures(reply) == [figure]


@pytest.mark.parametrize(
    "reply",
    [
        "At Park 55 the security deposit is $450, paid once, and pet rent is $32 a month per pet.",
        "El depósito de seguridad es de cuatrocientos cincuenta dólares.",
        "$450 deposit + $160 admin fee = $610 total.",
        "The deposit is $450 and the admin fee is $160, so that is $610 altogether.",
        "For two pets, pet rent is $32 + $32 = $64 a month.",
        "The returned payment fee is $29.50.",
        "Storage is $0.",
        "The late fee is five percent of the rent, after a 4-day grace period.",
        "Breaking the lease costs two months' rent.",
        "A 12-month lease is fine. You give 45 days' notice.",
        "Your 80 pound dog is over the 45 pound limit.",
        "6 weeks free if you sign by April 30, 2027.",
        "Call (512) 555-0180 from 8:30 am to 5:30 pm, or see https://example.com/apply/4471.",
        "Unit 204 is one of two 2-bedroom homes, and WO-1042 is from March 22nd.",
    ],
)
def test_grounded_replies_pass(reply):
    assert find_rejected_figures(reply) == []


def test_stored_figure_is_accepted_only_when_its_fact_is_cited():
    assert find_rejected_figures("It is $450.", ["admin_fee", "no_such_key"]) == ["$450"]


def test_a_tool_result_is_a_source_but_a_rent_is_not_a_deposit():
    result = ["Unit 330 (1 bed), available 2027-03-22: rent $1,335 a month"]
    assert find_rejected_figures("330 rents for $1,335 from March 22.", [], result) == []
    assert find_rejected_figures("The holding deposit is $1,335.", [], result) == ["$1,335"]


@HYPOTHESIS_SETTINGS
@given(amounts, amounts, st.sampled_from(["${:,}", "${}", "{} dollars", "{:,} dólares", "{} a month"]))
def test_an_amount_passes_exactly_when_it_is_the_cited_one(stored, stated, form):
    knowledge = build_knowledge(parking=stored)
    assert unsourced_figures(f"It is {form.format(stored)}.", ["parking"], knowledge) == []
    rejected = unsourced_figures(f"It is {form.format(stated)}.", ["parking"], knowledge)
    assert rejected == ([] if stated == stored else [format_money(stated)])


@HYPOTHESIS_SETTINGS
@given(amounts, amounts, st.integers(0, 3))
def test_total_passes_only_when_sum_is_correct(first, second, error):
    total = first + second + error
    reply = f"{format_money(first)} + {format_money(second)} = {format_money(total)} total"
    rejected = unsourced_figures(reply, ["admin_fee", "parking"], build_knowledge(admin_fee=first, parking=second))
    assert rejected == ([format_money(total)] if error else [])


@HYPOTHESIS_SETTINGS
@given(st.text(), st.text())
def test_fabricated_amount_is_detected_in_any_surrounding_text(before, after):
    assert "$1,350" in find_rejected_figures(f"{before} $1,350 now {after}")


@pytest.mark.parametrize(
    ("reply", "claims"),
    [
        ("Pet rent is $32 a month, and there's no pet deposit.", ["no pet deposit"]),
        ("We don't charge a security deposit.", ["no security deposit"]),
        ("The application fee is waived.", ["no application fee"]),
        ("No hay depósito de mascota.", ["no pet deposit"]),
        ("There is no storage fee.", []),
        ("I have no pet deposit on file.", []),
        ("No, pet rent is $32 a month.", []),
    ],
)
def test_free_claim_requires_support_in_knowledge(reply, claims):
    assert find_rejected_figures(reply) == claims


def build_knowledge_with_custom_fees():
    values = {
        "Valet trash": {"amount": 28, "note": "valet trash is collected nightly, no glass"},
        "Amenity fee": 40,
        "Bike storage": 15,
        "EV charging (Level 2)": None,
        "Package locker": 0,
        "Guest parking": {"amount": 5, "note": "a night; the first two are free"},
        "Water billing fee": 4,
    }
    facts = [
        build_fee_fact(f"custom:{name}", convert_to_fee(value), Declaration(name)) for name, value in values.items()
    ]
    facts += [
        Fact("section:Utilities", "Utilities", "Water and sewer are included in the rent."),
        Fact("section:Trash", "Trash", "Valet trash comes at night. No trash in the halls."),
        Fact("section:Laundry", "Laundry", "Every home has a washer. The building is smoke-free."),
    ]
    return Knowledge("Park 55", {**BASE_KNOWLEDGE.facts, **{fact.key: fact for fact in facts}})


@pytest.mark.parametrize(
    ("reply", "cited", "claim"),
    [
        *(
            (reply, "custom:Valet trash,section:Trash,section:Utilities", "no valet trash")
            for reply in (
                "Valet trash is free.",
                "There's no charge for valet trash.",
                "Trash pickup is included in your rent.",
                "Valet trash service comes at no extra cost.",
                "We offer complimentary valet trash.",
                "You won't be charged for trash.",
                "There is no trash fee.",
                "Valet trash doesn't cost anything.",
                "Your rent covers water, sewer and valet trash.",
                "Valet trash, water and sewer are all included.",
                "We have valet trash. It's free!",
                "Valet trash is picked up nightly and is included.",
                "El servicio de valet trash no tiene costo.",
            )
        ),
        ("Yes, that's free.", "custom:Valet trash", "no valet trash"),
        ("La recolección de basura está incluida.", "custom:Valet trash", "no valet trash"),
        ("The amenities are free to use.", "section:Laundry", "no amenity fee"),
        ("Bike storage is free.", "storage_fee", "no bike storage"),
        ("EV charging is on us.", "section:Laundry", "no ev charging (level 2)"),
        ("There is no fee for the sauna.", "section:Laundry", "no charge"),
    ],
)
def test_free_claim_about_custom_fee_is_rejected_in_any_wording(reply, cited, claim):
    assert unsourced_figures(reply, cited.split(","), build_knowledge_with_custom_fees()) == [claim]


@pytest.mark.parametrize(
    ("reply", "cited"),
    [
        ("Valet trash is not included in the rent: it is $28.", "custom:Valet trash"),
        ("Valet trash isn't free, and it can't be waived.", "custom:Valet trash"),
        ("Valet trash is $28, so feel free to use it.", "custom:Valet trash"),
        ("Valet trash is $28, and water is included.", "custom:Valet trash,section:Utilities"),
        ("Valet trash is included in that total.", "custom:Valet trash"),
        ("Your monthly costs include valet trash at $28.", "custom:Valet trash"),
        ("Please leave no trash in the halls.", "section:Trash"),
        ("The package locker is free.", "custom:Package locker"),
        ("There's no charge for that.", "custom:Package locker"),
        ("Storage is free, but bike storage is $15.", "storage_fee,custom:Bike storage"),
        ("Guest parking is free for the first two.", "custom:Guest parking"),
        ("A washer is included, and we are smoke free. Are you free on Friday?", "section:Laundry"),
        ("If you pay within 4 days you won't be charged a late fee.", "late_fee,late_fee_grace_days"),
        ("You get six weeks of free rent.", "concessions"),
        ("I can't say whether EV charging is free.", "section:Laundry"),
    ],
)
def test_supported_free_claims_pass(reply, cited):
    assert unsourced_figures(reply, cited.split(","), build_knowledge_with_custom_fees()) == []
