"""The audit log is whole: nothing changes unlogged, and no line holds a secret or a bound value."""

import json
import os

import pytest

from support import RpcError, ToolError
from support.web import WebServer

pytestmark = pytest.mark.targets("postgres")


@pytest.fixture
def items(target):
    target = target.fresh()
    target.run("CREATE TABLE items (id INT PRIMARY KEY, n INT); INSERT INTO items VALUES (1, 10), (2, 20);")
    return target


def lines(log):
    return [json.loads(line) for line in log.read_text().splitlines()]


def test_each_call_has_a_line_with_its_arguments(items, start, tmp_path):
    log = tmp_path / "audit.jsonl"
    client = start(*items.flags(audit_log=log))
    client.query("SELECT * FROM items WHERE n > ?", params=[98765], maxRows=7, token="stray-secret")
    for statement in ["DELETE FROM items WHERE id = 1", "ALTER ROLE x PASSWORD 'top-secret'", "SELECT 1 / 0"]:
        with pytest.raises(ToolError):
            client.query(statement)
    client.call("get_table_info", tableName="items")
    first, *_, last = logged = lines(log)
    assert [line["verdict"] for line in logged] == ["ok", "refused", "refused", "error", "ok"]
    assert (first["who"], first["source"], first["rows"]) == ("stdio", "default", 0)
    assert first["arguments"] == {"params": "***", "maxRows": 7, "token": "***"}
    assert last["arguments"] == {"tableName": "items"}
    assert not any(secret in log.read_text() for secret in ["-secret", "98765"])


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="this system has no /dev/full")
def test_nothing_changes_if_its_line_cannot_be_written(items, start, tmp_path):
    client = start(*items.flags(audit_log="/dev/full", permission_mode="full", export_dir=tmp_path))
    calls = [
        ("execute_query", {"query": "DELETE FROM items WHERE id = 1"}),
        ("execute_query", {"query": "DROP TABLE items"}),
        ("export_query", {"query": "SELECT * FROM items", "file": "out.csv"}),
        ("render_chart", {"query": "SELECT id, n FROM items", "file": "out.svg"}),
    ]
    for tool, arguments in calls:
        with pytest.raises(ToolError, match="Nothing was run.*audit log"):
            client.call(tool, **arguments)
    with pytest.raises(ToolError, match="withheld"):
        client.query("SELECT * FROM items")
    assert items.value("SELECT COUNT(*) FROM items") == "2" and not list(tmp_path.iterdir())


def test_a_torn_line_and_a_rotated_file(items, start, tmp_path):
    log = tmp_path / "audit.jsonl"
    log.write_text('{"time":"2026-')
    client = start(*items.flags(audit_log=log, permission_mode="full"))
    client.query("SELECT 1")
    assert json.loads(log.read_text().splitlines()[1])["statement"] == "SELECT 1"
    log.rename(tmp_path / "audit.1")
    client.query("DELETE FROM items WHERE id = 1")
    started, ended = lines(log)
    assert (started["verdict"], ended["verdict"], ended["rows"]) == ("started", "ok", 1)
    assert started["call"] == ended["call"] and started["statement"] == ended["statement"]


def test_denied_calls_and_wrong_keys_are_logged(target, start, tmp_path):
    log, config = tmp_path / "audit.jsonl", tmp_path / "anydb.toml"
    source = "".join(f"{name} = {json.dumps(value)}\n" for name, value in target.options(audit_log=str(log)).items())
    config.write_text(
        f'[sources.a]\n{source}[sources.b]\n{source}[keys.north]\nkey = "north-secret"\nsources = ["a"]\n'
    )
    with WebServer(f"--config={config}") as server:
        key = {"authorization": "Bearer north-secret"}
        assert server.rpc("tools/list", authorization="Bearer guessed-secret").status in (401, 403)
        assert server.rpc("tools/list").status == 401
        assert "error" in server.rpc("tools/call", {"name": "export_query"}, **key).json
        with pytest.raises(ToolError):
            server.tool("execute_query", key, source="b", query="SELECT 1")
        server.tool("execute_query", key, source="a", query="SELECT 1")
    assert [(line["who"], line["verdict"], line.get("reason"), line.get("source")) for line in lines(log)] == [
        ("unknown", "refused", "wrong key", None),
        ("unknown", "refused", "no key", None),
        ("north", "refused", "tool not offered", None),
        ("north", "refused", "source not allowed", "b"),
        ("north", "ok", None, "a"),
    ]
    assert {line["address"] for line in lines(log)} == {"127.0.0.1"} and "-secret" not in log.read_text()
    with pytest.raises(RpcError):
        start(f"--config={config}").call("no_such_tool")
    assert lines(log)[-1]["tool"] == "no_such_tool"
