from tests.support import until


def test_the_product_watches_its_cluster_and_accepts_each_login(product):
    admin = product.client("admin")

    until(lambda: admin.get(f"clusters/{product.cluster}/")["reachability"] == "reachable")

    assert all(product.client(role).is_accepted() for role in product.users)


def test_a_policy_violation_reaches_the_test(product, page, console_errors):
    page.goto(product.url)
    assert console_errors == []

    with page.expect_console_message(lambda message: message.text.startswith("CSP: style-src")):
        page.evaluate("document.body.setAttribute('style', 'color: red')")

    assert any(error.startswith("CSP: style-src") for error in console_errors)
    console_errors.clear()
