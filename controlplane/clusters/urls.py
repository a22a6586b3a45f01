from django.urls import path

from controlplane.clusters import views
from controlplane.clusters.api import Clusters

api = {"clusters": Clusters}

urlpatterns = [
    path("clusters/", views.clusters, name="clusters"),
    path("clusters/-/add/", views.add_cluster, name="add-cluster"),
    path("clusters/<name>/", views.cluster, name="cluster"),
    path("clusters/<name>/test/", views.connection_test, name="test-cluster"),
]
