from playwright.sync_api import expect, sync_playwright

from controlplane.accounts import mappings
from controlplane.accounts.models import Team, User
from tests.support.identity import running_provider


def test_a_group_at_the_provider_lets_someone_in(live_server, settings, chromium_path):
    admin = User.objects.create(username="admin", is_admin=True)
    team = Team.objects.create(name="payments")
    mappings.add(actor=admin, group="staff", role="operate", team=team, environment="staging")
    with running_provider() as provider, sync_playwright() as playwright:
        for name, value in provider.settings.items():
            setattr(settings, name, value)
        provider.knows("s1", preferred_username="stranger", groups=["other"])
        provider.knows("s2", preferred_username="developer", groups=["staff"])
        page, complaints = playwright.chromium.launch(executable_path=chromium_path).new_page(), []
        page.on("console", lambda said: "Security Policy" in said.text and complaints.append(said))
        # The provider's page names a stylesheet on another host.
        page.route(lambda url: not url.startswith("http://localhost:"), lambda route: route.abort())

        def sign_in(subject):
            page.goto(f"{live_server.url}/people/")
            page.get_by_role("link", name="Continue with single sign-on").click()
            page.get_by_placeholder("sub").fill(subject)
            page.get_by_role("button", name="Authorize").click()

        sign_in("s1")
        expect(page.get_by_role("alert")).to_contain_text("None of your groups", timeout=30_000)
        sign_in("s2")
        row = page.get_by_role("row", name="developer")
        expect(row).to_contain_text("payments: operate in staging", timeout=30_000)
        assert not complaints
