from django.conf import settings
from django.contrib.auth.views import LogoutView
from django.urls import path

from controlplane.accounts import oidc, role_switch, sign_in, views
from controlplane.accounts.api import GroupMappings, Memberships, Teams, Tokens, Users

api = {
    "users": Users,
    "teams": Teams,
    "memberships": Memberships,
    "group-mappings": GroupMappings,
    "tokens": Tokens,
}

urlpatterns = [
    path("account/sign-in/", sign_in.sign_in, name="account_login"),
    path("account/sign-in/oidc/", oidc.start, name="oidc-start"),
    # allauth finds this address by its name and its argument.
    path("account/sign-in/<provider_id>/callback/", oidc.finish, name="openid_connect_callback"),
    path("account/sign-out/", LogoutView.as_view(next_page="account_login"), name="sign-out"),
    path("account/password/", sign_in.change_password, name="account_change_password"),
    path("account/tokens/", views.personal_tokens, name="tokens"),
    path("account/tokens/<int:pk>/revoke/", views.revoke_token, name="revoke-token"),
    path("people/", views.people, name="people"),
    path("people/add/", views.add_person, name="add-person"),
    path("people/<int:pk>/", views.person, name="person"),
    path("people/mappings/", views.group_mappings, name="mappings"),
    path("people/mappings/<int:pk>/remove/", views.remove_mapping, name="remove-mapping"),
    path("people/add-team/", views.add_team, name="add-team"),
    path("people/teams/<name>/", views.team, name="team"),
    path("people/teams/<name>/break-glass/", views.set_break_glass, name="set-break-glass"),
    path("people/memberships/<int:pk>/remove/", views.remove_member, name="remove-member"),
]
if settings.TOWPATH_DEMO:
    urlpatterns.append(path("account/switch/", role_switch.switch, name="switch-role"))
