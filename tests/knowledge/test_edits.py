import pytest
from django.core.exceptions import ValidationError

from knowledge import edits
from knowledge.changelog import StaleEditError, get_latest_edit_id
from knowledge.facts import load_knowledge
from knowledge.portfolio.models import User

CHANGES = {
    "fee": lambda p, n, **options: edits.set_fee(p, "parking", n, **options),
    "hours": lambda p, n, **options: edits.set_detail(p, "office_hours", f"{n} hours a week", **options),
    "phone": lambda p, n, **options: edits.set_detail(p, "office_phone", f"512 555 01{n}", **options),
    "custom fee": lambda p, n, **options: edits.save_custom_fee(p, "Bike room", n, **options),
    "new custom fee": lambda p, n, **options: edits.save_custom_fee(p, "Sauna", n, **options),
    "section": lambda p, n, **options: edits.save_section(p, "Guests", f"Up to {n} nights.", **options),
    "special": lambda p, n, **options: edits.save_concession(
        p, f"{n} days free.", pk=p.concessions.get().pk, **options
    ),
    "unit": lambda p, n, **options: edits.set_unit(
        p.units.get(number="330"), rent=n, term_prices={6: "$1,500"}, **options
    ),
}


@pytest.fixture
def juniper(portfolio):
    return portfolio["juniper"]


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_every_change_is_logged_and_can_be_undone(juniper, change):
    user, before = User.objects.create(username="grace"), load_knowledge(juniper)
    edit = change(juniper, 77, user=user)
    assert load_knowledge(juniper) != before
    assert edit.user == user and "77" in edit.after_text and "77" not in edit.before_text
    assert change(juniper, 77) is None
    edit.refresh_from_db()
    edits.undo_knowledge_edit(edit)
    assert load_knowledge(juniper) == before


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_stale_edit_or_undo_never_overwrites_a_newer_change(juniper, change):
    seen = get_latest_edit_id(juniper)
    first = change(juniper, 11, seen=seen)
    with pytest.raises(StaleEditError, match="11"):
        change(juniper, 22, seen=seen)
    change(juniper, 33)
    with pytest.raises(StaleEditError, match="33"):
        edits.undo_knowledge_edit(first)


def test_a_change_to_another_fee_does_not_make_an_edit_stale(juniper):
    seen = get_latest_edit_id(juniper)
    edits.set_fee(juniper, "parking", 10)
    assert edits.set_fee(juniper, "admin_fee", 20, seen=seen).after_text == "$20"


def test_undo_restores_deleted_section(juniper):
    before = load_knowledge(juniper)
    edit = edits.delete_knowledge_row(juniper.sections.get(title="Smoking"))
    assert "section:Smoking" not in load_knowledge(juniper).facts
    edits.undo_knowledge_edit(edit)
    assert load_knowledge(juniper) == before


def test_another_propertys_row_cannot_be_edited_by_its_id(portfolio):
    with pytest.raises(StaleEditError):
        edits.save_section(portfolio["alder"], "Mine", "Now.", pk=portfolio["juniper"].sections.first().pk)


@pytest.mark.parametrize(
    "change",
    [
        lambda p: edits.set_fee(p, "property", 5),
        lambda p: edits.set_detail(p, "application_link", "javascript:alert(1)"),
        lambda p: edits.set_detail(p, "office_phone", "555"),
        lambda p: edits.save_custom_fee(p, "late FEE", 5),
        lambda p: edits.save_custom_fee(p, "Sauna", 5, frequency="fortnight"),
        lambda p: edits.save_section(p, "Empty", " "),
        lambda p: edits.save_section(p, "guests", "Renamed.", pk=p.sections.get(title="Smoking").pk),
        lambda p: edits.set_unit(p.units.first(), rent="call us"),
        lambda p: edits.set_unit(p.units.first(), term_prices={"half a year": 1500}),
    ],
)
def test_invalid_value_is_rejected_without_changes(juniper, change):
    before = load_knowledge(juniper), get_latest_edit_id(juniper)
    with pytest.raises(ValidationError):
        change(juniper)
    assert (load_knowledge(juniper), get_latest_edit_id(juniper)) == before


def test_copy_fees_replaces_existing_values_only_with_overwrite(portfolio):
    alder, juniper = portfolio["alder"], portfolio["juniper"]
    edits.copy_fees(alder, juniper)
    facts = load_knowledge(alder).facts
    assert (facts["nsf_fee"].text, facts["admin_fee"].text) == ("$29", "no such fee")
    assert facts["custom:Bike room"].text == "$17 a month"
    edits.copy_fees(alder, juniper, overwrite=True)
    assert load_knowledge(alder).facts["admin_fee"].text == "$160"


def test_filling_in_a_blank_fee_can_be_undone(juniper):
    edits.set_fee(juniper, "parking", None)
    edits.undo_knowledge_edit(edits.set_fee(juniper, "parking", 45))
    assert not load_knowledge(juniper).facts["parking"].on_file
