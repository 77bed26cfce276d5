"""Signed cursors for keyset pagination, and capped row counts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from django.core import signing
from django.db.models import Model, QuerySet
from django.http import HttpRequest

from propflow.querysets import fetch_keyset_page

PAGE_SIZE = 50
COUNT_LIMIT = 1000


@dataclass(frozen=True)
class Page[Row]:
    rows: list[Row]
    before: str  # The cursor of the previous page, if there is one.
    after: str

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)


def paginate_queryset[Row: Model](
    request: HttpRequest, rows: QuerySet[Row], order: Sequence[str] = ("-pk",), size: int = PAGE_SIZE
) -> Page[Row]:
    """Return the page that the `before` or `after` query parameter selects. See `fetch_keyset_page` for `order`."""
    signer = signing.Signer(salt=f"{rows.model.__name__}{list(order)}")
    try:
        key = signer.unsign_object(request.GET.get("before") or request.GET.get("after", ""))
    except signing.BadSignature:
        key = None
    is_backward = bool(key and request.GET.get("before"))
    scan_order = [name[1:] if name.startswith("-") else f"-{name}" for name in order] if is_backward else order
    page_rows, has_more = fetch_keyset_page(rows, scan_order, key, size)
    if is_backward:
        page_rows.reverse()

    def build_cursor(index: int, has_adjacent_page: bool) -> str:
        if not (page_rows and has_adjacent_page):
            return ""
        return signer.sign_object([str(getattr(page_rows[index], name.lstrip("-"))) for name in order])

    return Page(
        page_rows,
        before=build_cursor(0, has_more if is_backward else bool(key)),
        after=build_cursor(-1, is_backward or has_more),
    )


def format_row_count[Row: Model](rows: QuerySet[Row]) -> str:
    """Count up to `COUNT_LIMIT` rows, so that the cost does not grow with the table."""
    return format_capped_count(rows.order_by().values("pk")[: COUNT_LIMIT + 1].count())


def format_capped_count(count: int) -> str:
    return f"{COUNT_LIMIT:,}+" if count > COUNT_LIMIT else f"{count:,}"
