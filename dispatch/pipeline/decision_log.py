"""Recording a committed plan as decision rows and agent traces."""

import time
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from conversations.references import Ref
from dispatch.enums import Decider
from dispatch.models import AgentTrace, DispatchDecision, Reason
from dispatch.plan.effect_context import EffectContext
from dispatch.plan.step import Step

RULES_VERSION = "1"


def record_decisions(
    context: EffectContext, steps: Sequence[Step], first_position: int, context_before: Ref | None
) -> None:
    turn = context.turn
    message, metrics, person = turn.message, turn.metrics, turn.identity.person
    usage = metrics.usages[-1] if metrics.usages else None
    message_totals: dict[str, Any] = {
        "model_calls": sum(each.calls for each in metrics.usages),
        "cost": sum(each.cost for each in metrics.usages),
        "ladder": metrics.serialize_ladder(),
        "context": {"before": context_before, "after": turn.get_active_context()},
    }
    for index, step in enumerate(steps):
        routing = step.routing
        DispatchDecision.objects.create(
            trace_id=message.trace_id,
            position=first_position + index,
            message_id=message.pk,
            conversation_id=turn.conversation.pk,
            property_id=turn.property.pk,
            person_id=person.pk if person else None,
            unit_id=routing.unit_id or next((home.unit_id for home in turn.identity.homes), None),
            channel=message.channel,
            source=message.source,
            tier=context.tier,
            rung=routing.rung,
            domain=routing.domain,
            target=routing.target,
            reason=routing.reason,
            decided_by=_get_decider(step),
            confidence=round(min(max(routing.confidence, 0.0), 1.0), 3),
            intent_chunk=", ".join(filter(None, routing.chunk or (routing.reason,))),
            work_order=routing.work_order,
            candidates=[asdict(candidate) for candidate in routing.candidates],
            engine=usage.engine if usage else "rules",
            engine_version=usage.version if usage else RULES_VERSION,
            fell_back=usage.fell_back if usage else "",
            latency_ms=round((time.perf_counter() - metrics.started) * 1000 + metrics.screen_ms, 2),
            test=message.test,
            **(message_totals if index == 0 else {}),
        )
    for each in metrics.usages:
        if each.steps:
            AgentTrace.objects.create(
                trace_id=message.trace_id,
                model=each.model,
                steps=list(each.steps),
                tokens=dict(each.tokens),
                cost=each.cost,
                test=message.test,
            )


def _get_decider(step: Step) -> Decider:
    if step.routing.reason == Reason.EMERGENCY_RAISED:
        return Decider.ENGINE
    return step.routing.decided_by or (step.segments[0].decided_by if step.segments else Decider.RULE)
