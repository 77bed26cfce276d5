from statistics import median, quantiles

import pytest

from conversations.models import HandOff, Outbound
from dispatch.models import AgentTrace
from dispatch.reasoners.claude.client import estimate_message_tokens, estimate_tokens
from knowledge.portfolio.loading import load_portfolio
from propflow.evals.replay import replay_scenario, use_temporary_database
from propflow.evals.scenarios import PORTFOLIO, read_scenarios
from tests.fakes.claude import (
    build_classification_response,
    build_error_response,
    build_fabricated_response,
    build_intent_segment,
    build_tool_use_response,
    parse_request_turn,
    use_fake_claude,
)

PROSPECT = "+15125559876"


@pytest.mark.parametrize("sender", [PROSPECT, "tasha", "grace", "vic"])
def test_fabricated_price_is_never_sent(claude, driver, sender):
    claude.always(build_fabricated_response("$1,350"))
    outcome = driver.send_message(sender, "How much is the security deposit?")
    assert len(claude.requests) == outcome.decision.model_calls == 2
    assert outcome.reply and HandOff.objects.get().reason == HandOff.Reason.NOT_ON_FILE
    assert not Outbound.objects.filter(body__contains="1,350").exists()


def test_grounded_answer_is_sent_traced_and_used_as_follow_up_context(claude, driver):
    claude.always(build_classification_response("question", answer="The pet fee is $240 per pet.", cited=["pet_fee"]))
    outcome = driver.send_message(PROSPECT, "What does it cost to bring my beagle?")
    assert "The pet fee is $240 per pet." in outcome.reply
    trace = AgentTrace.objects.get(trace_id=outcome.decision.trace_id)
    assert (outcome.decision.engine, trace.tokens["cache_read"]) == ("claude", 1800)
    assert "beagle" not in str(trace.steps)

    driver.send_message(PROSPECT, "and per month?")
    turn = parse_request_turn(claude.requests[-1])
    assert turn["last_cited"] == ["pet_fee"] and "beagle" in str(turn["history"])


def test_trace_records_requested_model_after_local_fallback(claude, driver):
    claude.always(build_error_response(400))
    assert driver.send_message(PROSPECT, "How much is the pet fee?").decision.engine == "local"
    assert AgentTrace.objects.get().model == claude.requests[0]["model"]


def test_claude_cannot_read_or_modify_neighbours_order(claude, driver):
    driver.create_records(
        work_orders=[{"number": 1042, "property": "juniper", "unit": "103", "summary": "Oven will not heat"}]
    )
    claude.always(build_classification_response(build_intent_segment("cancel_repair", work_order=1042)))
    outcome = driver.send_message("tasha", "Please forget about that repair after all")
    assert claude.requests and "Oven" not in str(claude.requests)
    assert outcome.decision.work_order is None and "1042" not in outcome.reply


def load_corpus_scenarios():
    return read_scenarios([PORTFOLIO.with_name("corpus.jsonl")])


def test_claude_outage_changes_no_outcome(db, settings):
    scenarios = load_corpus_scenarios()[::4]
    with use_temporary_database():  # Its ids roll back with each scenario, which PostgreSQL's do not.
        load_portfolio(PORTFOLIO)
        local = [replay_scenario(scenario) for scenario in scenarios]
        with use_fake_claude(settings) as claude:
            assert [replay_scenario(scenario) for scenario in scenarios] == local
    assert claude.requests


def test_requests_over_the_corpus_stay_within_token_budgets_at_the_95th_percentile(claude, portfolio):
    def call_availability_then_fail(body):
        """The worst case: every turn that has the availability tool calls it. A 400 does not open the breaker."""
        can_call_tool = len(body["messages"]) == 1 and "availability" in [
            tool["name"] for tool in body.get("tools", [])
        ]
        return (build_tool_use_response(availability={}) if can_call_tool else build_error_response(400))(body)

    claude.always(call_availability_then_fail)
    for scenario in load_corpus_scenarios():
        replay_scenario(scenario)
    sizes = [estimate_tokens(body | {"schema": body["output_config"]["format"]["schema"]}) for body in claude.requests]
    p95 = quantiles(sizes, n=20)[-1]
    print(f"{len(sizes)} requests: median {median(sizes):.0f}, 95th percentile {p95:.0f}, largest {max(sizes)} tokens")
    uncached_p95 = quantiles([estimate_message_tokens(body["messages"]) for body in claude.requests], n=20)[-1]
    print(f"After the last cache mark: 95th percentile {uncached_p95:.0f} tokens")
    assert len(sizes) > 100 and p95 < 5000 and uncached_p95 < 1000
