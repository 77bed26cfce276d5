"""Conversion of a message's text into typed segments. Lanes import only `types` and `confirmation`."""
