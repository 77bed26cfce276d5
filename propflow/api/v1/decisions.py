from dataclasses import asdict
from typing import Any

from django.db.models import QuerySet
from ninja import ModelSchema, Router
from ninja.pagination import paginate

from dispatch.models import DispatchDecision
from propflow.api.v1.access import AuthenticatedRequest, Scope, build_endpoint_options
from propflow.api.v1.schemas import Id, KeysetPagination, Name, drop_none_values

router = Router()


class Decision(ModelSchema):
    """A routing decision as ids, codes and numbers. It contains no name, address or message text."""

    candidates: list[dict]
    ladder: list[dict]

    class Meta:
        model = DispatchDecision
        exclude = ["candidates", "ladder"]

    @staticmethod
    def resolve_candidates(decision: DispatchDecision) -> list[dict[str, Any]]:
        return [asdict(candidate) for candidate in decision.candidate_scores]

    @staticmethod
    def resolve_ladder(decision: DispatchDecision) -> list[dict[str, Any]]:
        return [asdict(entry) for entry in decision.ladder_entries]

    @staticmethod
    def resolve_context(decision: DispatchDecision) -> dict[str, Any]:
        return asdict(change) if (change := decision.context_change) else {}


@router.get("/decisions", response=list[Decision], **build_endpoint_options(Scope.READ_DECISIONS, "List decisions"))
@paginate(KeysetPagination)
def list_decisions(
    request: AuthenticatedRequest,
    trace_id: Name | None = None,
    person_id: Id | None = None,
    work_order: Id | None = None,
    property: Name | None = None,
    test: bool = False,
) -> QuerySet[DispatchDecision]:
    """Lists decisions for real traffic, or for test traffic if `test` is true."""
    property_id = request.auth.get_property(property).pk if property else None
    filters = drop_none_values(trace_id=trace_id, person_id=person_id, work_order=work_order, property_id=property_id)
    return request.auth.restrict(DispatchDecision.objects.filter(test=test, **filters))
