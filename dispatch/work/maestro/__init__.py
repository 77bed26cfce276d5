"""Maestro, the work order workflow. Temporal's sandbox imports this file, so it must not import Django."""
