pytest_plugins = ["tests.support.servers", "tests.support.product", "tests.support.browser"]
