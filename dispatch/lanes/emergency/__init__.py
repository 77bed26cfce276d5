"""Emergency reports and replies to pages. Most are routed at screening, by `ladder.run_priority_rules`."""

from dispatch.interpret.types import Intent
from dispatch.lanes.declarations import PERSONNEL, IntentRoute, Lane
from dispatch.lanes.emergency import page_segments

LANE = Lane(
    tiers=PERSONNEL,
    intents=[
        IntentRoute(Intent.ACCEPT, PERSONNEL, page_segments.handle_acceptance),
        IntentRoute(Intent.DECLINE, PERSONNEL, page_segments.handle_refusal),
    ],
)
