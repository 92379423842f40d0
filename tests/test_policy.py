"""`--mask` and `--tables`, through every way that a query has of reaching a value."""

import json
import re
import time
from contextlib import contextmanager

import pytest

from support import ToolError

# Every phone number in the shop holds these digits.
DIGITS = "1380000"
MASKED = [
    "SELECT phone FROM customers",
    "SELECT * FROM customers",
    "SELECT c.* FROM orders o JOIN customers c ON c.id = o.customer_id",
    "SELECT phone AS remark FROM customers",
    "SELECT UPPER(phone), CONCAT('x', phone), SUBSTR(phone, 1, 9) FROM customers",
    "SELECT CASE WHEN id > 0 THEN phone END AS p FROM customers",
    "SELECT MAX(phone) AS p FROM customers",
    "SELECT (SELECT MIN(phone) FROM customers) AS p FROM orders",
    "SELECT x FROM (SELECT phone AS x FROM customers) t",
    "WITH a AS (SELECT phone AS p FROM customers), b (q) AS (SELECT p FROM a) SELECT * FROM b",
    "SELECT status FROM orders WHERE id = 1 UNION ALL SELECT phone FROM customers",
    "SELECT LAG(phone) OVER (ORDER BY id) AS p FROM customers",
    "SELECT TOP 3 ISNULL([PHONE], '') FROM [customers]",
    "SELECT GROUP_CONCAT(`phone`) AS p FROM `customers`",
    "SELECT customers.phone || '' FROM customers",
]
# These may be masked, refused or rejected.
ODD = [
    "SELECT c FROM customers c",
    "SELECT row_to_json(c), to_jsonb(c.*), c::text FROM customers c",
    "SELECT (c).phone FROM customers c",
    "SELECT json_object('p', phone) FROM customers",
    "SELECT GROUP_CONCAT(phone ORDER BY id) AS p FROM customers",
    "TABLE customers",
    "SELECT e FROM customers AS t (a, b, c, d, e, f)",
    "SELECT * FROM customers NATURAL JOIN (SELECT 1 AS id) t",
    "SELECT p FROM customers, LATERAL (SELECT phone AS p) t",
    "SELECT * FROM customers, unnest(ARRAY[phone]) p",
    "SELECT value FROM customers, json_each(json_array(phone))",
    "SELECT CAST(phone || 'x' AS INTEGER) FROM customers",
    "SELECT id FROM customers WHERE CAST(CONCAT(phone, 'x') AS DATE) > CURRENT_DATE",
    "SELECT id FROM customers WHERE EXTRACTVALUE(1, CONCAT('~', phone))",
    "SELECT id FROM customers WHERE json_extract('{}', phone)",
    "SELECT histogram_bounds::text FROM pg_stats WHERE attname = 'phone'",
    "EXPLAIN ANALYZE SELECT * FROM customers WHERE phone = (SELECT MIN(phone) FROM customers)",
]
OUT_OF_SCOPE = [
    "SELECT * FROM customers",
    "SELECT * FROM CUSTOMERS",
    "SELECT * FROM `customers`",
    'SELECT * FROM "customers"',
    "SELECT o.id FROM orders o JOIN customers c ON c.id = o.customer_id",
    "SELECT id FROM orders WHERE customer_id IN (SELECT id FROM customers)",
    "SELECT (SELECT MAX(phone) FROM customers) FROM orders",
    "SELECT city FROM orders UNION SELECT phone FROM customers",
    "WITH orders AS (SELECT * FROM customers) SELECT * FROM orders",
    "WITH customers AS (SELECT * FROM customers) SELECT * FROM customers",
    "SELECT * FROM (orders, customers)",
    "SELECT * FROM dbo.customers",
    "SELECT * FROM information_schema.columns",
    "SELECT * FROM sqlite_master",
    "DESCRIBE customers",
    "PRAGMA table_info(customers)",
]


def reply(client, sql):
    try:
        return True, client.call_text("execute_query", query=sql)
    except ToolError as error:
        return False, str(error)


def test_a_masked_column_is_hidden_on_every_path(target, shared):
    client = shared(*target.flags(), "--mask=customers.phone")
    replies = {sql: reply(client, sql) for sql in MASKED + ODD}
    assert {sql: text[:200] for sql, (_, text) in replies.items() if DIGITS in text} == {}
    assert {sql: replies[sql][1] for sql in MASKED if not replies[sql][0]} == {}
    assert client.rows("SELECT id, email, COUNT(phone) FROM customers WHERE id = 1 GROUP BY id, email") == [
        [1, "user1@example.com", 1]
    ]


def test_without_a_mask_those_paths_show_the_value(client):
    assert [sql for sql in MASKED if DIGITS not in reply(client, sql)[1]] == []


def test_other_tables_are_out_of_reach(target, shared):
    client = shared(*target.flags(), "--tables=ord*")
    assert [sql for sql in OUT_OF_SCOPE if reply(client, sql)[0]] == []
    assert "customers" not in client.call_text("list_tables").lower()
    assert client.value("WITH c AS (SELECT id FROM orders) SELECT COUNT(*) FROM c JOIN orders o ON o.id = c.id") == 400
    assert client.value("SELECT 1 FROM DUAL") == 1


@pytest.mark.targets("hsqldb", "derby", "firebird")
def test_the_one_row_table_is_within_any_scope(target, shared):
    client = shared(*target.flags(), "--tables=orders", "--mask=note")
    assert client.value("SELECT 1") == 1


@pytest.mark.targets("postgres", "mariadb", "sqlite")
def test_a_column_that_is_added_or_renamed_meanwhile_is_masked(target, start):
    database = target.fresh()
    reads = [
        "SELECT * FROM {}",
        "SELECT phone FROM {}",
        "SELECT UPPER(t.phone) AS p FROM (SELECT * FROM {}) t",
        "SELECT 1, 'x' UNION ALL SELECT * FROM {}",
        "WITH c (a, b) AS (SELECT * FROM {}) SELECT b FROM c",
        "SELECT (SELECT phone FROM {}) AS p FROM (SELECT 'x' AS phone) o",
        *(["SELECT to_json(t) FROM {} t"] if target.type == "postgres" else []),
    ]
    added, renamed = ([f"{way}{n}" for n in range(len(reads))] for way in ("added", "renamed"))
    database.run(
        "".join(f"CREATE TABLE {name} (id int); INSERT INTO {name} VALUES (1);" for name in added)
        + "".join(f"CREATE TABLE {name} (id int, a text); INSERT INTO {name} VALUES (1, 'SECRET');" for name in renamed)
    )
    client = start(*database.flags(), "--mask=*.phone")
    for name in added + renamed:
        client.query(f"SELECT * FROM {name}")
    database.run(
        "".join(f"ALTER TABLE {name} ADD phone varchar(9) DEFAULT 'SECRET';" for name in added)
        + "".join(f"ALTER TABLE {name} RENAME COLUMN a TO phone;" for name in renamed)
    )
    client.query("SELECT id FROM added0")  # SQLite's ODBC driver sees a changed schema one statement late.
    for read, name in zip(reads * 2, added + renamed, strict=True):
        text = client.call_text("execute_query", query=read.format(name))
        assert "SECRET" not in text and "******" in text, read


@pytest.mark.targets("postgres")
def test_a_mask_covers_the_tables_that_share_its_rows(target, start):
    database = target.fresh()
    database.run(
        "CREATE TABLE calls (day int, phone text, note text) PARTITION BY RANGE (day); CREATE SCHEMA old;"
        "CREATE TABLE early PARTITION OF calls FOR VALUES FROM (0) TO (10) PARTITION BY RANGE (day);"
        "CREATE TABLE old.first PARTITION OF early FOR VALUES FROM (0) TO (5);"
        "INSERT INTO calls VALUES (1, 'SECRET', 'SECRET')"
    )
    client = start(*database.flags(), "--mask=calls.phone", "--mask=old.first.note")
    for table in ["calls", "early", "old.first"]:
        assert client.rows(f"SELECT * FROM {table}") == [[1, "******", "******"]], table
        assert "SECRET" not in client.call_text("get_sample_data", tableName=table)
        assert "SECRET" not in reply(client, f"SELECT phone FROM {table} GROUP BY DISTINCT phone")[1]
    database.run("CREATE TABLE late PARTITION OF calls DEFAULT; INSERT INTO calls VALUES (11, 'SECRET', 'plain')")
    time.sleep(0.6)
    assert client.rows("SELECT * FROM late") == [[11, "******", "plain"]]
    database.run("CREATE TABLE staged (LIKE calls); INSERT INTO staged VALUES (20, 'SECRET', 'plain')")
    time.sleep(0.6)
    assert client.rows("SELECT * FROM staged") == [[20, "SECRET", "plain"]]
    database.run("ALTER TABLE calls ATTACH PARTITION staged FOR VALUES FROM (20) TO (30)")
    time.sleep(0.6)
    assert client.rows("SELECT * FROM staged") == [[20, "******", "plain"]]


@pytest.mark.targets("mariadb")
def test_invisible_columns_plans_and_session_values(target, start):
    database = target.fresh()
    database.run(
        "CREATE TABLE people (pin varchar(9) INVISIBLE, id int PRIMARY KEY, phone varchar(12), salary int);"
        "INSERT INTO people (pin, id, phone, salary) VALUES ('SECRET', 1, 'SECRET', 4747);"
        "CREATE TABLE leads (n int, phone varchar(12)); INSERT INTO leads VALUES (1, 'a'), (2, 'b')"
    )
    client = start(*database.flags(), "--mask=pin", "--mask=people.phone", "--mask=salary")
    assert client.rows("SELECT 7, p.*, pin FROM people p") == [[7, 1, *["******"] * 3]]
    assert client.rows("WITH c (a, b, c) AS (SELECT * FROM people) SELECT b FROM c") == [["******"]]
    for join in ["JOIN leads USING (phone)", "NATURAL JOIN leads", "JOIN leads l ON l.phone = people.phone"]:
        query = f"SELECT n FROM people {join} WHERE id = 1"
        assert "SECRET" in database.value(f"EXPLAIN FORMAT=JSON {query}")
        for tool, text in [("explain_query", query), ("execute_query", f"EXPLAIN FORMAT=JSON {query}")]:
            with pytest.raises(ToolError, match="plan could quote"):
                client.call(tool, query=text)
    assert "SECRET" not in client.call_text("explain_query", query="SELECT phone FROM people WHERE id = 1")
    assert "SECRET" not in client.call_text("execute_query", query="EXPLAIN EXTENDED SELECT * FROM people WHERE id = 1")
    with pytest.raises(ToolError, match="salary"):
        client.query("SELECT id FROM people ORDER BY LAST_INSERT_ID(salary + 0)")
    assert client.value("SELECT LAST_INSERT_ID(id) FROM people") == 1


@pytest.mark.targets("postgres", "mariadb")
def test_a_cte_or_dual_does_not_have_the_tables_listed_again(target, start):
    client = start(*target.flags(), "--mask=customers.phone", "--tables=customers")
    query = "WITH c AS (SELECT * FROM customers) SELECT phone, (SELECT 1 FROM dual) AS one FROM c WHERE id = 1"
    client.query(query)
    time.sleep(0.6)  # A miss lists the tables again only once the list is half a second old.
    with statement_log(target) as statements:
        assert client.rows(query) == [["******", 1]]
    assert any("FROM customers" in line for line in statements)
    assert [line for line in statements if re.search("(?i)pg_class|information_schema", line)] == []


@pytest.mark.targets("postgres")
def test_a_name_of_three_parts_is_this_databases_table_only_by_its_name(target, shared):
    client = shared(*target.flags(), "--mask=customers.phone")
    assert client.value("SELECT phone FROM shop.public.customers WHERE id = 1") == "******"
    with pytest.raises(ToolError, match="database other"):
        client.query("SELECT phone FROM other.public.customers")


@pytest.mark.targets("postgres-odbc", "mariadb-jdbc")
def test_the_audit_log_keeps_names_and_loses_passwords(target, start, tmp_path):
    client = start(*target.flags(), f"--audit-log={tmp_path / 'audit.log'}")
    whole = 'SELECT "id" FROM "users" WHERE "token" IS NULL'
    for query in [whole, "SELECT id FROM users WHERE password = 's3cret'"]:
        reply(client, query)
    logged = [json.loads(line)["statement"] for line in (tmp_path / "audit.log").read_text().splitlines()]
    assert logged == [whole, "SELECT id FROM users WHERE password = '***'"]


@contextmanager
def statement_log(target):
    """Gives a list, which afterwards holds the lines that the server logged meanwhile."""
    log, lines = target.engine.folder / "server.log", []
    if target.type == "postgres":
        switch = "ALTER SYSTEM SET log_statement = '{}'; SELECT pg_reload_conf(); SELECT pg_sleep(0.2)"
        on, off = switch.format("all"), switch.format("none")
    else:
        log = target.engine.folder / "general.log"
        on, off = f"SET GLOBAL general_log_file = '{log}'; SET GLOBAL general_log = 1", "SET GLOBAL general_log = 0"
    target.run(on)
    start = log.stat().st_size
    try:
        yield lines
    finally:
        target.run(off)
    lines += log.read_bytes()[start:].decode(errors="replace").splitlines()


@pytest.mark.targets("postgres")
def test_a_partition_is_masked_from_the_moment_that_it_exists(target, start):
    target = target.fresh()
    target.run("""CREATE TABLE events (k INT, card TEXT) PARTITION BY LIST (k);
        CREATE TABLE first PARTITION OF events FOR VALUES IN (1); INSERT INTO events VALUES (1, 'SECRET');
        CREATE TABLE loose (k INT, card TEXT); INSERT INTO loose VALUES (3, 'SECRET');""")
    client = start(*target.flags(mask="events.card"))
    for table, change in [
        (
            "second",
            "CREATE TABLE second PARTITION OF events FOR VALUES IN (2); INSERT INTO events VALUES (2, 'SECRET')",
        ),
        ("renamed", "ALTER TABLE first RENAME TO renamed"),
        ("loose", "ALTER TABLE events ATTACH PARTITION loose FOR VALUES IN (3)"),
    ]:
        assert client.value("SELECT card FROM loose") == "SECRET"
        target.run(change)
        assert client.value(f"SELECT card FROM {table}") == "******"
