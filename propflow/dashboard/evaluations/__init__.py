from propflow.dashboard.evaluations import corrections, reports

urlpatterns = [*reports.urlpatterns, *corrections.urlpatterns]
