"""The index of the lanes in `settings.DISPATCH_LANES`. Handlers are tried in that order."""

from collections.abc import Callable
from datetime import timedelta
from functools import cache
from importlib import import_module

from django.conf import settings

from conversations.models import Tier
from dispatch.lanes.declarations import PERSONNEL, Handler, Lane, QuestionRoute
from dispatch.plan.turn import Turn
from dispatch.reasoners.types import PERSONAS, Catalog, Persona
from dispatch.replies.catalog import get_lane_directory

UNROUTED_QUESTION_TIMEOUT = timedelta(hours=1)  # For the test menu, which the safety rung handles.


class Registry:
    def __init__(self, packages: tuple[str, ...]) -> None:
        self.packages = packages
        self.lanes: list[Lane] = [import_module(package).LANE for package in packages]
        self.intents = [route for lane in self.lanes for route in lane.intents]
        self.questions = [route for lane in self.lanes for route in lane.questions]
        self.timers: list[Callable[[], None]] = [timer for lane in self.lanes for timer in lane.timers]
        self.catalogs = {persona: self._build_catalog(persona) for persona in Persona}

    def get_handlers(self, tier: Tier, intent: str) -> list[Handler]:
        return [route.handler for route in self.intents if route.intent == intent and tier in route.tiers]

    def get_timeout(self, kind: str) -> timedelta:
        return next((route.timeout for route in self.questions if route.kind == kind), UNROUTED_QUESTION_TIMEOUT)

    def find_pending_questions(self, turn: Turn) -> list[QuestionRoute]:
        return [
            route
            for route in self.questions
            if turn.identity.tier in route.tiers
            and (route.is_pending(turn) if route.is_pending else turn.get_pending_question(route.kind))
        ]

    def _build_catalog(self, persona: Persona) -> Catalog:
        tiers = {tier for tier, each in PERSONAS.items() if each == persona}
        lanes = [lane for lane in self.lanes if tiers.intersection(lane.tiers)]
        routes = [route for route in self.intents if route.description and tiers.intersection(route.tiers)]
        example_pattern = f"examples/{'staff' if tiers <= PERSONNEL else 'occupants'}/*.txt"
        files = [path for package in self.packages for path in get_lane_directory(package).glob(example_pattern)]
        return Catalog(
            intents={route.intent: route.description for route in routes},
            slots=list({slot.name: slot for lane in lanes for slot in lane.slots}.values()),
            prompt_lines=[line for lane in lanes for line in lane.prompt_lines],
            example_files=tuple(sorted(files, key=lambda path: (path.name, path))),
        )


_load_registry = cache(Registry)


def get_registry() -> Registry:
    return _load_registry(settings.DISPATCH_LANES)
