"""Mistakes in a service's code are named when it is imported, not at the first record."""

import functools

import pytest

from towpath import Consumer
from towpath.errors import SetupError


def generator(event, ctx):
    yield


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda c: c.on(lambda event: None), r"must take exactly \(event, ctx\)"),
        (lambda c: c.on(generator), "is a generator"),
        (lambda c: c.on_revoke(lambda partitions: None), r"\(partitions, lost\)"),
        (lambda c: [c.on("a")(lambda e, ctx: None) for _ in range(2)], "both handle a"),
        (lambda c: c.on("a", concurrency=0), "1 or more"),
        (lambda c: c.classify(KeyError, "fatal"), "not 'fatal'"),
    ],
)
def test_a_mistake_is_named(mistake, message):
    with pytest.raises(SetupError, match=message):
        mistake(Consumer("c"))


def test_a_plain_decorator_around_an_async_handler_keeps_it_async_and_typed():
    async def handle(event: "int", ctx):
        pass

    consumer = Consumer("c")
    consumer.on(functools.wraps(handle)(lambda *arguments: handle(*arguments)))
    assert (consumer.is_async, consumer.handlers[None].payload_type()) == (True, int)
