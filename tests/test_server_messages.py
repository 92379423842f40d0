"""What a server says beside the first result: its warnings and notices, and further results."""

import json

import pytest

from support import listed_jar, run_anydb
from support.machine import mysql_odbc_driver

MYSQL_DRIVERS = [
    ("mariadb", "jdbc", dict),
    ("mariadb", "jdbc", lambda: {"jar": listed_jar("mariadb-java-client")}),
    ("mariadb", "odbc", dict),
    ("mysql", "jdbc", dict),
    ("mysql", "odbc", lambda: {"odbc_driver": mysql_odbc_driver()}),
]
MYSQL_SETUP = """
CREATE TABLE t (id int, secret varchar(9));
INSERT INTO t VALUES (1, 'hush1'), (2, 'hush2'), (3, 'hush3');
DELIMITER //
CREATE PROCEDURE three() BEGIN SELECT 1 AS a; SELECT id FROM t WHERE id = 0; SELECT id, secret FROM t ORDER BY id; END//
CREATE PROCEDURE many() BEGIN
  DECLARE n int DEFAULT 0;
  WHILE n < 50 DO SELECT REPEAT('x', 100) AS a FROM t; SET n = n + 1; END WHILE;
  INSERT INTO t VALUES (4, 'last');
END//
"""


def said(answer):
    return " ".join(answer.get("warnings", []))


@pytest.mark.parametrize(("name", "bridge", "driver"), MYSQL_DRIVERS)
def test_mysqls_warnings_and_further_results(name, bridge, driver, engine, start):
    database = engine(name).fresh().via(bridge)
    database.run(MYSQL_SETUP)
    flags = [*database.flags(**driver()), "--permission-mode=full"]
    client = start(*flags, "--max-bytes=3000")
    assert "hush2" in said(client.query("SELECT secret + 0 FROM t WHERE id > ?", params=[1]))
    assert said(client.query("SELECT 1")) == ""
    assert "Division by 0" in said(client.query("SELECT id / 0 FROM t", maxRows=1))
    assert "'secret'" in said(client.query("INSERT IGNORE INTO t VALUES (0.1 + 9, REPEAT('x', 20))"))
    client.query("DELETE FROM t WHERE id = 9")

    assert client.query("CALL three()", maxRows=2)["moreResults"] == [
        {"rows": [], "rowCount": 0, "truncated": False, "columns": ["id"]},
        {"rows": [{"id": 1, "secret": "hush1"}, {"id": 2, "secret": "hush2"}], "rowCount": 2, "truncated": True},
    ]
    text = client.call_text("execute_query", query="CALL many()")
    answer = json.loads(text)
    assert len(text) <= 3000 and f"{49 - len(answer['moreResults'])} more result(s)" in said(answer)
    assert database.value("SELECT secret FROM t WHERE id = 4") == "last"

    masked = start(*flags, "--mask=t.secret")
    for statement in ["SELECT id FROM t WHERE secret + 0 = 0", "SHOW WARNINGS", "SELECT 1", "CALL three()"]:
        result = masked.request("tools/call", name="execute_query", arguments={"query": statement})
        assert "hush" not in str(result)
        assert "secret + 0" not in statement or "withheld" in str(result)


def test_nothing_is_cut_where_the_driver_cannot_warn(engine, start):
    client = start(*engine("mysql").shop.via("odbc").flags(odbc_driver="MariaDB Unicode"))
    assert client.value("SELECT LENGTH(GROUP_CONCAT(REPEAT('x', 9))) FROM orders") == 3999


@pytest.mark.targets("postgres")
def test_postgresqls_notices(target, start):
    database = target.fresh()
    database.run("""
        CREATE FUNCTION say(what text) RETURNS text LANGUAGE plpgsql AS $$
        BEGIN RAISE NOTICE '说 %', what; RETURN what; END $$""")
    client = start(*database.flags(), "--permission-mode=full", "--max-bytes=2000")
    assert "说 one" in said(client.query("SELECT say('one')"))
    assert "说 two" in said(client.query("SELECT say(?)", params=["two"]))
    assert said(client.query("SELECT 1")) == ""
    assert "skipping" in said(client.query("DROP TABLE IF EXISTS absent"))
    assert database.engine.password not in said(client.query("SELECT say('owner-' || 'secret')"))
    text = client.call_text("execute_query", query="SELECT say(repeat('长', 30) || n) FROM generate_series(1, 150) n")
    assert len(text.encode()) <= 2000 and "说" in text and json.loads(text)["truncated"]


@pytest.mark.targets("mariadb-odbc")
def test_other_tools_and_the_command_line_pass_them_on(target, start, tmp_path):
    database = target.fresh()
    database.run(MYSQL_SETUP)
    client = start(*database.flags(), f"--export-dir={tmp_path}")
    assert "Division by 0" in said(client.call("export_query", query="SELECT id / 0 FROM t", file="a.csv"))
    chart = client.call_text("render_chart", query="SELECT secret, id + secret AS n FROM t")
    assert "Truncated incorrect" in chart
    assert "hush3" in run_anydb("query", "CALL three()", *database.flags(), "--permission-mode=full").stdout
