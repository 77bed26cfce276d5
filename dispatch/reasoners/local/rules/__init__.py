"""The local engine's corrections to its classifier, from wording and conversation state. None applies to Claude."""
