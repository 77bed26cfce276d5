"""Batch processing of rows whose due time has passed."""

import logging
from collections.abc import Callable

from django.db import transaction
from django.db.models import Model, QuerySet

from knowledge.portfolio.locks import lock_property

logger = logging.getLogger(__name__)
BATCH_SIZE = 200


def process_due_rows[Row: Model](due: QuerySet[Row], handle: Callable[[Row], object]) -> None:
    """Call `handle` on each row that is still due under its property's lock. A failure affects only that row."""
    for pk, property_id in due.values_list("pk", "property_id")[:BATCH_SIZE]:
        try:
            with transaction.atomic():
                lock_property(property_id)
                if row := due.filter(pk=pk).first():
                    handle(row)
        except Exception:
            logger.exception("%s failed on row %s; the next sweep tries again.", handle.__name__, pk)
