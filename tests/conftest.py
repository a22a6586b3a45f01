from hypothesis import settings

pytest_plugins = [
    "tests.support.servers",
    "tests.support.secured",
    "tests.support.product",
    "tests.support.browser",
    "tests.support.history",
]

# The same examples on every run, so that a failure is the code's and never luck.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
