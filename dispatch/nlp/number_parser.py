"""Numbers in words, as a call's transcript has them: "twelve oh four", "two hundred and ten"."""

from collections.abc import Sequence

from dispatch.nlp.data_files import DATA_DIRECTORY
from knowledge.data_files import load_toml


def load_number_words() -> dict[str, int]:
    spellings = load_toml(DATA_DIRECTORY, "units")["numbers"]
    return {word: int(value) for value, spelled in spellings.items() for word in spelled.split()}


def convert_words_to_digits(number_words: Sequence[str]) -> str:
    """People read a label in groups, so "three twenty one" is 321, and so is "three hundred twenty one"."""
    values = load_number_words()
    groups: list[int] = []
    capacity = 0  # A number below this is added to the group before it: 10 after "twenty", 100 after "hundred".
    for value in (values[word] for word in number_words if word in values):
        if value == 100 and groups:
            groups[-1] *= 100
        elif 0 < value < capacity:
            groups[-1] += value
        else:
            groups.append(value)
        capacity = 100 if value >= 100 else 10 if value >= 20 else 0
    return "".join(map(str, groups))
