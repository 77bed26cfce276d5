"""Backing up and restoring an install, and exporting and erasing one person's data."""


class DataError(Exception):
    """A data operation failed. The message is shown to the operator."""
