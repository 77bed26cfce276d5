"""Grade a divergence with Claude before human review."""

import json
from typing import Any

from pydantic import BaseModel

from dispatch.reasoners.claude.client import ClaudeError, query_claude
from propflow.evals.replay import StepResult
from propflow.evals.scenarios import load_evaluation_data


class Opinion(BaseModel):
    reason: str
    approved: bool


def grade_divergence(baseline: StepResult, candidate: StepResult) -> dict[str, Any]:
    """Return `approved` and `reason`. `approved` is None if the request failed."""
    turn = {
        "message": candidate["said"],
        "old_reply": baseline["reply"],
        "new_reply": candidate["reply"],
        "facts_on_file": candidate["facts"],
    }
    try:
        return query_claude(
            load_evaluation_data("grading")["judge"], json.dumps(turn, ensure_ascii=False), Opinion
        ).model_dump()
    except ClaudeError as failure:
        return {"approved": None, "reason": f"Claude gave no opinion ({failure.code})."}
