"""Views to list and decide residency claims."""

from propflow.dashboard.verifications import actions, claim, queue

urlpatterns = [*queue.urlpatterns, *claim.urlpatterns, *actions.urlpatterns]
