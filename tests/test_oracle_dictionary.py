"""The catalog queries of DM, Oracle and their relatives, on H2 standing in with their documented views."""

import pytest

from support import ROOT, ToolError, system_jar

# H2 has neither their read-only statements nor their way to ask for the schema.
STAND_IN = """
name = "stand-in"
extends = "PARENT"
remove = ["read_only", "jdbc.params", "session.tuning"]
[jdbc]
class = "org.h2.Driver"
url = "jdbc:h2:tcp://{host}:{port}/{database}"
params = { user = "{user}", password = "{password}" }
"""
EVERYTHING = "SCHEMA public"
H2_SCHEMA = """[session]
startup = ["SET SCHEMA_SEARCH_PATH public"]
current_schema = ["SELECT CURRENT_SCHEMA"]
set_schema = 'SET SCHEMA {schema:id}'"""
MORE_ORDERS = "INSERT INTO sales.orders SELECT 1, x, 'Xian', 10 - x FROM SYSTEM_RANGE(2, 9)"


@pytest.fixture
def connect(engine, start, tmp_path):
    def connected(parent, grants, script="", more="", flags=()):
        database = engine("h2").fresh().via("jdbc")
        database.run((ROOT / "tests/cases/oracle-dictionary.sql").read_text(encoding="utf-8"))
        database.run("".join(f"GRANT SELECT ON {grant} TO sales;" for grant in grants) + script)
        (tmp_path / "stand-in.toml").write_text(STAND_IN.replace("PARENT", parent) + more)
        login = database.flags(type="stand-in", user="sales", password="vendor-secret", jar=system_jar("h2.jar"))
        return start(*login, f"--profile-dir={tmp_path}", *flags)

    return connected


def names(client):
    return {table["name"].upper().removeprefix("SALES.") for table in client.call("list_tables")["tables"]}


@pytest.mark.parametrize("parent", ["dm", "oracle", "yashandb"])
def test_the_all_views_give_the_whole_structure(connect, parent):
    client = connect(parent, [EVERYTHING])
    assert names(client) == {"ORDERS", "DAILY", "SYSDBA.SHOPS"}
    orders = client.call("get_table_info", tableName="orders")
    assert (orders["comment"], orders["estimatedRows"], orders["primaryKeys"]) == ("订单", 400, ["SHOP_ID", "ID"])
    assert orders["columns"] == [
        {"name": "SHOP_ID", "type": "INT", "nullable": False},
        {"name": "ID", "type": "NUMBER", "nullable": False},
        {"name": "CITY", "type": "VARCHAR2(40)", "nullable": True, "comment": "城市"},
        {"name": "AMOUNT", "type": "NUMBER(12,2)", "nullable": True, "defaultValue": "0"},
    ]
    assert orders["indexes"] == [{"name": "BY_CITY", "columns": ["CITY"], "unique": False}]
    [key] = orders["foreignKeys"]
    assert (key["columns"], key["referencedTable"]) == (["SHOP_ID", "CITY"], "SYSDBA.SHOPS")
    assert key["referencedColumns"] == ["ID", "TOWN"]


def test_dm_reads_comments_from_its_own_tables_if_the_views_are_refused(connect):
    client = connect("dm", ["all_tables, all_views, all_tab_columns", "SCHEMA sys"])
    orders = client.call("get_table_info", tableName="orders")
    assert (orders["comment"], orders["columns"][2]["comment"]) == ("订单", "城市")


@pytest.mark.parametrize("parent", ["dm", "oracle"])
def test_an_account_that_is_refused_the_dictionary_gets_the_drivers_answer(connect, parent):
    orders = connect(parent, []).call("get_table_info", tableName="orders")
    assert [column["name"] for column in orders["columns"]] == ["SHOP_ID", "ID", "CITY", "AMOUNT"]
    assert orders["primaryKeys"] == ["SHOP_ID", "ID"]


@pytest.mark.parametrize(("mode", "variant"), [(2, "Oracle mode"), (4, "MySQL mode")])
def test_dm_finds_its_mode_and_how_it_reads_a_backslash(connect, mode, variant):
    client = connect("dm", [EVERYTHING], f"INSERT INTO v$dm_ini VALUES ('COMPATIBLE_MODE', '{mode}')")
    assert client.call("get_connection_status")["variants"] == [variant]
    assert client.value(r"SELECT 'a\' FROM DUAL") == "a\\"


def test_a_synonym_has_its_targets_structure_and_masks(connect):
    client = connect("oracle", [EVERYTHING], flags=["--schema=sales", "--mask=orders.city"], more=H2_SCHEMA)
    described = {name: client.call("get_table_info", tableName=name) for name in ("bills", "old_bills", "stores")}
    assert [table["synonymOf"] for table in described.values()] == ["ORDERS", "ORDERS", "SYSDBA.SHOPS"]
    assert described["old_bills"]["primaryKeys"] == ["SHOP_ID", "ID"]
    assert client.value("SELECT id FROM bills") == 1 and "Wuhan" not in client.value("SELECT city FROM bills")
    for name in ("far", "circle"):
        with pytest.raises(ToolError, match="no table"):
            client.call("get_table_info", tableName=name)


def test_a_refused_way_to_set_the_schema_has_a_fallback(connect):
    more = H2_SCHEMA.replace("set_schema = ", 'set_schema = "SET NO_SUCH {schema:id}"\nset_schema_fallbacks = [') + "]"
    client = connect("dm", [EVERYTHING], flags=["--schema=sales"], more=more)
    assert client.value("SELECT COUNT(*) FROM orders") == 1


@pytest.mark.parametrize(
    ("version", "variants", "paging"),
    [
        ("Oracle Database 11g Enterprise Edition Release 11.2.0.4.0 - 64bit", ["before 19c", "11g"], "ROWNUM"),
        ("11.02.0040", ["before 19c", "11g"], "ROWNUM"),
        ("Oracle Database 12c Enterprise Edition Release 12.1.0.2.0 - 64bit", ["before 19c"], "FETCH"),
        ("Oracle Database 19c Enterprise Edition Release 19.0.0.0.0 - Production Version 19.11.0.0.0", None, "FETCH"),
        ("Oracle Database 23ai Free Release 23.0.0.0.0 - Develop, Learn, and Run for Free", ["23"], "FETCH"),
    ],
    ids=["11g", "11g by ODBC", "12c", "19c", "23"],
)
def test_oracle_pages_as_its_version_does(connect, version, variants, paging):
    more = f"{H2_SCHEMA}\n[probes]\nversion = [\"SELECT '{version}'\"]"
    client = connect("oracle", [EVERYTHING], MORE_ORDERS, more, ["--schema=sales"])
    assert client.call("get_connection_status").get("variants") == variants
    for page, wanted in [("LIMIT 2", [9, 8]), ("LIMIT 3 OFFSET 1", [8, 7, 6]), ("LIMIT ALL OFFSET 7", [3, 2])]:
        answer = client.query(f"SELECT id, city AS town FROM orders ORDER BY amount, id DESC {page}")
        assert [list(row.values())[0] for row in answer["rows"]] == wanted and len(answer["rows"][0]) == 2
        assert paging in answer["rewrittenQuery"].replace("OFFSET", "FETCH")
    assert len(client.call("get_sample_data", tableName="orders", limit=4)["rows"]) == 4


def test_dm_asks_how_it_divides_and_joins_text(connect):
    """H2 divides integers without a fraction, and its `||` keeps NULL, which DM's usually does not."""
    more = f"{H2_SCHEMA}\n[probes]\nseven_halves = [\"SELECT 'exact'\"]"
    client = connect("dm", [EVERYTHING], more=more, flags=["--schema=sales"])
    assert client.call("get_connection_status")["variants"] == ["exact division"]
    assert client.value("SELECT id::int * 7 / 2 FROM orders") == 3
    assert client.value("SELECT CONCAT_WS('-', city, NULLIF(city, city), 'x') FROM orders") == "Wuhan-x"
