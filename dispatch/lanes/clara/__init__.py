"""The default lane: answers from stored knowledge, and hands off everything else."""

from dispatch.interpret import slots
from dispatch.interpret.types import Intent
from dispatch.lanes.clara import answers, hand_offs, small_talk, welfare_checks
from dispatch.lanes.declarations import ALL_TIERS, OCCUPANTS, IntentRoute, Lane

LANE = Lane(
    tiers=ALL_TIERS,
    intents=[
        IntentRoute(
            Intent.QUESTION,
            ALL_TIERS,
            answers.handle_question,
            "Asks about the property, its homes, fees or rules, about who pays for damage, or about you.",
        ),
        IntentRoute(
            Intent.WELFARE_CHECK,
            OCCUPANTS,
            welfare_checks.handle_welfare_check,
            "Is worried about someone at the property who cannot be reached or has not been seen, or asks us to "
            "check on them.",
        ),
        IntentRoute(Intent.PERSON, ALL_TIERS, hand_offs.handle_request, "Asks for a human."),
        IntentRoute(
            Intent.RENEWAL, OCCUPANTS, hand_offs.handle_request, "Is about renewing or ending their own lease."
        ),
        IntentRoute(
            Intent.OFFICE,
            ALL_TIERS,
            hand_offs.handle_request,
            "Needs the office: their own account, a payment, an invoice, paperwork, keys, a package or a complaint.",
        ),
        IntentRoute(
            Intent.ANSWER,
            ALL_TIERS,
            small_talk.handle_bare_agreement,
            "Only answers one of the pending questions. Put the answer in slots.",
        ),
        IntentRoute(Intent.SMALL_TALK, ALL_TIERS, small_talk.handle_small_talk, "Only a greeting, thanks or goodbye."),
        IntentRoute(Intent.THANKS, ALL_TIERS, small_talk.handle_small_talk),
        IntentRoute(Intent.GREETING, ALL_TIERS, small_talk.handle_small_talk),
        IntentRoute(Intent.OTHER, ALL_TIERS, hand_offs.handle_request, "Fits no other intent. A person will read it."),
        IntentRoute(Intent.RESTRICTED_TOPIC, OCCUPANTS, hand_offs.handle_restricted_topic),
    ],
    slots=[slots.REQUEST_TYPE],
)
