import re
from pathlib import Path

import dispatch
from conversations.models import Channel


def test_dispatch_names_no_channel():
    """The dispatcher reads capabilities from `get_adapter`, so a new channel needs no edit there."""
    names, values = "|".join(Channel.names), "|".join(Channel.values)
    pattern = re.compile(
        rf"\bChannel\.({names})\b|channel\w*\s*(==|!=|=|in|not in)\s*[(\[{{]?\"({values})\""
        r"|conversations\.channels\.(?!base\b|registry\b)"
    )
    root = Path(dispatch.__file__).parent
    matches = [
        f"{path.relative_to(root)}:{number}"
        for path in root.rglob("*.py")
        for number, line in enumerate(path.read_text().splitlines(), start=1)
        if pattern.search(line) and "migrations" not in path.parts
    ]
    assert matches == []
