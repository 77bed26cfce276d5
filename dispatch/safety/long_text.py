"""Emergency detection for a text of any length, in windows, so that no single call holds the GIL for long."""

import heapq
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from dispatch.safety.clause_classifier import MAX_CLAUSES
from dispatch.safety.emergency_detection import Screening, detect_emergency, emergency_classifier, get_severity
from dispatch.safety.foreign_phrases import match_foreign_emergency
from dispatch.safety.phrase_rules import match_phrase_rules, normalize_for_rules

WINDOW_LENGTH = 4000
MIN_OVERLAP_LENGTH = 300  # Longer than any phrase, so a phrase that one window cuts is whole in the next.
BOUNDARY_SEARCH_LENGTH = 500
BOUNDARIES = (re.compile(r"[.!?]\s|\n"), re.compile(r"\s"))
PAUSE_SECONDS = 2

_resume_time = 0.0  # On the monotonic clock.


def pause_window_scans() -> None:
    """Pause this process's scans for `PAUSE_SECONDS`, so that they do not compete with a page for the CPU."""
    global _resume_time
    _resume_time = time.monotonic() + PAUSE_SECONDS


def detect_emergency_in_windows(text: str, on_progress: Callable[[], None] = lambda: None) -> tuple[Screening, str]:
    """Return the most severe result and the window that produced it. Calls `on_progress` once per window.

    Phrase rules and the n-gram model read every window. Only the windows that they rank highest are embedded.
    """
    matched_windows: dict[str, str] = {}  # The first window for each label that a phrase rule matched.
    scored_windows = []
    for window in iter_windows(text):
        on_progress()
        time.sleep(min(max(0, _resume_time - time.monotonic()), PAUSE_SECONDS))
        normalized = normalize_for_rules(window)
        emergency, urgent = match_phrase_rules("emergency", normalized), match_phrase_rules("urgent", normalized)
        if emergency.sure or match_foreign_emergency(window):
            return detect_emergency(window), window
        for label in (*emergency.possible, *urgent.sure):
            matched_windows.setdefault(label, window)
        scored_windows.append((emergency_classifier.estimate_risk(window), window))
    candidates = [*matched_windows.values(), *(window for _, window in heapq.nlargest(MAX_CLAUSES, scored_windows))]
    results = {window: detect_emergency(window) for window in dict.fromkeys(candidates)}
    window = max(results, key=lambda candidate: get_severity(results[candidate]))
    urgent_window = next((candidate for candidate in results if results[candidate].urgent), window)
    screening = replace(results[window], urgent=results[urgent_window].urgent)
    return screening, window if screening.kind else urgent_window


def iter_windows(text: str) -> Iterator[str]:
    """Yield overlapping slices of at most `WINDOW_LENGTH` characters that cover `text`."""
    start = 0
    while len(text) - start > WINDOW_LENGTH:
        end = _find_boundary(text, start + WINDOW_LENGTH)
        yield text[start:end]
        start = _find_boundary(text, end - MIN_OVERLAP_LENGTH)
    yield text[start:]


def _find_boundary(text: str, index: int) -> int:
    """Return a sentence start shortly before `index`, else a word start, else `index`."""
    matches = (pattern.search(text, index - BOUNDARY_SEARCH_LENGTH, index) for pattern in BOUNDARIES)
    return next((match.end() for match in matches if match), index)
