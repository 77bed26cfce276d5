"""Queryset operations shared by the dashboard and the API."""

from collections.abc import Sequence
from typing import Any

from django.db.models import Model, Q, QuerySet

from knowledge.portfolio.directory import PropertyScope


def filter_by_property[Rows: QuerySet[Any]](rows: Rows, property_ids: PropertyScope, path: str) -> Rows:
    """Keep the rows whose lookup `path` leads to one of `property_ids`. None keeps every row."""
    return rows if property_ids is None else rows.filter(**{f"{path}__in": property_ids})


def fetch_keyset_page[Row: Model](
    rows: QuerySet[Row], ordering: Sequence[str], after_key: Sequence[object] | None, size: int
) -> tuple[list[Row], bool]:
    """Return up to `size` rows that sort after `after_key`, and whether more rows follow.

    `ordering` lists non-null fields or annotations and ends with a unique one. `after_key` has one value for each,
    or is None for the first page. Unlike OFFSET, the cost is the same for every page and inserts do not shift pages.
    """
    if after_key:
        rows = rows.filter(_build_keyset_filter(ordering, after_key))
    page_rows = list(rows.order_by(*ordering)[: size + 1])
    return page_rows[:size], len(page_rows) > size


def _build_keyset_filter(ordering: Sequence[str], key: Sequence[object]) -> Q:
    sorts_after, equal_prefix = Q(), Q()
    for name, value in zip(ordering, key, strict=True):
        field = name.lstrip("-")
        sorts_after |= equal_prefix & Q(**{f"{field}__{'lt' if name.startswith('-') else 'gt'}": value})
        equal_prefix &= Q(**{field: value})
    return sorts_after
