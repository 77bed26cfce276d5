"""Field types, the request body base class and pagination for the endpoints."""

from typing import Annotated, Any

from django.db.models import QuerySet
from ninja import Field, Schema
from ninja.pagination import PaginationBase
from pydantic import BaseModel, ConfigDict, StringConstraints

from propflow.querysets import fetch_keyset_page

Text = Annotated[str, StringConstraints(pattern=r"^[^\x00]*$")]  # PostgreSQL rejects NUL.
Name = Annotated[Text, StringConstraints(min_length=1, max_length=100, strip_whitespace=True)]
Id = Annotated[int, Field(ge=0, lt=2**63)]


class Body(BaseModel):
    """Base class of request bodies. An unknown key fails validation."""

    model_config = ConfigDict(extra="forbid")


class KeysetPagination(PaginationBase):
    """Paginates by ascending id, so a client can store the last id and later request only newer rows."""

    class Input(Schema):
        after: Id = Field(0, description="The `next` of the page before.")
        limit: int = Field(100, ge=1, le=500)

    class Output(Schema):
        items: list[Any]
        next: int | None = Field(description="Null on the last page.")

    def paginate_queryset(self, queryset: QuerySet[Any], pagination: Input, **params: Any) -> dict[str, Any]:  # type: ignore[override]
        items, has_more = fetch_keyset_page(queryset, ["pk"], [pagination.after], pagination.limit)
        return {"items": items, "next": items[-1].pk if has_more else None}


def drop_none_values(**filters: Any) -> dict[str, Any]:
    return {name: value for name, value in filters.items() if value is not None}
