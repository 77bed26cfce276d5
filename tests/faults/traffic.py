"""A seeded portfolio, and model-written texts from its residents and unknown senders."""

from dataclasses import dataclass
from random import Random

from tests.fakes.twilio import build_sms_form

PROPERTY_COUNT = 20
TEXTS_PER_RESIDENT = 7
CRASH_TRIGGER_TEXT = "Does the rent include gravy?"
REPAIRS = ["My bathroom faucet drips", "The dishwasher will not drain", "A bedroom closet door came off its track"]
EMERGENCIES = ["I smell gas in my kitchen", "There is a fire on my balcony", "My husband is not breathing"]
QUESTION, STATUS, THANKS = "How much is the late fee?", "Any update on my repair?", "Thank you!"
REDELIVERY_RATE, REORDER_WINDOW = 0.1, 40


@dataclass
class InboundSms:
    form: dict
    acknowledged_at: float | None = None

    @property
    def sid(self):
        return self.form["MessageSid"]

    @property
    def is_emergency(self):
        return self.form["Body"] in EMERGENCIES


def _build_phone_number(property, subscriber_number):
    return f"+1{601 + property}555{subscriber_number:04}"


def _list_residents(total):
    """Return (property index, number) for each resident. Residents send about 80% of the `total` texts."""
    return [
        (each % PROPERTY_COUNT, 100 + each // PROPERTY_COUNT) for each in range(int(total * 0.8) // TEXTS_PER_RESIDENT)
    ]


def build_portfolio(total):
    residents = _list_residents(total)
    properties = [
        {
            "slug": f"court-{property_index}",
            "name": f"Court {property_index}",
            "sms": _build_phone_number(property_index, 0),
            "on_call": [f"maintenance-{property_index}"],
            "pricing_details": {"late_fee": 60},
            "units": [{"number": str(number)} for property, number in residents if property == property_index],
        }
        for property_index in range(PROPERTY_COUNT)
    ]
    roles = [
        (property_index, subscriber_number, {"role": role})
        for property_index in range(PROPERTY_COUNT)
        for subscriber_number, role in ((1, "pm"), (2, "maintenance"))
    ]
    roles += [
        (property_index, number, {"role": "resident", "unit": str(number)}) for property_index, number in residents
    ]
    people = [
        {
            "key": f"{role.get('unit', role['role'])}-{property_index}",
            "name": f"Person {property_index} {subscriber_number}",
            "phones": [_build_phone_number(property_index, subscriber_number)],
            "roles": [role | {"property": f"court-{property_index}"}],
        }
        for property_index, subscriber_number, role in roles
    ]
    return {"properties": properties, "people": people}


def generate_deliveries(total, random: Random):
    """Return `total` texts in posting order, locally shuffled and with some duplicate deliveries."""
    messages = [(0, 9999, CRASH_TRIGGER_TEXT)]
    for property_index, number in _list_residents(total):
        bodies = [random.choice(REPAIRS), *random.choices([QUESTION, STATUS, THANKS], k=TEXTS_PER_RESIDENT - 1)]
        if random.random() < 0.15:
            bodies[random.randrange(1, len(bodies))] = random.choice(EMERGENCIES)
        messages += [(property_index, number, body) for body in bodies]
    for sender_index in range(total - len(messages)):
        # The first is the sender of the crash trigger, whose next text must not stay blocked.
        sender = (
            (0, 9999)
            if sender_index == 0
            else (sender_index % PROPERTY_COUNT, 5000 + sender_index // (2 * PROPERTY_COUNT))
        )
        messages.insert(1 if sender_index == 0 else random.randrange(2, len(messages)), (*sender, QUESTION))
    deliveries = []
    for index, (property_index, subscriber_number, body) in enumerate(messages):
        text = InboundSms(
            build_sms_form(
                _build_phone_number(property_index, subscriber_number),
                _build_phone_number(property_index, 0),
                body,
                MessageSid=f"SM{index:032}",
            )
        )
        sort_key = index + random.uniform(0, REORDER_WINDOW) * (index > 0)
        deliveries.append((sort_key, text))
        while random.random() < REDELIVERY_RATE:
            deliveries.append((sort_key + random.choice([0, random.uniform(0, total / 5)]), text))
    return [text for _, text in sorted(deliveries, key=lambda each: each[0])]
