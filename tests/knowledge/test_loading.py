import json
import re

import pytest
from django.apps import apps
from django.core.management import CommandError, call_command

from knowledge import edits
from knowledge.facts import load_knowledge
from knowledge.portfolio.loading import PortfolioError, load_portfolio
from knowledge.portfolio.models import Address, Person, Property, User
from propflow.evals.scenarios import PORTFOLIO


@pytest.fixture
def write_modified_portfolio(tmp_path):
    """Writes the example portfolio with one value replaced, and returns its path."""

    def write_portfolio(json_path, value):
        content = node = json.loads(PORTFOLIO.read_text(encoding="utf-8"))
        *steps, last = (int(step) if step.isdigit() else step for step in re.findall(r"\w+", json_path))
        for step in steps:
            node = node[step]
        node[last] = value
        path = tmp_path / "portfolio.json"
        path.write_text(json.dumps(content), encoding="utf-8-sig")
        return path

    return write_portfolio


def get_row_ids():
    models = [*apps.get_app_config("knowledge").get_models(), *apps.get_app_config("portfolio").get_models()]
    return {model: set(model.objects.values_list("pk")) for model in models if model.__name__ != "OnCall"}


def test_loading_is_idempotent(portfolio):
    before = get_row_ids(), load_knowledge(portfolio["juniper"])
    load_portfolio(PORTFOLIO)
    assert (get_row_ids(), load_knowledge(portfolio["juniper"])) == before
    assert [entry.person.key for entry in portfolio["juniper"].on_call.all()] == ["theo", "grace"]


def test_reloading_keeps_what_staff_verified_or_filled_in(portfolio, write_modified_portfolio):
    alder, user = portfolio["alder"], User.objects.create(username="grace")
    Address.objects.create(person=Person.objects.get(key="grace"), value="+15125550188", verified=True)
    edits.set_fee(alder, "parking", 40, user=user)
    edits.save_section(alder, "Grills", "No grills.", user=user)
    load_portfolio(write_modified_portfolio("people[0].phones", ["(512) 555-0177"]))
    phones = Address.objects.filter(person__key="grace", value__startswith="+").values_list("value", flat=True)
    assert set(phones) == {"+15125550177", "+15125550188"}
    facts = load_knowledge(alder).facts
    assert (facts["parking"].text, facts["section:Grills"].text) == ("$40 a month", "No grills.")


def test_rows_omitted_from_list_are_deleted(portfolio, write_modified_portfolio):
    load_portfolio(write_modified_portfolio("properties[0].concessions", "Free parking."))
    assert load_knowledge(portfolio["juniper"]).facts["concessions"].text == "Free parking."
    load_portfolio(write_modified_portfolio("people[1].roles", []))
    assert not Person.objects.get(key="theo").roles.exists()


@pytest.mark.parametrize(
    ("json_path", "value"),
    [
        ("properties[1].timezone", "Mars/Olympus"),
        ("properties[1].sms", "+15125550100"),
        ("properties[1].office_phone", "12"),
        ("properties[1].pricing_details.admin_fee", -5),
        ("properties[1].pricing_details.admn_fee", 5),
        ("properties[1].units[0].rent", "soon"),
        ("properties[1].units[0].available_on", "2027-02-30"),
        ("properties[1].on_call", ["nobody"]),
        ("properties[1].colour", "red"),
        ("people[6].roles[0].unit", "999"),
        ("people[6].roles[0].property", "nowhere"),
        ("people[6].emails[0]", "not an address"),
    ],
)
def test_validation_error_names_json_path_and_rolls_back(db, write_modified_portfolio, json_path, value):
    with pytest.raises(PortfolioError, match=re.escape(json_path)):
        load_portfolio(write_modified_portfolio(json_path, value))
    assert not Property.objects.exists()


@pytest.mark.parametrize("content", [b"", b"{", b"[]", b"\xff\xfe{}", b"[" * 10_000, None])
def test_invalid_file_raises_single_line_error(tmp_path, content):
    path = tmp_path / "portfolio.json"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(PortfolioError, match=r"portfolio\.json: [^\n]+\Z"):
        load_portfolio(path)


def test_command_prints_counts_or_error(transactional_db, write_modified_portfolio, capsys):
    with pytest.raises(CommandError, match="appears 2 times. Nothing was loaded"):
        call_command("load_portfolio", write_modified_portfolio("people[1].key", "grace"))
    call_command("load_portfolio", PORTFOLIO)
    assert "Properties: 2" in capsys.readouterr().out
