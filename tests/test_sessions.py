"""Permissions, writes, transactions, and the pool's leases."""

import json
import time

import pytest

from support import ToolError
from support.web import WebServer

SERVERS = pytest.mark.targets("postgres", "mariadb")


@pytest.fixture
def items(target):
    target = target.fresh()
    target.run("CREATE TABLE items (id INT PRIMARY KEY, n INT); INSERT INTO items VALUES (1, 10), (2, 20), (3, 30);")
    return target


def test_writes_commit_within_their_permissions(items, start):
    client = start(*items.flags(permission_mode="readwrite"))
    assert client.query("INSERT INTO items VALUES (?, ?)", params=["4", 40])["affectedRows"] == 1
    dry = client.query("UPDATE items SET n = 0 WHERE id < 3", dryRun=True)
    assert (dry["affectedRows"], dry["dryRun"]) == (2, True)
    with pytest.raises(ToolError, match="confirm"):
        client.query("UPDATE items SET n = n + 1")
    assert client.query("UPDATE items SET n = n + 1", confirm=True)["affectedRows"] == 4
    for statement, permission in [("DELETE FROM items WHERE id = 1", "delete"), ("DROP TABLE items", "ddl")]:
        with pytest.raises(ToolError, match=permission):
            client.query(statement)
    client.close()
    assert items.value("SELECT SUM(n) FROM items") == "104"


@SERVERS
def test_the_count_of_a_write_is_not_that_of_the_rows_shown(items, start):
    client = start(*items.flags(permission_mode="full"))
    answer = client.query("DELETE FROM items WHERE id > 0 RETURNING id", maxRows=1, dryRun=True)
    assert (answer["affectedRows"], answer["rowCount"], answer["truncated"]) == (3, 1, True)
    assert client.query("UPDATE items SET n = 10 WHERE id < 3")["affectedRows"] == 2
    assert "affectedRows" not in client.query("SELECT id FROM items FOR UPDATE")


@pytest.mark.targets("mariadb-odbc")
def test_a_dry_run_is_refused_through_a_view(items, start):
    items.run("CREATE TABLE kept (n INT) ENGINE = MyISAM; CREATE VIEW front AS SELECT n FROM kept;")
    with pytest.raises(ToolError, match="dryRun is refused"):
        start(*items.flags(permission_mode="readwrite")).query("INSERT INTO front VALUES (1)", dryRun=True)
    assert items.value("SELECT COUNT(*) FROM kept") == "0"


def test_transactions_and_ddl(items, start):
    client = start(*items.flags(), env={"MCP_ALLOW_WRITE": "true"})
    for ending, left in [("ROLLBACK", 3), ("COMMIT", 2)]:
        client.query("BEGIN")
        assert client.query("DELETE FROM items WHERE id = 1")["inTransaction"] is True
        assert client.value("SELECT COUNT(*) FROM items") == 2
        client.query(ending)
        assert client.value("SELECT COUNT(*) FROM items") == left
    client.call("list_tables")
    client.query("CREATE TABLE more (id INT)")
    assert client.call("list_tables")["total"] == 2
    client.query("BEGIN")
    client.query("DELETE FROM items WHERE id = 2")
    client.close()
    assert items.value("SELECT COUNT(*) FROM items") == "2"


@pytest.mark.targets("postgres-odbc")
def test_cursors_of_reads_neither_pile_up_nor_block_a_change(items, start):
    client = start(*items.flags(permission_mode="full"))
    client.query("BEGIN")
    for _ in range(20):
        assert client.query("SELECT * FROM items", maxRows=1)["truncated"]
    assert client.rows("SELECT COUNT(*) FROM pg_cursors")[0][0] <= 8
    for statement in ["ALTER TABLE items ADD note TEXT", "SELECT * FROM items", "COMMIT", "SELECT note FROM items"]:
        client.query(statement)
    assert client.rows("SELECT COUNT(*) FROM pg_cursors") == [[1]]


@pytest.mark.targets("mariadb")
def test_a_dry_run_that_could_not_be_undone_is_refused(items, start):
    items.run("CREATE TABLE plain (id INT) ENGINE = MyISAM")
    client = start(*items.flags(permission_mode="full"))
    for statement in ["INSERT INTO plain VALUES (1)", "DROP TABLE items"]:
        with pytest.raises(ToolError, match="dryRun is refused"):
            client.query(statement, dryRun=True)
    assert items.rows("SELECT (SELECT COUNT(*) FROM plain), COUNT(*) FROM items") == [["0", "3"]]


@SERVERS
def test_an_expired_transaction_is_rolled_back_and_reported(items, start):
    client = start(*items.flags(permission_mode="full", lease_timeout=0.5))
    client.query("BEGIN")
    client.query("DELETE FROM items WHERE id = 1")
    # This waits on the transaction's lock until the rollback.
    items.run("UPDATE items SET n = 11 WHERE id = 1")
    for statement in ["COMMIT", "SELECT 1"]:
        with pytest.raises(ToolError, match="rolled back"):
            client.query(statement)
    client.query("ROLLBACK")
    assert client.value("SELECT n FROM items WHERE id = 1") == 11


@SERVERS
def test_state_pins_a_connection_and_never_crosses_sessions(items):
    with WebServer(*items.flags(permission_mode="full", pool_size=2, pool_wait=0.3)) as server:
        first, second, third = (server.open_session() for _ in range(3))

        def rows(session, query):
            return [list(row.values()) for row in server.tool("execute_query", session, query=query)["rows"]]

        rows(first, "CREATE TEMPORARY TABLE mine (id INT)")
        rows(first, "INSERT INTO mine VALUES (7)")
        for session in (second, third):
            with pytest.raises(ToolError, match="mine"):
                rows(session, "SELECT * FROM mine")
        rows(second, "BEGIN")
        rows(second, "DELETE FROM items WHERE id = 1")
        assert (rows(first, "SELECT * FROM mine"), rows(first, "SELECT COUNT(*) FROM items")) == ([[7]], [[3]])
        with pytest.raises(ToolError, match="--pool-size"):
            rows(third, "SELECT 1")
        for session in (first, second):
            assert server.fetch("DELETE", "/mcp", **session).status == 200
        assert rows(third, "SELECT COUNT(*) FROM items") == [[3]]
        with pytest.raises(ToolError, match="mine"):
            rows(third, "SELECT * FROM mine")
        with pytest.raises(ToolError, match="stateless"):
            rows({}, "BEGIN")


@pytest.mark.targets("postgres")
def test_parallel_reads_borrow_more_connections(target, start):
    client = start(*target.flags())
    calls = [
        client.begin_call("execute_query", query="SELECT pg_backend_pid() AS id, pg_sleep(1) AS nap") for _ in range(4)
    ]
    assert len({json.loads(client.answer_text(call))["rows"][0]["id"] for call in calls}) > 1


@pytest.mark.targets("postgres-odbc")
def test_a_full_pool_serves_calls_in_order_of_arrival(target, start):
    client = start(*target.flags(pool_size=1, pool_wait=60))
    calls = [client.begin_call("execute_query", query="SELECT pg_sleep(3)")]
    for _ in range(8):
        time.sleep(0.2)
        calls.append(
            client.begin_call("execute_query", query="SELECT EXTRACT(EPOCH FROM clock_timestamp())::float8 AS at")
        )
    moments = [json.loads(client.answer_text(call))["rows"][0]["at"] for call in calls[1:]]
    assert moments == sorted(moments)


def test_samples_and_values_mask_personal_data(client):
    sample = client.call("get_sample_data", tableName="customers", columns=["id", "phone", "email"], limit=1)
    assert list(sample["rows"][0].values()) == [1, "138****0001", "u***@example.com"] and sample["masked"]
    assert all(
        "****" in phone for phone in client.call("get_enum_values", tableName="customers", columnName="phone")["values"]
    )
    statuses = client.call("get_enum_values", tableName="orders", columnName="status", includeCount=True)
    assert statuses["isEnum"] and sum(statuses["valueCounts"].values()) == 400
    some = client.call("get_enum_values", tableName="orders", columnName="id", limit=5)
    assert some["isEnum"] is False and "more values" in some["warnings"][0]


@pytest.mark.targets("mariadb")
def test_autocommit_cannot_be_turned_off_in_place_of_begin(target, start):
    client = start(*target.flags(), "--permission-mode=full")
    for statement in ["SET autocommit=0", "set @@session.AUTOCOMMIT = 'OFF'", "SET @a = 1, SESSION autocommit = false"]:
        with pytest.raises(ToolError, match="Send BEGIN"):
            client.query(statement)
    client.query("SET autocommit = 1")


@SERVERS
def test_a_column_compared_with_its_qualified_self_needs_confirming(items, start):
    client = start(*items.flags(permission_mode="full"))
    conditions = ["items.id = id", "id >= ITEMS.id"]
    if items.type == "mariadb":
        conditions += ["id = 9 || TRUE", "id = 9 || 1", "1 || id = 9", "id = id && 1"]
    else:
        assert client.query("DELETE FROM items WHERE CONCAT(id, 'x') = 'a' || n || 1")["affectedRows"] == 0
    for condition in conditions:
        with pytest.raises(ToolError, match="confirm"):
            client.query(f"DELETE FROM items WHERE {condition}")
    assert items.value("SELECT COUNT(*) FROM items") == "3"
    assert client.query("DELETE FROM items WHERE items.id = 1 AND items.id <> n + 99")["affectedRows"] == 1
