"""Reads a release's restored database as its admin would, and fails at what does not open."""

import json
import os
import sys
from pathlib import Path

import django
from django.apps import apps
from django.conf import settings
from django.contrib.auth import get_user_model
from django.test import Client
from django.urls import reverse


def read(facts):
    for model in apps.get_models():
        list(model.objects.all()[:100])
    browser = Client(SERVER_NAME="localhost")
    browser.force_login(get_user_model().objects.get(username="admin"))

    def get(path):
        response = browser.get(path)
        assert response.status_code == 200, f"{path} was answered with {response.status_code}"
        return response

    for _, name in settings.TOWPATH_NAVIGATION:
        get(reverse(name))
    for name in facts["consumers"]:
        get(f"/consumers/{name}/")
        assert get(f"/api/v1/consumers/{name}/").json()["name"] == name
    for kind in ("replays", "approvals", "audit-events"):
        first = get(f"/api/v1/{kind}/").json()["results"][0]
        if kind != "audit-events":
            get(f"/api/v1/{kind}/{first['id']}/")
    assert facts["values"]
    for letter, value in facts["values"].items():
        get(f"/dead-letters/{letter}/")
        assert get(f"/api/v1/dead-letters/{letter}/").json()["content"]["value"] == value


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "controlplane.settings"
    django.setup()
    read(json.loads(Path(sys.argv[1], "facts.json").read_text()))
