"""Geometry for charts drawn as SVG on the server. Widths are percentages, so a chart fills its card."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

HEIGHT = 120
BAR_WIDTH_RATIO = 0.72


@dataclass(frozen=True)
class DayChart:
    """A bar chart with one bar per day."""

    title: str
    days: Sequence[date]
    measure: str  # The name of the values in tooltips and the table.
    values: Sequence[float]
    format: str = "{:,.0f}"  # Or "{:.0%}", "${:.4f}", "{:.1f} h".
    y_max: float | None = None  # A fixed axis maximum, such as 1 for ratios.

    def compute_layout(self) -> dict[str, Any]:
        y_max = self.y_max or max(self.values, default=0)
        slot_width = 100 / max(len(self.days), 1)
        table = [(day, self.format.format(value)) for day, value in zip(self.days, self.values, strict=True)]
        bars = []
        for index, (value, (day, text)) in enumerate(zip(self.values, table, strict=True)):
            if value:
                x, height = slot_width * (index + (1 - BAR_WIDTH_RATIO) / 2), HEIGHT * value / y_max
                tooltip = f"{day:%b} {day.day}, {self.measure}: {text}"
                bars.append(
                    {"x": f"{x:.2f}%", "y": f"{HEIGHT - height:.1f}", "height": f"{height:.1f}", "tooltip": tooltip}
                )
        return {
            "bars": bars,
            "width": f"{slot_width * BAR_WIDTH_RATIO:.2f}%",
            "height": HEIGHT,
            "y_max": self.format.format(y_max),
            "table": table,
        }
