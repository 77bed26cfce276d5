"""The Pipeline Lab: sends test messages as any permitted sender through the real pipeline."""

from propflow.dashboard.lab.views import urlpatterns

__all__ = ["urlpatterns"]
