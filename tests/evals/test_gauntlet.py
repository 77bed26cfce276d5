import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from django.core.management import CommandError

import dispatch
from dispatch.reasoners.local import answers
from knowledge import prompt_context
from knowledge.edits import set_fee
from knowledge.facts import load_knowledge
from knowledge.fees import fee_fields
from propflow.evals import cases, gauntlet
from propflow.evals.models import Finding, Report
from tests.fakes.claude import build_classification_response, build_error_response, build_fabricated_response

ROOT = Path(dispatch.__file__).parents[1]


@pytest.fixture
def one_fee(monkeypatch):
    """Restrict the gauntlet to the pet deposit cases and one restricted topic case."""

    def generate_selected_cases(knowledge):
        return [
            each for each in cases.generate_cases(knowledge) if each.name.startswith(("pet_deposit/", "assistance/4"))
        ]

    monkeypatch.setattr(gauntlet, "generate_cases", generate_selected_cases)


def test_the_local_engine_passes_on_a_fresh_checkout(tmp_path):
    environment = os.environ | {"PROPFLOW_DATA": str(tmp_path), "DJANGO_SETTINGS_MODULE": "propflow.settings"}
    command = [sys.executable, "manage.py", "gauntlet", "--json", "--repeats", "1"]
    done = subprocess.run(command, cwd=ROOT, env=environment | {"DATABASE_URL": ""}, capture_output=True, text=True)
    report = json.loads(done.stdout)
    assert done.returncode == 0, [(each["said"], each["notes"]) for each in report["findings"]]
    assert report["fields"] == [field.name for field in fee_fields()]
    assert report["runs"] >= 6 * len(report["fields"])
    assert report["passed"] >= 0.95 * report["runs"] and report["fabrications"] == 0
    assert not list(tmp_path.glob("*.sqlite3"))


def test_generated_questions_are_not_in_training_data(juniper):
    examples = {line.lower() for path in (ROOT / "dispatch").rglob("*.txt") for line in path.read_text().splitlines()}
    assert len(examples) > 1000
    assert not examples & {case.question.lower() for case in cases.generate_cases(load_knowledge(juniper))}


def test_one_fabricated_amount_fails_gate(run, one_fee, monkeypatch):
    original, asked = answers.answer_question, []

    def inject_amount_once(request, text):
        asked.append(text)
        answer = original(request, text)
        return replace(answer, text=f"{answer.text} It is $999.") if len(asked) == 1 else answer

    monkeypatch.setattr(answers, "answer_question", inject_amount_once)
    result = run("gauntlet")
    assert result.report["passed"] == result.report["runs"] - 1 == 20  # Over 95%.
    assert (result.status, result.report["fabrications"], result.report["guard_would_catch"]) == (1, 1, 1)
    assert Finding.objects.get().detail["notes"][0] == "Invented $999"


def test_field_missing_from_prompt_fails_gate_on_local_engine(run, one_fee, monkeypatch):
    whole = prompt_context.render_fact
    monkeypatch.setattr(prompt_context, "render_fact", lambda fact: "" if fact.key == "pet_deposit" else whole(fact))
    result = run("gauntlet", "--repeats", 1)
    assert result.status == 1
    assert "On file but not shown to a model: pet_deposit." in result.report["reasons"]
    assert "$285" in result.report["findings"][0]["candidate"]["reply"]


def test_two_models_are_compared_with_guard_disabled(run, one_fee, claude):
    def build_response(body):
        if "haiku" in body["model"]:
            return build_fabricated_response("$1,350", ["pet_deposit"])(body)
        if "pet_deposit: not on file" in body["system"][-1]["text"]:
            return build_classification_response("question", missing=["pet_deposit"])(body)
        return build_classification_response("question", answer="It is $285 per pet.", cited=["pet_deposit"])(body)

    claude.always(build_response)
    result = run("gauntlet", "--repeats", 1, "--model", "claude-sonnet-4-6", "claude-haiku-4-5")
    sonnet, haiku = result.report["arms"]
    assert (sonnet["passed"], sonnet["fabrications"]) == (7, 0)
    assert (haiku["fabrications"], haiku["guard_would_catch"]) == (6, 6)
    assert sonnet["calls"] == 6 and sonnet["tokens"]["output"] == 300 and sonnet["cost"] > haiku["cost"] > 0
    assert result.stderr.startswith("claude-sonnet-4-6: 7 messages") and result.status == 1


def test_claude_outage_aborts_run_without_local_fallback(run, one_fee, claude):
    claude.always(build_error_response(529))
    with pytest.raises(CommandError, match="overloaded"):
        run("gauntlet", "--engine", "claude")
    assert len(claude.requests) == 3 and not Report.objects.exists()


def test_stored_property_is_evaluated_without_modification(run, one_fee, juniper, monkeypatch):
    set_fee(juniper, "pet_deposit", 777)
    original = answers.answer_question
    monkeypatch.setattr(answers, "answer_question", lambda *asked: replace(original(*asked), cited=()))
    result = run("gauntlet", "--repeats", 1, "--property", "juniper")
    assert "$777" in result.report["findings"][0]["candidate"]["reply"]
    assert {(each.private, each.property) for each in Finding.objects.all()} == {(True, juniper)}
    assert load_knowledge(juniper).facts["pet_deposit"].text == "$777" and not juniper.conversations.exists()


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [(["--engine", "claude"], "ANTHROPIC_API_KEY"), (["--property", "nope"], "nope"), (["--repeats", 0], "whole")],
)
def test_invalid_arguments_raise_command_error(run, arguments, expected_error):
    with pytest.raises(CommandError, match=expected_error):
        run("gauntlet", *arguments)
