"""The decision log. Personal data in it is shown only to users with `Permission.READ`."""

from propflow.dashboard.decisions import listing, trace

urlpatterns = [*listing.urlpatterns, *trace.urlpatterns]
