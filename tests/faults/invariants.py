"""Invariants that must hold under any fault, checked against stored rows and the fake Twilio's log."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime
from itertools import combinations

QUERIES = {
    "messages": "SELECT id, external_id, conversation_id, body, status, created_at FROM conversations_message",
    "decisions": "SELECT id, message_id, rung FROM dispatch_dispatchdecision WHERE position = 0",
    "openings": "SELECT order_id, message_id, announced_at FROM work_workorderevent WHERE kind = 'opened'",
    "orders": "SELECT number, unit_id, summary FROM work_workorder",
    "emergencies": "SELECT id, message_id, joins_id FROM work_emergency WHERE sure",
    "hand_offs": "SELECT message_id FROM conversations_handoffitem",
    "outbox": """SELECT id, kind, conversation_id, in_reply_to_id, about_id, body, status, outcome_unknown, not_before
        FROM conversations_outbound WHERE kind <> 'command'""",
}


@dataclass
class RunSnapshot:
    texts: list  # The texts that were posted to the webhook.
    accepted: list[int]  # The outbox id of each text that Twilio accepted, in order.
    at: datetime
    messages: list[dict]
    decisions: list[dict]
    openings: list[dict]
    orders: list[dict]
    emergencies: list[dict]
    hand_offs: list[dict]
    outbox: list[dict]


def _find_duplicates(values):
    return [value for value, count in Counter(values).items() if count > 1]


def find_lost_messages(snapshot):
    stored = {each["external_id"]: each for each in snapshot.messages}
    decided = {each["message_id"] for each in snapshot.decisions}
    handed_off = {each["message_id"] for each in snapshot.hand_offs}
    answered = {each["in_reply_to_id"] for each in snapshot.outbox}
    for text in snapshot.texts:
        row = stored.get(text.sid)
        if row is None or row["body"] != text.form["Body"]:
            if text.acknowledged_at:
                yield f"{text.sid} was acknowledged and is not stored"
        elif row["id"] not in decided or row["status"] not in ("done", "set_aside"):
            yield f"{text.sid} was never handled"
        elif row["id"] not in (handed_off if row["status"] == "set_aside" else answered | handed_off):
            yield f"{text.sid} was neither answered nor given to a person"


def find_duplicate_processing(snapshot):
    """Each text reports one problem at most, and no resident reports the same one twice."""
    for violation, values in {
        "stored twice": [each["external_id"] for each in snapshot.messages],
        "decided twice": [each["message_id"] for each in snapshot.decisions],
        "opened two orders": [each["message_id"] for each in snapshot.openings],
        "is two orders": [(each["unit_id"], each["summary"]) for each in snapshot.orders],
        "was answered twice": [each["in_reply_to_id"] for each in snapshot.outbox if each["in_reply_to_id"]],
        "was announced twice": [
            (each["conversation_id"], each["about_id"], each["body"])
            for each in snapshot.outbox
            if each["kind"] == "update"
        ],
    }.items():
        yield from (f"{value} {violation}" for value in _find_duplicates(values))


def find_ordering_violations(snapshot):
    """Yield messages processed out of order. Emergencies and messages with overlapping webhook requests are exempt."""
    handled = {each["message_id"]: each["id"] for each in snapshot.decisions if each["rung"] != "safety"}
    acknowledged = {text.sid: text.acknowledged_at for text in snapshot.texts}
    conversations = defaultdict(list)
    for message in sorted(snapshot.messages, key=lambda each: each["id"]):
        if message["id"] in handled:
            conversations[message["conversation_id"]].append(message)
    for messages in conversations.values():
        for earlier, later in combinations(messages, 2):
            is_sequential = acknowledged[earlier["external_id"]] < later["created_at"].timestamp()
            if is_sequential and handled[earlier["id"]] > handled[later["id"]]:
                yield f"{later['external_id']} was handled before {earlier['external_id']}"


def find_missed_pages(snapshot):
    accepted = set(snapshot.accepted)
    pages = [each for each in snapshot.outbox if each["kind"] == "page" and each["not_before"] <= snapshot.at]
    yield from (f"page {each['id']} never reached Twilio" for each in pages if each["id"] not in accepted)
    paged = {each["about_id"] for each in pages}
    covered = {each["message_id"] for each in snapshot.emergencies if (each["joins_id"] or each["id"]) in paged}
    ids = {each["external_id"]: each["id"] for each in snapshot.messages}
    yield from (
        f"{text.sid} paged nobody" for text in snapshot.texts if text.is_emergency and ids.get(text.sid) not in covered
    )


def find_delivery_violations(snapshot):
    send_counts = Counter(snapshot.accepted)
    for row in snapshot.outbox:
        if send_counts[row["id"]] > 1 and not row["outcome_unknown"]:
            yield f"outbox row {row['id']} was repeated though its outcome was known"
        # Failed after three attempts that may each have been sent.
        is_exhausted = row["status"] == "failed" and row["outcome_unknown"]
        if not send_counts[row["id"]] and row["not_before"] <= snapshot.at and not is_exhausted:
            yield f"outbox row {row['id']} is {row['status']} and never reached Twilio"


def find_stalled_orders(snapshot):
    return (f"Maestro never processed WO-{each['order_id']}" for each in snapshot.openings if not each["announced_at"])


def find_invariant_violations(snapshot):
    checks = (
        find_lost_messages,
        find_duplicate_processing,
        find_ordering_violations,
        find_missed_pages,
        find_delivery_violations,
        find_stalled_orders,
    )
    return {check.__name__: found for check in checks if (found := list(check(snapshot)))}
