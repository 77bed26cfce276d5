"""Lanes turn typed segments into steps. Each is a package that exports `LANE` and is listed in `DISPATCH_LANES`."""
