"""Connection cleanup for threads outside Django's request cycle."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import close_old_connections


@contextmanager
def close_stale_connections() -> Iterator[None]:
    """Close this thread's unusable database connections, so that Django reconnects on the next query."""
    close_old_connections()
    try:
        yield
    finally:
        close_old_connections()
