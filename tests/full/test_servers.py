"""The suite for any server, on the servers that scripts/setup --full installs."""

import os
import subprocess
import sys
from contextlib import closing

import pytest

from support import ROOT, listed_jar
from support.engines.versions import MySql57, Postgres18, TiDb

POSTGRES = ("postgresql", "postgresql", "CREATE ROLE reader LOGIN PASSWORD 'reader-secret'")
MYSQL = ("mysql", "mysql-connector-j", "CREATE USER reader IDENTIFIED BY 'reader-secret'")
# By data file: the engine, its URL's scheme, its jar, and how to make a restricted account.
SERVERS = {"postgres": (Postgres18, *POSTGRES), "mysql-5.7": (MySql57, *MYSQL), "tidb": (TiDb, *MYSQL)}


@pytest.fixture(scope="module", params=SERVERS)
def server(request):
    """An empty database, and the variables that name it."""
    kind, scheme, artifact, create_reader = SERVERS[request.param]
    with closing(kind()) as engine:
        engine.open()
        database = engine.fresh()
        database.run(create_reader)
        variables = {
            "ANYDB_SERVER": request.param,
            "ANYDB_SERVER_URL": f"jdbc:{scheme}://{engine.host}:{engine.port}/{database.name}",
            "ANYDB_SERVER_JARS": str(listed_jar(artifact)),
            "ANYDB_SERVER_USER": engine.user,
            "ANYDB_SERVER_PASSWORD": engine.password,
        }
        yield database, variables


@pytest.mark.timeout(1800)
@pytest.mark.parametrize(("bridge", "account"), [("jdbc", "owner"), ("jdbc", "reader"), ("odbc", "owner")])
def test_the_suite_passes(server, bridge, account):
    database, variables = server
    env = {**os.environ, **variables}
    if bridge == "odbc":
        env["ANYDB_SERVER_FLAGS"] = " ".join(database.via(bridge).flags(type=None, user=None, password=None))
    if account == "reader":
        env |= {"ANYDB_SERVER_READER": "reader", "ANYDB_SERVER_READER_PASSWORD": "reader-secret"}
    command = [sys.executable, "-m", "pytest", "--quiet", "-p", "no:cacheprovider", "tests/server"]
    assert subprocess.run(command, env=env, cwd=ROOT).returncode == 0
