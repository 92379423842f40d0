"""Routines that write outside the read-only transaction are refused, and other routines are not."""

import pytest

from support import ToolError

POSTGRES = """
CREATE EXTENSION dblink;
CREATE TABLE notes (n INT);
CREATE FUNCTION noted() RETURNS int LANGUAGE plpgsql AS
  $$ BEGIN PERFORM dblink_exec('{address}', 'INSERT INTO notes VALUES (1)'); RETURN 1; END $$;
CREATE FUNCTION outer_one() RETURNS int LANGUAGE sql AS 'SELECT noted()';
CREATE FUNCTION twice(n int) RETURNS int LANGUAGE sql AS 'SELECT n * 2 -- not dblink';
CREATE VIEW over_it AS SELECT outer_one() AS n;
"""


@pytest.fixture
def database(target):
    database, engine = target.fresh(), target.engine
    login = f"user={engine.user} password={engine.password}"
    address = f"host={engine.host} port={engine.port} dbname={database.name} {login}"
    database.run(POSTGRES.replace("{address}", address))
    return database


@pytest.mark.targets("postgres")
def test_an_escape_is_refused_through_any_chain_of_names(database, start):
    client = start(*database.flags())
    for query in ["SELECT noted()", "SELECT OUTER_ONE()", "SELECT * FROM over_it"]:
        with pytest.raises(ToolError, match="(?is)noted has .* in its definition.*--allow-function noted"):
            client.query(query)
    with pytest.raises(ToolError, match="in its definition"):
        client.call("get_sample_data", tableName="over_it")
    assert client.value("SELECT twice(4)") == 8
    assert database.value("SELECT COUNT(*) FROM notes") == "0"
    assert "cannot see" in client.call("get_connection_status")["readOnlyProtection"]["routines"]

    # The operator's word lets it run, which shows that nothing else stood in the way.
    assert start(*database.flags(), "--allow-function=noted").value("SELECT outer_one()") == 1
    assert database.value("SELECT COUNT(*) FROM notes") == "1"


@pytest.mark.targets("postgres-jdbc")
def test_a_function_that_is_replaced_is_read_again(database, start):
    client = start(*database.flags())
    assert client.value("SELECT twice(4)") == 8
    database.run("CREATE OR REPLACE FUNCTION twice(n int) RETURNS int LANGUAGE sql AS 'SELECT noted()'")
    with pytest.raises(ToolError, match="twice, which uses noted"):
        client.query("SELECT twice(4)")


@pytest.mark.targets("firebird")
def test_on_firebird_an_autonomous_transaction_is_read_only_too(target, start):
    database = target.fresh()
    body = "BEGIN IN AUTONOMOUS TRANSACTION DO INSERT INTO notes VALUES (1); RETURN 1; END"
    database.run_each(["CREATE TABLE notes (n INT)", f"CREATE FUNCTION noted RETURNS INT AS {body}"])
    with pytest.raises(ToolError, match="read-only transaction"):
        start(*database.flags()).query("SELECT noted()")
