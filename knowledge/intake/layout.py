"""Split document text into passages (paragraphs and table rows), each with its heading."""

import re
from dataclasses import dataclass

from knowledge.intake.patterns import get_pattern

COLUMN_GAP = re.compile(r"[|\t]|(?: ?\.){3,}| {3,}")
BULLET = re.compile(r"[-*•·▪●]\s+")
LABELLED = re.compile(r"([^:$]{2,70}?)(?::| [-–—]) (.+)")
UNMARKED_ROW = re.compile(r"([^.$]{2,50}) (\$ ?\d.{0,40})")
INLINE_HEADING = re.compile(r"([^.:$]{2,60})[.:] (.+)")
MAX_HEADING_WORDS = 8
MAX_CELL_WORDS = 10
LINE_WRAP_THRESHOLD = 55  # A shorter line is treated as ending in a hard line break.


@dataclass
class Passage:
    heading: str
    text: str
    cells: tuple[str, ...] = ()  # For a table row or a "Label: value" line.


def split_passages(text: str) -> list[Passage]:
    passages: list[Passage] = []
    passage_lines: list[list[str]] = []  # Each passage's lines.
    heading = previous = ""
    for raw in text.splitlines():
        raw = raw.replace("**", "").strip()
        line = " ".join(raw.split())
        if not line or get_pattern("furniture").search(line):
            previous = ""
            continue
        cells = _split_cells(raw)
        is_unterminated = bool(passages) and not passages[-1].cells and passage_lines[-1][-1][-1] not in ".!?:"
        is_continuation = (
            is_unterminated
            and (line[0].islower() or len(previous) > LINE_WRAP_THRESHOLD)
            and passages[-1].heading == heading
        )
        if is_continuation and not (BULLET.match(line) or (cells and line[0].isupper())):
            passage_lines[-1].append(line)
        elif not cells and _is_heading(line):
            heading, line = _normalize_title(line), ""
        elif not cells and (inline_heading := _match_inline_heading(line)):
            heading = _normalize_title(inline_heading[1])
            passages.append(Passage(heading, ""))
            passage_lines.append([inline_heading[2]])
        elif len(previous) > LINE_WRAP_THRESHOLD and not (cells or passages[-1].cells or BULLET.match(line)):
            passage_lines[-1].append(line)
        else:
            passages.append(Passage(heading, "", cells))
            passage_lines.append([" | ".join(cells) if cells and COLUMN_GAP.search(raw) else line])
        previous = line
    return [
        Passage(each.heading, " ".join(lines), each.cells) for each, lines in zip(passages, passage_lines, strict=True)
    ]


def _split_cells(raw: str) -> tuple[str, ...]:
    line = _strip_markers(raw)
    cells = [cell for column_text in COLUMN_GAP.split(line) if (cell := " ".join(column_text.split()).strip(":"))]
    if len(cells) > 1 and "|" in line:
        return tuple(cells)
    # Justified text also has wide gaps, so a row without "|" needs a short label followed by a value.
    if len(cells) > 1 and len(cells[0].split()) <= MAX_CELL_WORDS and any(map(is_value, cells[1:3])):
        return tuple(cells)
    line = " ".join(line.split())
    if (labelled := LABELLED.fullmatch(line)) and is_value(labelled[2]) and len(labelled[1].split()) <= MAX_CELL_WORDS:
        return labelled.groups()
    row = UNMARKED_ROW.fullmatch(line)
    is_row = row and line[0].isupper() and line[-1] != "." and len(row[1].split()) <= 4 and len(row[2].split()) <= 4
    return row.groups() if row and is_row else ()


def is_value(cell: str) -> bool:
    return bool(re.match(r"\$|\d|(?:one|two|three) months?\b", cell, re.I) or get_pattern("no_charge").match(cell))


def _strip_markers(line: str) -> str:
    line = line.lstrip("# ")
    return get_pattern("numbering").sub("", line[bullet.end() :] if (bullet := BULLET.match(line)) else line)


def _is_heading(line: str) -> bool:
    if line.startswith("#"):
        return True
    title = _strip_markers(line)
    if BULLET.match(line) or re.search(r"[$,;]|[.:] |\d{3}", title) or len(title.split()) > MAX_HEADING_WORDS:
        return False
    if title.endswith("."):
        return title != line and _is_title_case(title)
    return _is_title_case(title) or (title[:1].isupper() and len(title.split()) <= 4)


def _match_inline_heading(line: str) -> re.Match[str] | None:
    """Match a heading at the start of a paragraph, such as "7. PETS. No more than…" or "Smoking: Not allowed…"."""
    stripped = _strip_markers(line)
    match = INLINE_HEADING.fullmatch(stripped)
    if not match or len(match[1].split()) > MAX_HEADING_WORDS:
        return None
    has_colon = stripped[match.end(1)] == ":"
    if has_colon and match[1][0].isupper() and len(match[1].split()) <= 3:
        return match
    return match if _is_title_case(match[1]) and (has_colon or match[1].isupper() or stripped != line) else None


def _is_title_case(text: str) -> bool:
    return text[:1].isupper() and all(
        not word[0].islower() or get_pattern("small_words").match(word) for word in text.split()
    )


def _normalize_title(line: str) -> str:
    title = _strip_markers(line).strip(" .:#")[:100]
    if not title.isupper():
        return title
    return " ".join(
        word.lower() if index and get_pattern("small_words").match(word) else word.capitalize()
        for index, word in enumerate(title.split())
    )
