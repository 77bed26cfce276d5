"""Reusable components for dashboard views."""
