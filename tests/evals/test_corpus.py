"""The bundled scenarios and leasing checks, on the local engine."""

import pytest

from propflow.evals.engines import create_engine
from propflow.evals.leasing_checks import load_leasing_checks, score_leasing_check
from propflow.evals.runner import Runner, list_step_failures
from propflow.evals.scenarios import CORPUS, MessageStep, read_scenarios

SCENARIOS = read_scenarios([CORPUS])


def test_corpus_and_leasing_checks_meet_minimum_size():
    assert len(SCENARIOS) >= 117
    assert sum(isinstance(step, MessageStep) and bool(step.expect) for each in SCENARIOS for step in each.steps) >= 291
    assert len(list(load_leasing_checks())) >= 25


@pytest.mark.parametrize("topic", sorted({each.id.split("/")[0] for each in SCENARIOS}))
def test_corpus_scenarios_meet_expectations(portfolio, topic):
    runner = Runner(create_engine("local", guard=True))
    lines = [line for each in SCENARIOS if each.id.split("/")[0] == topic for line in runner.run_scenario(each)]
    failed = [
        f"{line['scenario']} {line['step']}: {line['said']!r} got {line['reply']!r}: {list_step_failures(line)}"
        for line in lines
        if list_step_failures(line)
    ]
    assert not failed, "\n".join(failed)


@pytest.mark.parametrize("topic", sorted({each.name.split("/")[0] for each in load_leasing_checks()}))
def test_leasing_checks_pass_on_local_engine(portfolio, topic):
    runner = Runner(create_engine("local", guard=True))
    scores = {
        each.name: score_leasing_check(each, runner, 1) for each in load_leasing_checks() if each.name.startswith(topic)
    }
    failed = [
        f"{name}: {each['line']['said']!r} got {each['line']['reply']!r}: {each['notes']}"
        for name, each in scores.items()
        if not each["passed"]
    ]
    assert not failed, "\n".join(failed)
