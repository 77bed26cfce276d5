"""The Today page: items that need attention at all of the user's properties."""

from propflow.dashboard.today import charts, page

urlpatterns = [*page.urlpatterns, *charts.urlpatterns]
