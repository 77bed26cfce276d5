"""Seeded generators for texts and files. Texts are randomized to avoid cache hits."""

import csv
import io
import json
from random import Random

from openpyxl import Workbook

FIXTURE_NAMES = ("porch light", "ceiling fan", "mailbox", "dishwasher", "towel rail", "patio door", "garbage disposal")
SYMPTOMS = ("rattles", "has stopped working", "came loose", "sticks", "makes a humming noise", "looks worn")
TIMES = ("since {} days ago", "about {} times a week", "for {} minutes at a time")
QUESTION_TEMPLATES = ("is there a charge for {}?", "what are the rules on {}?", "who do I ask about {}?")
TOPICS = ("parking", "a second cat", "paying late", "storage", "guests", "the pool", "moving out early", "lost keys")
NAMES = ("Ada", "Bram", "Carmen", "Dmitri", "Esi", "Femi", "Greta", "Hiro", "Ines", "Jonas", "Kofi", "Leila", "Mateo")
random = Random(9)


def generate_sentence() -> str:
    if random.random() < 0.3:
        return f"For day {random.randint(2, 999)}, {random.choice(QUESTION_TEMPLATES).format(random.choice(TOPICS))}"
    fixture, symptom = random.choice(FIXTURE_NAMES), random.choice(SYMPTOMS)
    return f"The {fixture} {symptom} {random.choice(TIMES).format(random.randint(2, 99))}."


def generate_text(characters: int) -> str:
    return " ".join(generate_sentence() for _ in range(max(1, characters // 55)))


def generate_lease_text(clauses: int) -> str:
    def generate_clause(number: int) -> str:
        topic = random.choice(TOPICS)
        charge = f"The charge for {topic} is ${random.randint(5, 400)}.00 per month. " * (number % 3 == 0)
        notice = f"Resident shall give notice within {number} days."
        return f"{number}. {topic.upper()}\n\n{notice} {charge}{generate_text(500)}"

    return "\n\n".join(generate_clause(number) for number in range(1, clauses + 1))


def generate_rent_roll(property_name: str, residents: int) -> list[list[str]]:
    rows = [["Property", "Unit", "Tenant", "Phone", "Email", "Move-in", "Lease To"]]
    for index, number in enumerate(random.sample(range(2_000_000, 9_000_000), residents)):
        name = f"{random.choice(NAMES)} {random.choice(NAMES)}{random.choice(NAMES).lower()}"
        contact = [f"(720) {number // 10000}-{number % 10000:04}", f"r{number}@example.com"]
        rows.append([property_name, str(100 + index), name, *contact, "03/15/2024", "03/14/2031"])
    return rows


def generate_fee_grid(slugs: list[str]) -> list[list[str]]:
    fees = ["Application fee", "Admin fee", "Pet fee", "Pet rent", "Parking", "Late fee"]
    return [["Property ID", *fees], *([slug, *(f"${random.randint(5, 400)}" for _ in fees)] for slug in slugs)]


def generate_scenarios(count: int) -> str:
    senders = ("bill", "+15125550199")
    steps = ({"from": random.choice(senders), "to": "juniper", "body": generate_sentence()} for _ in range(count))
    return "\n".join(json.dumps({"id": f"s{index}", "steps": [step]}) for index, step in enumerate(steps))


def encode_csv(rows: list[list[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()


def encode_xlsx(rows: list[list[str]]) -> bytes:
    workbook, data = Workbook(write_only=True), io.BytesIO()
    sheet = workbook.create_sheet()
    for row in rows:
        sheet.append(row)
    workbook.save(data)
    return data.getvalue()
