from datetime import datetime
from typing import Annotated, Any, Literal

from django.db.models import QuerySet
from ninja import Field, Router, Schema
from ninja.errors import HttpError
from ninja.pagination import paginate

from conversations.models import Verification
from dispatch.pipeline import verification
from dispatch.work.verification import LeaseMatch, rank_leases
from knowledge.portfolio.directory import can_edit_person
from knowledge.portfolio.models import Lease
from propflow.api.v1.access import AuthenticatedRequest, Scope, build_endpoint_options
from propflow.api.v1.schemas import Body, Id, KeysetPagination, Name, Text, drop_none_values

router = Router()
# `PHONE_MATCH` is set only automatically, so clients cannot select it.
Method: Any = Literal[
    tuple(method for method in Verification.Method.values if method != Verification.Method.PHONE_MATCH)
]


class Claim(Schema):
    id: int
    property: str = Field(alias="property.slug")
    status: Verification.Status
    sender: str = Field(alias="conversation.address")
    claimed_name: str
    claimed_unit: str
    urgent: bool
    person_id: int | None
    method: str
    test: bool
    created_at: datetime
    due_at: datetime
    decided_at: datetime | None


class Match(Schema):
    lease_id: int = Field(alias="lease.pk")
    name: str = Field(alias="lease.person.name")
    unit: str = Field(alias="lease.unit.number")
    name_likeness: float
    same_unit: bool


class ClaimWithMatches(Claim):
    closest_leases: list[Match]

    @staticmethod
    def resolve_closest_leases(claim: Verification) -> list[LeaseMatch]:
        return rank_leases(claim)


class Rejection(Body):
    note: Annotated[Text, Field(max_length=2000)] = ""


class Confirmation(Rejection):
    lease_id: Id
    method: Method = Field(description="How you made sure that it is them.")


def _query_verifications() -> QuerySet[Verification]:
    return Verification.objects.select_related("property", "conversation")


def _build_decision_note(request: AuthenticatedRequest, decision: Rejection) -> str:
    return f"{decision.note} (Through the API token “{request.auth.token}”.)".strip()


@router.get(
    "/verifications", response=list[Claim], **build_endpoint_options(Scope.READ_VERIFICATIONS, "List verifications")
)
@paginate(KeysetPagination)
def list_verifications(
    request: AuthenticatedRequest,
    property: Name | None = None,
    status: Verification.Status | None = None,
    test: bool = False,
) -> QuerySet[Verification]:
    filters = drop_none_values(property=property and request.auth.get_property(property), status=status)
    return request.auth.restrict(_query_verifications().filter(test=test, **filters))


@router.get(
    "/verifications/{id}",
    response=ClaimWithMatches,
    **build_endpoint_options(Scope.READ_VERIFICATIONS, "Read a verification"),
)
def read_verification(request: AuthenticatedRequest, id: Id) -> Verification:
    return request.auth.get(_query_verifications(), pk=id)


@router.post(
    "/verifications/{id}/confirm",
    operation_id="propflow_api_v1_verifications_confirm",
    url_name="confirm",
    response=Claim,
    **build_endpoint_options(Scope.WRITE_VERIFICATIONS, "Confirm a claim"),
)
def confirm_verification(request: AuthenticatedRequest, id: Id, decision: Confirmation) -> Verification:
    """Links the sender to the person on the lease and submits the held requests. Returns 409 if already decided."""
    claim = request.auth.get(_query_verifications(), pk=id)
    lease = request.auth.get(Lease.objects.all(), "unit__property_id", pk=decision.lease_id)
    if not can_edit_person(lease.person, request.auth.property_scope):
        raise HttpError(403, "That person also belongs to a property that this token does not reach.")
    user = request.auth.token.created_by
    verification.confirm_claim(claim, lease, user, method=decision.method, note=_build_decision_note(request, decision))
    return _query_verifications().get(pk=id)


@router.post(
    "/verifications/{id}/reject",
    operation_id="propflow_api_v1_verifications_reject",
    url_name="reject",
    response=Claim,
    **build_endpoint_options(Scope.WRITE_VERIFICATIONS, "Reject a claim"),
)
def reject_verification(request: AuthenticatedRequest, id: Id, decision: Rejection) -> Verification:
    claim = request.auth.get(_query_verifications(), pk=id)
    verification.reject_claim(claim, request.auth.token.created_by, note=_build_decision_note(request, decision))
    return _query_verifications().get(pk=id)
