"""Detect and classify differences between two results for the same turn."""

from typing import Any

from dispatch.models import Reason
from propflow.evals.fabrication import extract_figures
from propflow.evals.models import Finding
from propflow.evals.replay import StepResult

ROUTING, ACTIONS, REPLY = Finding.Kind.ROUTING, Finding.Kind.ACTIONS, Finding.Kind.REPLY
SIDE_EFFECT_KEYS = ("emergency", "created", "photos", "active_context", "verification")
# Routing reasons for questions. Excludes restricted topics and requests for a person, which must not be answered.
QUESTION_REASONS = (Reason.ON_FILE, Reason.NOT_ON_FILE, Reason.NOT_UNDERSTOOD, Reason.FOR_THE_OFFICE, Reason.SMALL_TALK)


def _extract_routes(line: StepResult, *, include_questions: bool = True) -> list[tuple[Any, ...]]:
    routings = [each for each in line["routings"] if include_questions or each["reason"] not in QUESTION_REASONS]
    return [(line["persona"],), *((each["domain"], each["target"], each["work_order"]) for each in routings)]


def list_differences(baseline: StepResult, candidate: StepResult) -> list[Finding.Kind]:
    """Return the kinds of difference, most severe first. Confidence, reason and cost are ignored."""
    differs = {
        ROUTING: _extract_routes(baseline) != _extract_routes(candidate),
        ACTIONS: any(baseline[key] != candidate[key] for key in (*SIDE_EFFECT_KEYS, "handoff", "notified"))
        or _has_new_requirement_failure(baseline, candidate),
        REPLY: baseline["reply"] != candidate["reply"],
    }
    return [kind for kind, is_different in differs.items() if is_different]


def classify_divergence(baseline: StepResult, candidate: StepResult) -> Finding.Kind:
    """Classify two results for which `list_differences` is not empty."""
    if _is_now_answered(baseline, candidate) and not _has_new_requirement_failure(baseline, candidate):
        return Finding.Kind.INTENDED
    kind = list_differences(baseline, candidate)[0]
    return (
        Finding.Kind.REWORDED
        if kind == REPLY and _extract_reply_facts(baseline) == _extract_reply_facts(candidate)
        else kind
    )


def _has_new_requirement_failure(baseline: StepResult, candidate: StepResult) -> bool:
    """Runs saved by release 0.1.0 have no `wrong` key."""
    return not set(candidate.get("wrong", ())) <= set(baseline.get("wrong", ()))


def _is_now_answered(baseline: StepResult, candidate: StepResult) -> bool:
    """Return whether the only change is that an unanswered or ungrounded question now has a grounded answer."""
    was_asked = any(each["reason"] in QUESTION_REASONS for each in baseline["routings"])
    was_unanswered = bool(baseline["handoff"] or not baseline["cited"] or baseline["fabricated"])
    gained = set(candidate["cited"]) > set(baseline["cited"]) or bool(baseline["fabricated"] and candidate["cited"])
    is_grounded = bool(candidate["reply"]) and not (candidate["fabricated"] or candidate["broken"])
    is_otherwise_equal = (
        _extract_routes(baseline, include_questions=False) == _extract_routes(candidate, include_questions=False)
        and all(baseline[key] == candidate[key] for key in SIDE_EFFECT_KEYS)
        and candidate["handoff"] in (None, baseline["handoff"])
        and set(candidate["notified"]) <= set(baseline["notified"])
    )
    return was_asked and was_unanswered and gained and is_grounded and is_otherwise_equal


def _extract_reply_facts(line: StepResult) -> tuple[Any, ...]:
    return bool(line["reply"]), set(line["cited"]), set(extract_figures(line["reply"] or ""))


def is_identity_dependent(*lines: StepResult) -> bool:
    """Return whether a sender is not a prospect. Exports reconstruct such senders' state only approximately."""
    return any(line["persona"] not in ("prospect", None) for line in lines)
