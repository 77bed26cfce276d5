"""The workflow loop: get the order's next action, wait until it is due or a signal arrives, and execute it.

It keeps no copy of the order. A signal only triggers a reload, so a duplicate or late one has no effect.
"""

from contextlib import suppress
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy, SearchAttributeKey

from dispatch.work.maestro.types import ENDED, NextAction, WorkflowInput

TRACE_ID = SearchAttributeKey.for_keyword("traceId")
PROPERTY_ID = SearchAttributeKey.for_keyword("propertyId")
WORK_ORDER_ID = SearchAttributeKey.for_keyword("workOrderId")
CURRENT_STAGE = SearchAttributeKey.for_keyword("currentStage")
SEARCH_KEYS = (TRACE_ID, PROPERTY_ID, WORK_ORDER_ID, CURRENT_STAGE)
ACTIVITY_OPTIONS: dict[str, Any] = {
    "start_to_close_timeout": timedelta(seconds=45),
    "retry_policy": RetryPolicy(maximum_interval=timedelta(minutes=5)),
}


@workflow.defn(name="Maestro")
class MaestroWorkflow:
    def __init__(self) -> None:
        self.has_changed = False
        self.stage = ""

    @workflow.signal(name="changed")
    def notify_order_changed(self, event_id: int, kind: str) -> None:
        """The arguments are unused; they make the history readable."""
        self.has_changed = True

    @workflow.query(name="current_stage")
    def get_current_stage(self) -> str:
        return self.stage

    @workflow.run
    async def run(self, workflow_input: WorkflowInput) -> None:
        while not workflow.info().is_continue_as_new_suggested():
            self.has_changed = False
            next_action: NextAction = await workflow.execute_activity(
                "look", workflow_input, result_type=NextAction, **ACTIVITY_OPTIONS
            )
            if workflow_input.searchable and next_action.stage != self.stage:
                workflow.upsert_search_attributes([CURRENT_STAGE.value_set(next_action.stage)])
            self.stage = next_action.stage
            if next_action.stage == ENDED:
                return
            if next_action.action and next_action.seconds <= 0:
                await workflow.execute_activity(
                    "act", args=[workflow_input, next_action.action], summary=next_action.action, **ACTIVITY_OPTIONS
                )
            else:
                with suppress(TimeoutError):
                    timeout = max(next_action.seconds, 0.01) if next_action.action else None
                    await workflow.wait_condition(
                        lambda: self.has_changed, timeout=timeout, timeout_summary=next_action.action
                    )
        workflow.continue_as_new(workflow_input)
