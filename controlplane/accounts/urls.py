from allauth.account import views as allauth
from django.conf import settings
from django.contrib.auth.views import LogoutView
from django.urls import path

from controlplane.accounts import role_switch, views
from controlplane.accounts.api import Memberships, Teams, Tokens, Users

api = {"users": Users, "teams": Teams, "memberships": Memberships, "tokens": Tokens}

urlpatterns = [
    path("account/sign-in/", allauth.login, name="account_login"),
    path("account/sign-out/", LogoutView.as_view(next_page="account_login"), name="sign-out"),
    path("account/password/", allauth.password_change, name="account_change_password"),
    path("account/tokens/", views.personal_tokens, name="tokens"),
    path("account/tokens/<int:pk>/revoke/", views.revoke_token, name="revoke-token"),
    path("people/", views.people, name="people"),
    path("people/add/", views.add_person, name="add-person"),
    path("people/<int:pk>/", views.person, name="person"),
    path("people/add-team/", views.add_team, name="add-team"),
    path("people/teams/<name>/", views.team, name="team"),
    path("people/teams/<name>/break-glass/", views.set_break_glass, name="set-break-glass"),
    path("people/memberships/<int:pk>/remove/", views.remove_member, name="remove-member"),
]
if settings.TOWPATH_DEMO:
    urlpatterns.append(path("account/switch/", role_switch.switch, name="switch-role"))
