"""Time and model usage of one dispatch, for its decision row."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from dispatch.models import Rung
from dispatch.reasoners.types import Usage


@dataclass
class DispatchMetrics:
    """The totals accumulate when a stale plan is rebuilt."""

    started: float = field(default_factory=time.perf_counter)
    usages: list[Usage] = field(default_factory=list)
    screen_ms: float = 0.0  # Spent earlier, on a reserved worker.
    rungs: dict[str, dict[str, Any]] = field(default_factory=dict)

    @contextmanager
    def measure_rung(self, rung: Rung, note: str) -> Iterator[None]:
        started = time.perf_counter()
        entry = self.rungs.setdefault(rung, {"rung": rung.value, "ran": True, "ms": 0.0})
        entry["note"] = note
        try:
            yield
        finally:
            entry["ms"] = round(entry["ms"] + (time.perf_counter() - started) * 1000, 2)

    def move_measurement(self, source: Rung, target: Rung) -> None:
        self.rungs[target] = self.rungs.pop(source) | {"rung": target.value}

    def serialize_ladder(self) -> list[dict[str, Any]]:
        """Return an entry for every rung in order. A skipped rung's note gives the reason."""
        last_index = max((Rung.values.index(rung) for rung in self.rungs), default=-1)
        return [
            self.rungs.get(rung)
            or {
                "rung": rung,
                "ran": False,
                "ms": 0.0,
                "note": "settled earlier" if index > last_index else "not needed",
            }
            for index, rung in enumerate(Rung.values)
        ]
