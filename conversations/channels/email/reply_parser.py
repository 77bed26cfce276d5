"""Removes quoted history and signatures from mail. An ambiguous line is kept, because it may report an emergency.

quotequail recognises the markers that mail clients write. It is passed a few lines at a time: given a whole mail, it
drops replies between quotes, and any sentence that starts with "On" just above an attribution.
"""

import re
from collections.abc import Callable, Sequence
from itertools import takewhile

import quotequail

from conversations.data import DATA_DIRECTORY, build_alternation
from knowledge.data_files import load_toml

MAIL_PATTERNS = load_toml(DATA_DIRECTORY, "text_extraction")["mail"]
HISTORY_MARKER = re.compile(build_alternation(MAIL_PATTERNS["history_markers"]), re.IGNORECASE)
TAGLINE = re.compile(build_alternation(MAIL_PATTERNS["taglines"]), re.IGNORECASE)
QUOTE_MARK = re.compile(r" {0,3}>(?!\d) ?")  # `(?!\d)` excludes text such as ">3 inches of water".
HEADER_LINE = re.compile(r"\*?\w[-\w ]{0,20}:")
DATED_ADDRESS = re.compile(r"(?=.*\d:\d\d)(?=.*\w@\w)[^.!?]{0,12}\d.*:$")
TIME_OR_ADDRESS = re.compile(r"\d:\d\d|\w@\w")
HORIZONTAL_RULE = re.compile(r"[-_ ]*")
SIGNATURE_MARK = re.compile(r"--|_{20,}")
CONTACT = re.compile(r"\S*(?:@|://|www\.)\S*|\+?[\d(][\d(). -]{8,}")
SENTENCE_END = re.compile(r"(?<=[.!?]) ")
MIN_MATCH_WORDS = 4  # A shorter sentence may match by chance.
MAX_MARKER_LENGTH = 300
MAX_HEADER_LINES = 8
MAX_PARSED_LINES = 500  # quotequail is slow, so later lines are checked only for quote marks.


def strip_quotes(body: str, *, is_reply: bool, is_forward: bool, get_sent_bodies: Callable[[], Sequence[str]]) -> str:
    """Remove quoted history. `get_sent_bodies` returns our recent mails, to find replies inside unmarked history."""
    lines = body.splitlines()
    lines, unparsed_lines = lines[:MAX_PARSED_LINES], lines[MAX_PARSED_LINES:]
    kept_lines: list[str] = []
    in_forward = False  # Once the forwarded text has begun, a quote within it is history again.
    index = 0
    while index < len(lines):
        line = lines[index].strip()
        if QUOTE_MARK.match(lines[index]):
            if is_forward and not in_forward:  # Some mail clients quote the forwarded text.
                lines[index:] = map(_strip_quote_mark, lines[index:])
                in_forward = True
                continue
            is_reply = is_reply or _detect_quote_type(_strip_quote_mark(line)) == "reply"
            if is_reply or is_forward:
                index += 1
                continue
        if header_lines := _count_header_lines(lines, index, is_lenient=is_reply or is_forward):
            while kept_lines and HORIZONTAL_RULE.fullmatch(kept_lines[-1]):
                kept_lines.pop()
            inline_replies = (
                None if is_forward else _extract_inline_replies(lines[index + header_lines :], get_sent_bodies())
            )
            if inline_replies is not None or (kept_lines and not is_forward):
                return "\n".join(kept_lines + (inline_replies or []))  # Unmarked history runs to the end.
            index += header_lines
            in_forward = in_forward or not _is_followed_by_quote(lines, index)
            continue
        index += 1
        if line.endswith(("-", ":")) and _detect_quote_type(line) == "forward":
            is_reply, is_forward = (True, is_forward) if HISTORY_MARKER.search(line) else (is_reply, True)
            continue
        kept_lines.append(lines[index - 1])
        if line.endswith(":") and (length := _count_attribution_lines(kept_lines)):
            if _is_followed_by_quote(lines, index):
                del kept_lines[-length:]
                is_reply = True
            elif is_reply and not is_forward and TIME_OR_ADDRESS.search(" ".join(kept_lines[-length:])):
                inline_replies = _extract_inline_replies(lines[index:], get_sent_bodies())
                if inline_replies is not None or any(kept_lines[:-length]):
                    return "\n".join(kept_lines[:-length] + (inline_replies or []))
    return "\n".join(kept_lines + [line for line in unparsed_lines if not (is_reply and QUOTE_MARK.match(line))])


def _extract_inline_replies(history: list[str], sent_bodies: Sequence[str]) -> list[str] | None:
    """Return the sentences of `history` that are not in `sent_bodies`, or None if it quotes none of them."""
    sent_text = " | ".join(map(_normalize_text, sent_bodies))
    inline_replies, quotes_sent_mail = [], False
    for index, line in enumerate(history if sent_text else ()):
        if _count_header_lines(history, index, is_lenient=True) or _count_attribution_lines([line]):
            break  # The start of an older mail, from any sender.
        for sentence in SENTENCE_END.split(line):
            if (words := _normalize_text(sentence)) in sent_text:
                quotes_sent_mail = quotes_sent_mail or len(words.split()) >= MIN_MATCH_WORDS
            elif words.strip() and not QUOTE_MARK.match(line):
                inline_replies.append(sentence)
    return inline_replies if quotes_sent_mail else None


def _normalize_text(text: str) -> str:
    """Keep only words, which are unchanged when a mail client rewraps lines or rewrites links."""
    words = re.findall(r"\w+", " ".join(word for word in text.lower().split() if "://" not in word and "@" not in word))
    return f" {' '.join(words)} "


def strip_signature(text: str) -> str:
    """Remove "Sent from my phone", and the name and contact details below a "--" line. Sentences are always kept."""
    lines = text.splitlines()
    if len(lines) > MAX_PARSED_LINES:
        return text.strip()
    kept_lines = []
    in_signature = is_first_line = False
    for line in lines:
        if SIGNATURE_MARK.fullmatch(line.strip()):
            in_signature, is_first_line = True, line == "-- "
        elif line.strip() and in_signature:
            in_signature = bool(is_first_line and line.strip().isalpha() and not line.isupper()) or _is_signature_line(
                line
            )
            is_first_line = False
            if not in_signature:
                kept_lines.append(line)
        else:
            kept_lines.append(line)
    text = "\n".join(line.rstrip() for line in kept_lines if not TAGLINE.fullmatch(line.strip()))
    return re.sub(r"\n{3,}", "\n\n", text).strip()


def _is_signature_line(line: str) -> bool:
    """Whether `line` is a name, a title or contact details. A short number may be a unit, so it is not."""
    if len(line) > MAX_MARKER_LENGTH or "!" in line:
        return False
    return bool(TAGLINE.fullmatch(line.strip())) or all(
        word.istitle() for word in re.findall(r"\w+", CONTACT.sub("", line))
    )


def _is_followed_by_quote(lines: list[str], index: int) -> bool:
    return bool(QUOTE_MARK.match(next((line for line in lines[index : index + 8] if line.strip()), "")))


def _strip_quote_mark(line: str) -> str:
    mark = QUOTE_MARK.match(line)
    return line[mark.end() :] if mark else line


def _detect_quote_type(line: str) -> str:
    found = quotequail.unwrap(line) if len(line) <= MAX_MARKER_LENGTH else None
    return found["type"] if found else ""


def _count_attribution_lines(kept_lines: list[str]) -> int:
    """Return how many trailing lines form an attribution such as "On Monday, Ana wrote:", which may be wrapped."""
    for length in (1, 2, 3):
        lines = [line.strip()[:MAX_MARKER_LENGTH] for line in kept_lines[-length:]]
        if length > 1 and not re.search(r"\d", lines[0]):
            continue
        joined = " ".join(lines)
        if _detect_quote_type(joined) == "reply" or DATED_ADDRESS.match(joined):
            return len(lines)
    return 0


def _count_header_lines(lines: list[str], start: int, *, is_lenient: bool) -> int:
    """Return the line count of a quoted From, To and Subject block that begins at `start`, or 0."""
    window = (line.strip()[:MAX_MARKER_LENGTH] for line in lines[start : start + MAX_HEADER_LINES])
    block = list(map(_normalize_header_name, takewhile(HEADER_LINE.match, window)))
    found = quotequail.unwrap("\n".join(block)) if len(block) > 1 else None
    if not found:
        return 0
    # "Update: the heat is off" can sit right above or below the block, and a web form has such lines too.
    names = found.keys() & {"from", "to", "date", "subject"}
    if len(names) < (2 if is_lenient else 4) or names == {"from", "to"} and "@" not in found["from"]:
        return 0
    values = {value for name, value in found.items() if name != "type"}
    known = [line.partition(":")[2].lstrip("*").strip() in values for line in block]
    if not known[0] and "from" in names:
        return 0
    return len(known) - known[::-1].index(True) if any(known) else 0


def _normalize_header_name(header: str) -> str:
    name, _, value = header.partition(":")
    return f"{MAIL_PATTERNS['header_names'].get(name.strip('* ').lower(), name)}:{value}"
