from playwright.sync_api import expect

from tests.browser.test_whole_loop import sign_in


def test_the_reference_runs_from_our_own_files_and_tries_only_reads(page, product):
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    sign_in(page, product, "owner")
    page.goto(f"{product.url}/api-reference/")
    page.locator("#operations-tag-teams").click()
    page.locator("#operations-teams-teams_list .opblock-summary-control").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text(product.team)

    creating = page.locator("#operations-teams-teams_create")
    creating.locator(".opblock-summary-control").click()
    expect(creating).to_contain_text("Idempotency-Key")
    expect(creating.get_by_role("button", name="Try it out")).to_have_count(0)
    assert [url for url in fetched if not url.startswith((product.url, "data:"))] == []
