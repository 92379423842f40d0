"""Fixtures for the server that the environment names. docs/prove-a-server.md says how to run the suite."""

from contextlib import closing

import pytest

from support.any_server import AnyServer

FIGURES = pytest.StashKey[list[str]]()


def pytest_itemcollected(item):
    if item.name in AnyServer().exceptions("tests") and not item.get_closest_marker("no_exception"):
        item.add_marker(pytest.mark.xfail(reason="listed in the server's data file", strict=True))


def pytest_terminal_summary(terminalreporter, config):
    for line in config.stash.get(FIGURES, []):
        terminalreporter.write_line(line)


@pytest.fixture(scope="session")
def server():
    with closing(AnyServer()) as server:
        server.fill()
        yield server
        server.empty()


@pytest.fixture
def figure(server, pytestconfig):
    """`figure(text)` prints a line at the end of the run, whether or not its test passes."""
    run = f"{server.name} by {server.bridge}, as {'a reader' if server.reader else 'the owner'}"
    return lambda text: pytestconfig.stash.setdefault(FIGURES, []).append(f"{run}: {text}")


@pytest.fixture
def client(server, shared):
    return shared(*server.flags(), env=server.env())


@pytest.fixture
def start_with(server, start):
    """`start_with(*flags)` gives a client of the test's own."""
    return lambda *flags: start(*server.flags(), *flags, env=server.env())
