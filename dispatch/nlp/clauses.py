"""The clause splitter. Each caller supplies its own boundary pattern and merge rule."""

import re
from collections.abc import Callable


def split_clauses(
    text: str,
    boundary: re.Pattern[str],
    *,
    strip: bool = True,
    should_keep: Callable[[str], object] = bool,
    should_merge: Callable[[str, str], object] = lambda previous, fragment: False,
    separator: str = " ",
) -> list[str]:
    """Split `text` at each match of `boundary`, which must have no capturing group.

    Fragments that fail `should_keep` are dropped. If `should_merge(previous clause, fragment)` is true, the fragment
    is appended to the previous clause after `separator`.
    """
    fragments = boundary.split(text)
    clauses: list[str] = []
    for fragment in filter(should_keep, map(str.strip, fragments) if strip else fragments):
        if clauses and should_merge(clauses[-1], fragment):
            clauses[-1] += separator + fragment
        else:
            clauses.append(fragment)
    return clauses
