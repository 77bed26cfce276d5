import json

import pytest
from django.core.management import CommandError, call_command
from playwright.sync_api import expect

from propflow.dashboard.evaluations.reports import PAGE_SIZE
from propflow.evals import variants
from propflow.evals.models import Correction, Report
from tests.browser.checks import check_page_accessibility
from tests.browser.htmx import click_and_wait_for_load


def test_correction_is_saved_and_withdrawn_and_finding_is_approved(visit, driver, tmp_path, monkeypatch):
    outcome = driver.send_message("+15125550171", "How much is the pet deposit?", to="alder")
    page = visit(f"/decisions/{outcome.message.trace_id}/", "admin")
    page.get_by_role("button", name="This was wrong").click()
    page.get_by_label("Clara should have").select_option("ask")
    check_page_accessibility(page)
    click_and_wait_for_load(page.get_by_role("button", name="Save correction"))
    expect(page.get_by_text("Every later comparison will check")).to_be_visible()
    page.goto("/evaluations/corrections/")
    check_page_accessibility(page)
    page.once("dialog", lambda dialog: dialog.accept())
    click_and_wait_for_load(page.get_by_role("button", name="Withdraw"))
    expect(page.get_by_text("No corrections yet")).to_be_visible()
    assert not Correction.objects.exists()

    property_data = {"slug": "alder", "name": "Alder House", "pricing_details": {"pet_deposit": 210}}
    (tmp_path / "filled.json").write_text(json.dumps({"properties": [property_data]}))
    monkeypatch.setattr(variants, "load_leasing_checks", list)
    with pytest.raises(CommandError, match="waiting"):
        call_command("compare", "--stored", "--candidate-knowledge", str(tmp_path / "filled.json"))
    page.goto("/evaluations/")
    check_page_accessibility(page)
    click_and_wait_for_load(page.get_by_role("link", name=f"Comparison {Report.objects.get().pk}"))
    expect(page.get_by_text("The pet deposit is $210.")).to_be_visible()
    expect(page.locator("#gate")).to_contain_text("waiting")
    check_page_accessibility(page)
    page.get_by_role("button", name="Approve").click()
    expect(page.locator("#gate")).to_contain_text("The gate passed.")


def test_report_list_is_paginated(visit):
    Report.objects.bulk_create(Report(kind="comparison", summary={"arms": []}) for _ in range(PAGE_SIZE + 1))
    page = visit("/evaluations/", "engineer")
    page.get_by_role("link", name="Next").click()
    expect(page.locator("tr[data-row]")).to_have_count(1)
    expect(page.get_by_role("heading", name="The gauntlet")).to_have_count(1)
