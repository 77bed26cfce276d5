"""Component liveness, stored in the database so that any process can report it."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.utils import timezone

from propflow.runtime.models import Heartbeat

Component = Heartbeat.Component
HEARTBEAT_INTERVAL_SECONDS = 5
HEARTBEAT_TIMEOUT = timedelta(seconds=30)


@dataclass(frozen=True)
class ComponentStatus:
    component: Component
    problem: str
    seen_at: datetime | None

    @property
    def ok(self) -> bool:
        return not self.problem


def record_heartbeat(component: Component, problem: str = "") -> None:
    row = Heartbeat(part=component, problem=problem, at=timezone.now())
    Heartbeat.objects.bulk_create([row], update_conflicts=True, unique_fields=["part"], update_fields=["problem", "at"])


def list_component_statuses() -> list[ComponentStatus]:
    heartbeats = Heartbeat.objects.in_bulk()
    return [_build_component_status(component, heartbeats.get(component)) for component in Component]


def _build_component_status(component: Component, last: Heartbeat | None) -> ComponentStatus:
    if last is None:
        return ComponentStatus(component, "It has never run.", None)
    is_expired = timezone.now() - last.at > HEARTBEAT_TIMEOUT
    return ComponentStatus(component, "It is not running." if is_expired else last.problem, last.at)
