"""Run in a copy of the source that declares `kayak_rack_fee`. Prints each interface's output as JSON."""

import json
from unittest.mock import patch

from django.core.management import call_command
from django.test import Client

from conversations.channels.voice import build_dynamic_variables
from knowledge.changelog import get_latest_edit_id
from knowledge.completeness import load_completeness
from knowledge.facts import load_knowledge
from knowledge.portfolio.loading import load_portfolio
from knowledge.portfolio.models import Property, User
from knowledge.prompt_context import render_knowledge
from propflow.evals import cases, gauntlet
from propflow.evals.engines import create_engine
from propflow.evals.replay import replay_scenario
from propflow.evals.scenarios import PORTFOLIO, PROSPECT_PHONE, MessageStep, Scenario

KEY = "kayak_rack_fee"


def main():
    call_command("makemigrations", "knowledge", verbosity=0)
    call_command("migrate", verbosity=0)
    load_portfolio(PORTFOLIO)
    juniper, browser = Property.objects.get(slug="juniper"), Client(SERVER_NAME="localhost")
    browser.force_login(User.objects.create_user("ada", access="admin"))
    seen = {
        "blanks": [fact.label for fact in load_completeness(juniper).blanks],
        "grid": browser.get("/knowledge/").text,
        "sheet": browser.get(f"/knowledge/{juniper.pk}/").text,
        "api": browser.get("/api/openapi.json").json()["components"]["schemas"]["Fees"]["properties"][KEY],
    }
    browser.post(f"/knowledge/{juniper.pk}/facts/{KEY}/", {"value": "$73", "seen": get_latest_edit_id(juniper)})
    question = MessageStep(sender=PROSPECT_PHONE, to="juniper", body="How much is the kayak rack fee?")
    with patch.object(
        gauntlet,
        "generate_cases",
        lambda file: [each for each in cases.generate_cases(file) if _is_selected_case(each)],
    ):
        report, _ = gauntlet.run_gauntlet(
            [create_engine("local", guard=False)], repeats=1, report_progress=lambda text: None
        )
    seen |= {
        "block": render_knowledge(load_knowledge(juniper)),
        "voice": build_dynamic_variables(juniper.sms)["pricing_fees"],
        "reply": replay_scenario(Scenario(id="new-fee", steps=[question]))[0]["reply"],
        "gauntlet": report.summary["arms"][0]["by_field"][KEY],
    }
    print(json.dumps(seen))


def _is_selected_case(case):
    return case.fact == KEY or case.name == "assistance/1"
