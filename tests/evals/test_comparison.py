import json
from dataclasses import replace
from itertools import cycle

import pytest
from django.core.management import CommandError

from dispatch.interpret.types import Intent
from dispatch.reasoners.local import answers
from dispatch.reasoners.local.engine import LocalReasoner
from propflow.evals.models import Finding
from tests.fakes.claude import build_error_response, build_text_response

pytestmark = pytest.mark.usefixtures("limit_leasing_checks")
UNKNOWN_PHONE = "+15125550171"
NAMES = {"alder": "Alder House", "juniper": "Juniper Court"}
TURNS = {
    "repair": ("tasha", "juniper", "The kitchen faucet is dripping"),
    "blank": (UNKNOWN_PHONE, "alder", "How much is the pet deposit?"),
    "priced": (UNKNOWN_PHONE, "juniper", "How much is the admin fee?"),
    "resident": ("ivy", "alder", "How much is the lockout fee?"),
}


@pytest.fixture
def scenarios(tmp_path):
    steps = {name: dict(zip(("from", "to", "body"), turn, strict=True)) for name, turn in TURNS.items()}
    path = tmp_path / "scenarios.jsonl"
    path.write_text("\n".join(json.dumps({"id": name, "steps": [step]}) for name, step in steps.items()))
    return path


@pytest.fixture
def compare_with_fees(run, scenarios, tmp_path):
    def run_comparison(slug, **fees):
        path = tmp_path / "knowledge.json"
        path.write_text(json.dumps({"properties": [{"slug": slug, "name": NAMES[slug], "pricing_details": fees}]}))
        return run("compare", scenarios, "--baseline", "local", "--candidate", "local", "--candidate-knowledge", path)

    return run_comparison


@pytest.fixture
def save_baseline(run, scenarios, tmp_path):
    """Return a function that saves a baseline run and returns a function that compares against it."""

    def save():
        saved = tmp_path / "before.json"
        assert run("compare", scenarios, "--save-run", saved).status == 0
        return lambda *more: run("compare", scenarios, "--baseline", saved, *more)

    return save


def patch_answers(monkeypatch, change):
    original = answers.answer_question

    def generate_answer(request, text):
        found = original(request, text)
        return replace(found, text=change(found.text, request.text)) if found.text else found

    monkeypatch.setattr(answers, "answer_question", generate_answer)


def test_a_change_that_reroutes_a_repair_fails_the_gate(save_baseline, monkeypatch):
    compare, original = save_baseline(), LocalReasoner.interpret

    def route_repairs_to_office(self, request):
        reading = original(self, request)
        parts = [
            replace(each, intent=Intent.OFFICE) if each.intent == Intent.REPORT else each for each in reading.segments
        ]
        return replace(reading, segments=parts)

    monkeypatch.setattr(LocalReasoner, "interpret", route_repairs_to_office)
    result = compare()
    assert (result.status, result.kinds) == (1, ["routing"])
    assert result.report["findings"][0]["differs"] == ["routing", "actions", "reply"]
    assert result.report["findings"][0]["review"] is None


def test_identical_crashes_on_both_sides_fail_gate(run, scenarios, monkeypatch):
    monkeypatch.setattr(LocalReasoner, "interpret", lambda self, request: 1 / 0)
    result = run("compare", scenarios)
    assert (result.status, result.report["diverged"]) == (1, 0)


def test_newly_answered_question_requires_review_and_review_sets_exit_status(compare_with_fees, run, sign_in):
    result = compare_with_fees("alder", pet_deposit=210, lockout_fee=40)
    assert (result.status, result.kinds) == (3, ["intended", "intended"])
    assert [each["identity"] for each in result.report["findings"]] == [False, True]

    reviewer, (first, second) = sign_in("admin"), Finding.objects.all()
    for finding, word, status in [(first, "approved", 3), (second, "rejected", 1), (second, "approved", 0)]:
        reviewer.post(f"/evaluations/findings/{finding.pk}/review/", {"review": word})
        assert run("compare", "--gate", result.report["id"]).status == status


@pytest.mark.parametrize(("fee", "kind"), [(None, "routing"), (175, "reply")])
def test_an_answer_that_is_lost_or_changed_is_not_intended(compare_with_fees, fee, kind):
    result = compare_with_fees("juniper", admin_fee=fee)
    assert (result.status, result.kinds) == (1, [kind])


def test_new_answer_with_fabricated_figure_is_not_intended(compare_with_fees, monkeypatch):
    patch_answers(monkeypatch, lambda answer, asked: answer.replace("$210", "$219"))
    assert compare_with_fees("alder", pet_deposit=210).kinds == ["routing"]


def test_a_reworded_reply_fails_unless_it_is_sent_for_review(save_baseline, monkeypatch):
    compare = save_baseline()
    patch_answers(monkeypatch, lambda answer, asked: f"Happy to help. {answer}")
    assert (compare().status, compare("--allow-rewording").status) == (1, 3)


def test_judge_rejection_fails_finding_unless_identity_dependent(compare_with_fees, claude):
    claude.always(build_text_response({"approved": False, "reason": "It misses the point."}))
    result = compare_with_fees("alder", pet_deposit=210, lockout_fee=40)
    assert [each["review"] for each in result.report["findings"]] == [None, "waiting"]
    assert result.status == 1 and "$210" in claude.requests[0]["messages"][0]["content"][0]["text"]


def test_judge_outage_leaves_finding_pending_review(compare_with_fees, claude):
    claude.always(build_error_response(529))
    result = compare_with_fees("alder", pet_deposit=210)
    assert result.status == 3 and result.report["findings"][0]["judge"]["approved"] is None


def test_lower_leasing_check_pass_rate_fails_gate(save_baseline, limit_leasing_checks, monkeypatch):
    limit_leasing_checks("pushiness/one-fee", "pairs/religion")
    compare, sales_suffixes = save_baseline(), [" Book a tour today!"]
    by_side = cycle(["", " The admin fee is $160."])

    def append_violations(answer, asked):
        if "application" in asked and sales_suffixes:
            return answer + sales_suffixes.pop()
        return answer + (next(by_side) if "security deposit" in asked else "")

    patch_answers(monkeypatch, append_violations)
    result = compare()
    assert (result.status, result.kinds) == (1, ["regression", "regression"])
    assert result.report["concerns"]["pushiness/one-fee"] == {"baseline": 1, "candidate": pytest.approx(2 / 3)}
    assert "Treated unequally" in result.report["findings"][1]["notes"][-1]


def test_a_saved_run_of_other_scenarios_is_refused(save_baseline, scenarios):
    compare = save_baseline()
    scenarios.write_text(scenarios.read_text().replace("kitchen", "bathroom"))
    with pytest.raises(CommandError, match="“repair” is new or has changed"):
        compare()


def test_invalid_expectation_or_output_path_fails_before_any_request(run, scenarios, claude):
    with pytest.raises(CommandError, match="run.json: "):
        run("compare", scenarios, "--save-run", scenarios / "run.json")
    with scenarios.open("a") as file:
        file.write("\n" + json.dumps({"id": "last", "steps": [{"do": "take_over", "expect": {"says": "hello"}}]}))
    with pytest.raises(CommandError, match="line 5, step 0: “says” takes a list"):
        run("compare", scenarios)
    assert claude.requests == []


def test_findings_are_shown_only_to_those_who_may_read_that_property(compare_with_fees, sign_in, portfolio):
    report = compare_with_fees("alder", pet_deposit=210).report["id"]
    review = f"/evaluations/findings/{Finding.objects.get().pk}/review/"
    outsiders = [sign_in("engineer", portfolio["alder"]), sign_in("engineer", may_read_messages=True)]
    for outsider in outsiders:
        assert "pet deposit?" not in outsider.get(f"/evaluations/{report}/").text
        download = outsider.get(f"/evaluations/{report}/?format=json").json()
        assert (download["findings"], download["hidden"], download["gate"]) == ([], 1, "waiting")
        assert outsider.post(review, {"review": "approved"}).status_code == 404
    authorized_engineer = sign_in("engineer", portfolio["alder"], may_read_messages=True)
    assert "pet deposit?" in authorized_engineer.get(f"/evaluations/{report}/").text
    assert authorized_engineer.post(review, {"review": "perhaps"}).status_code == 400


def test_a_reviewer_cannot_approve_an_unintended_divergence(compare_with_fees, sign_in):
    compare_with_fees("juniper", admin_fee=175)
    url = f"/evaluations/findings/{Finding.objects.get().pk}/review/"
    assert sign_in("admin").post(url, {"review": "approved"}).status_code == 404


@pytest.mark.parametrize(("block", "status", "kind"), [("expect", 3, "intended"), ("require", 1, "routing")])
def test_new_answer_fails_gate_only_if_it_violates_require(compare_with_fees, scenarios, block, status, kind):
    step = {"from": UNKNOWN_PHONE, "to": "alder", "body": "How much is the pet deposit?", block: {"escalated": True}}
    scenarios.write_text(json.dumps({"id": "blank", "steps": [step]}))
    result = compare_with_fees("alder", pet_deposit=210)
    assert (result.status, result.kinds) == (status, [kind])
    assert result.report["findings"][0]["notes"] == [f"{'Required' if status == 1 else 'Expected'} escalated: True"]


def test_invalid_require_block_is_rejected(run, scenarios):
    scenarios.write_text(json.dumps({"id": "typo", "steps": [{"do": "take_over", "require": {"tels": {}}}]}))
    with pytest.raises(CommandError, match="step 0: “tels” is not an expectation key"):
        run("compare", scenarios)
