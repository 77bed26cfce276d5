"""Staff text "test", then act as a prospect or a resident in a test conversation whose replies are echoed to them."""

from dataclasses import replace

from conversations.inbound.inbox import InboundPackage, store_inbound_message
from conversations.models import Conversation, Source
from dispatch.enums import Decider
from dispatch.interpret.types import QuestionKind
from dispatch.models import Reason
from dispatch.plan.effect_context import EffectContext
from dispatch.plan.step import Step, build_reply_step, build_safety_routing
from dispatch.plan.turn import Turn


def handle_command(turn: Turn, command: str | None) -> Step | None:
    """`command` is "open", "exit", the tier to act as, or None for any other text."""
    if not turn.property.allows_test_data or turn.conversation.test:
        return None
    menu = turn.get_pending_question(QuestionKind.TEST_MENU)
    if not (menu or command == "open") or turn.property.pk not in turn.identity.staff_at:
        return None
    current_tier = menu.intent if menu and command != "open" else ""
    if not (current_tier or command):
        return None  # They have not selected a tier, so this is a real message.
    routing = build_safety_routing(Reason.TEST_MENU, Decider.SHORTCUT)
    if command == "exit":
        return replace(build_reply_step(routing, "staff.test_left"), resolves_question=True)

    def apply_effect(context: EffectContext) -> None:
        tier = current_tier or ("" if command == "open" else command or "")
        context.set_question(QuestionKind.TEST_MENU, intent=tier)
        if current_tier:
            _forward_to_test_conversation(turn, tier)
        else:
            context.append_reply("staff.test_playing" if tier else "staff.test_menu", role=tier)

    return Step(routing, apply_effect)


def _forward_to_test_conversation(turn: Turn, tier: str) -> None:
    address, channel = f"test:{tier}:{turn.conversation.pk}", turn.channel.reply_channel
    Conversation.objects.update_or_create(
        property=turn.property,
        channel=channel,
        address=address,
        authenticated=True,
        test=True,
        defaults={"tester": turn.conversation, "acting_as": tier},
    )
    package = InboundPackage(
        channel=channel,
        source=Source.LAB,
        external_id=turn.message.trace_id,
        sender=address,
        recipient=turn.message.recipient,
        property_id=turn.property.pk,
        body=turn.text,
        test=True,
    )
    store_inbound_message(package)
