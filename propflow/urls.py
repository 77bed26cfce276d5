from django.urls import include, path

from propflow.api.root import api

urlpatterns = [
    path("api/", api.urls),
    path("", include("propflow.dashboard.urls")),
]
