"""Addresses as people paste them, Unix sockets, and files that cannot be opened."""

import json
import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import pytest

from support import BINARY, Client, ToolError, isolated_env, listed_jar, run_anydb
from support.machine import mysql_odbc_driver

COUNT = "SELECT COUNT(*) FROM orders"


@pytest.mark.targets("postgres", "mariadb")
def test_a_pasted_url(target, start):
    server, user, password = target.engine, f"pasted_{target.bridge}", "p@ss:w/r?d#%+;&"
    account = {
        "postgres": f"CREATE USER {user} PASSWORD '{password}' IN ROLE pg_read_all_data",
        "mariadb": f"GRANT SELECT ON shop.* TO {user}@'%' IDENTIFIED BY '{password}'",
    }
    target.run(account[target.type])
    scheme = {"postgres": "postgresql+psycopg2", "mariadb": "mysql+pymysql"}[target.type]
    url = f"{scheme}://{user}:{quote(password, safe='')}@{server.host}:{server.port}/shop"
    client = start(f"--dsn={url}?sslmode=disable", f"--via={target.bridge}")
    assert client.value(COUNT) == 400 and "p@ss" not in client.call_text("get_connection_status") + client.stderr()
    done = run_anydb("query", COUNT, f"--via={target.bridge}", env={"DB_URL": f"{url}?sslmode=require"})
    assert done.returncode == 1 and "p@ss" not in done.stderr and "p%40ss" not in done.stderr

    entry = json.loads(run_anydb("client-config", "cursor", f"--dsn={url}").stdout)["mcpServers"]["anydb"]
    assert entry["args"] == [] and entry["env"]["DB_DSN"] == url
    assert "has another" in run_anydb("query", COUNT, f"--url={url}", "--database=other").stderr


@pytest.mark.targets("sqlite")
def test_a_files_url(target, start, tmp_path):
    file = shutil.copy(target.options()["file"], tmp_path / "my shop.db")
    urls = ["sqlite:///my%20shop.db", f"sqlite://{file}", f"sqlite+pysqlite:///{file}", "sqlite:my shop.db"]
    sources = "".join(f'[sources.s{number}]\nurl = "{url}"\n' for number, url in enumerate(urls))
    (tmp_path / "anydb.toml").write_text(sources)
    client = start(f"--config={tmp_path / 'anydb.toml'}", f"--via={target.bridge}")
    assert [client.value(COUNT, source=f"s{number}") for number in range(len(urls))] == [400] * len(urls)


@pytest.mark.parametrize(
    ("name", "bridge", "driver"),
    [
        ("postgres", "jdbc", dict),
        ("postgres", "odbc", dict),
        ("mariadb", "jdbc", dict),
        ("mariadb", "jdbc", lambda: {"jar": listed_jar("mariadb-java-client")}),
        ("mariadb", "odbc", dict),
        ("mysql", "odbc", lambda: {"odbc_driver": mysql_odbc_driver()}),
    ],
)
def test_a_unix_socket(name, bridge, driver, engine, start):
    server = engine(name)
    if name == "postgres":
        socket, sleep = server.folder / f".s.PGSQL.{server.port}", "SELECT pg_sleep(60)"
        is_local = "SELECT COUNT(*) WHERE inet_client_addr() IS NULL"
        url = f"postgresql://{server.user}:{server.password}@/shop?host={server.folder}&port={server.port}"
    else:
        socket, sleep = server.folder / "socket", "SELECT SLEEP(60)"
        is_local = "SELECT USER() LIKE '%@localhost'"
        url = f"{name}://{server.user}:{server.password}@localhost/shop?unix_socket={socket}"
    target = server.shop.via(bridge)
    client = start(*target.flags(host=socket, port=None, **driver()), "--query-timeout=3", "--max-bytes=999999")
    assert client.value(is_local) == 1
    assert client.value("SELECT LENGTH(?)", params=["x" * 2_000_000]) == 2_000_000
    cancelled = client.begin_call("execute_query", query=sleep)
    client.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": cancelled}})
    assert client.value(COUNT) == 400
    own = [f"--{key.replace('_', '-')}={value}" for key, value in driver().items()]
    assert start(f"--url={url}", f"--via={bridge}", *own).value(is_local) == 1
    assert "no Unix socket" in run_anydb("query", COUNT, *target.flags(host=server.folder / "absent")).stderr


def test_a_dsn_with_the_ansi_build_of_psqlodbc(engine, start, tmp_path):
    server = engine("postgres")
    server.shop.run("SELECT 1")
    keys = f"Driver=PostgreSQL ANSI\nServername={server.host}\nPort={server.port}\nDatabase=shop"
    (tmp_path / "odbc.ini").write_text(f"[ansi]\n{keys}\n")
    login = [f"--user={server.user}", f"--password={server.password}"]
    client = start("--dsn=ansi", *login, env={"ODBCINI": str(tmp_path / "odbc.ini")})
    assert client.rows("SELECT '中文😀', ?::text", params=["北京"]) == [["中文😀", "北京"]]


@pytest.mark.targets("sqlite")
def test_a_wal_file_in_a_read_only_folder(target):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with closing(sqlite3.connect(folder / "wal.db")) as database:
            database.executescript("PRAGMA journal_mode = WAL; CREATE TABLE orders (id int)")
        program = shutil.copy(BINARY, folder)
        folder.chmod(0o555)
        user = "nobody" if os.geteuid() == 0 else None  # root may write anywhere
        command = [program, "query", COUNT, *target.flags(file=folder / "wal.db")]
        done = subprocess.run(command, user=user, env=isolated_env(folder), cwd=folder, capture_output=True, text=True)
    assert done.returncode == 1 and "WAL mode" in done.stderr, done.stderr


@pytest.mark.targets("duckdb")
def test_a_file_that_is_no_duckdb_database(target, start, tmp_path):
    run_anydb("query", COUNT, "--demo", "--via=odbc", f"--output={tmp_path / 'a.parquet'}")
    (tmp_path / "a.csv").write_text("a\n1\n")
    for name in ["a.parquet", "a.csv"]:
        with pytest.raises(ToolError, match="enable_external_access=true") as refusal:
            start(*target.flags(file=tmp_path / name)).query("SELECT 1")
        assert "--file :memory:" in str(refusal.value)
    with Client(*target.flags(file=":memory:", param="enable_external_access=true")) as client:
        assert client.value(f"SELECT * FROM '{tmp_path / 'a.parquet'}'") == 600
