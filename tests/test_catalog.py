"""Reading the catalog: fallback chains, comments, budgets and what is learnt from use."""

import json

import pytest

from support import ToolError, run_anydb

PROFILE = """
name = "acme"
extends = "postgres"
aliases = ["acmedb"]

[[metadata.tables]]
sql = "SELECT nothing FROM acme_tables"

[[metadata.tables]]
sql = "SELECT 'public' AS schema_name, 'orders' AS table_name, 'from the second step' AS comment"
"""


@pytest.mark.targets("postgres")
def test_a_dropped_in_profile_falls_back_to_its_second_query(target, start, tmp_path):
    (tmp_path / "acme.toml").write_text(PROFILE)
    (tmp_path / "broken.toml").write_text('name = "broken"\n\n[jdbc]\nclas = "x"\n')
    client = start(*target.flags(type="AcmeDB", profile_dir=tmp_path))
    assert client.call("list_tables")["tables"] == [{"name": "orders", "comment": "from the second step"}]
    assert client.value("SELECT COUNT(*) FROM orders") == 400
    broken = run_anydb("--type=broken", f"--profile-dir={tmp_path}").stderr
    assert all(part in broken for part in ["broken.toml", "4", "clas"]), broken


@pytest.mark.targets("postgres", "mariadb", "h2")
def test_comments_views_and_indexes(target, start):
    target = target.fresh()
    commented = {
        "mariadb": "CREATE TABLE kcmx (id INT PRIMARY KEY, sl INT COMMENT '数量') COMMENT '库存明细';",
    }.get(
        target.type,
        "CREATE TABLE kcmx (id INT PRIMARY KEY, sl INT); COMMENT ON TABLE kcmx IS '库存明细';"
        "COMMENT ON COLUMN kcmx.sl IS '数量';",
    )
    target.run(f"{commented} CREATE INDEX by_sl ON kcmx (sl); CREATE VIEW kc AS SELECT id FROM kcmx;")
    client = start(*target.flags())
    listed = {table["name"].lower(): table for table in client.call("list_tables")["tables"]}
    assert (listed["kcmx"]["comment"], listed["kc"]["type"]) == ("库存明细", "view")
    table = client.call("get_table_info", tableName="KCMX")
    assert table["columns"][1]["comment"] == "数量"
    assert [index["name"].lower() for index in table["indexes"]] == ["by_sl"]
    assert client.call("search_schema", query="库存数量")["tables"][0]["name"].lower() == "kcmx"


@pytest.fixture(scope="module")
def warehouse(engine):
    database = engine("postgres").fresh()
    wide = ", ".join(f"c{number} int" for number in range(300))
    database.run(
        "CREATE SCHEMA dw;"
        + "".join(
            f"CREATE TABLE dw.orders_{year}{month:02} (id int, total int);"
            for year in range(1990, 2025)
            for month in range(1, 13)
        )
        + f"CREATE TABLE dw.wide ({wide}, id int PRIMARY KEY); COMMENT ON COLUMN dw.wide.c250 IS 'matters';"
    )
    return database.via("odbc")


def test_a_large_schema_is_paged_and_summarised(warehouse, start):
    client = start(*warehouse.flags())
    page = client.call("list_tables")
    assert (len(page["tables"]), page["total"], page["nextOffset"]) == (200, 421, 200)
    assert "search_schema" in page["hint"] and "dw (421)" in page["hint"]
    assert len(client.call("list_tables", offset=400)["tables"]) == 21
    assert client.call("list_tables", pattern="orders_2024%")["total"] == 12
    summary = client.call("get_schema")
    assert summary["schemas"][0]["families"] == ["orders_199001 … orders_202412 (420)", "wide"]
    [found] = client.call("search_schema", query="orders 202403")["tables"]
    assert found["name"] == "dw.orders_202403" and "(420)" in found["family"]
    with pytest.raises(ToolError, match="dw.wide"):
        client.query("SELECT * FROM wyde")


def test_a_wide_table_shows_what_matters_first(warehouse, start):
    client = start(*warehouse.flags())
    client.query("SELECT c280 FROM dw.wide")
    table = client.call("get_table_info", tableName="dw.wide")
    names = {column["name"] for column in table["columns"]}
    assert len(names) == 100 and {"id", "c250", "c280"} <= names
    assert "201" in json.dumps(table)


def test_use_is_remembered_across_restarts_and_processes(warehouse, start, tmp_path):
    clients = [start(*warehouse.flags(), home=tmp_path) for _ in range(2)]
    for client, table, times in [(clients[0], "orders_200105", 3), (clients[1], "orders_201207", 2)]:
        for _ in range(times):
            client.query(f"SELECT id FROM dw.{table} WHERE total = 987654")
    assert [client.close() for client in clients] == [0, 0]
    listed = start(*warehouse.flags(pin="dw.wide", hint="Ask Finance."), home=tmp_path).call("list_tables")
    assert [table["name"] for table in listed["tables"][:3]] == ["dw.wide", "dw.orders_200105", "dw.orders_201207"]
    assert listed["hint"].endswith("Ask Finance.")
    [kept] = tmp_path.glob("state/**/*.json")
    assert "987654" not in kept.read_text()


def columns_of(table):
    return {column["name"].lower(): column for column in table["columns"]}


@pytest.mark.targets("postgres", "mariadb", "mysql", "sqlite", "h2", "duckdb")
def test_checks_and_generated_columns_are_shown(target, start):
    target = target.fresh()
    stored = "" if target.type in ("h2", "duckdb") else " STORED"
    target.run(f"""CREATE TABLE line (
        qty INT CHECK (qty > 0), state VARCHAR(9), twice INT GENERATED ALWAYS AS (qty * 2){stored},
        CHECK (state <> 'a,(b'));""")
    table = start(*target.flags()).call("get_table_info", tableName="line")
    twice = columns_of(table)["twice"]
    assert "* 2" in twice["generated"] and "defaultValue" not in twice and "warnings" not in table
    assert len(table["checks"]) == 2 and all(part in " ".join(table["checks"]) for part in ["> 0", "'a,(b'"])


@pytest.mark.targets("postgres", "sqlite")
def test_a_partial_index_shows_its_predicate(target, start):
    target = target.fresh()
    target.run("CREATE TABLE t (a INT, gone INT); CREATE UNIQUE INDEX live ON t (a) WHERE gone IS NULL;")
    [index] = start(*target.flags()).call("get_table_info", tableName="t")["indexes"]
    assert index == {"name": "live", "columns": ["a"], "unique": False, "where": "gone IS NULL"}


@pytest.mark.targets("postgres")
def test_enums_domains_identity_and_materialized_views(target, start):
    target = target.fresh()
    target.run("""
        CREATE TYPE state AS ENUM ('paid', 'a, b '); ALTER TYPE state ADD VALUE 'draft' BEFORE 'paid';
        CREATE DOMAIN price AS NUMERIC(8, 2) CHECK (VALUE >= 0);
        CREATE TABLE bill (id INT GENERATED ALWAYS AS IDENTITY, s state, past state[],
                           total price, doc JSON, hidden state);
        INSERT INTO bill (doc) VALUES ('{"a": 1}'), ('[2]'), ('{"a": 1}'), (NULL);
        CREATE MATERIALIZED VIEW sums AS SELECT SUM(total) FROM bill;""")
    client = start(*target.flags(mask="hidden"))
    columns = columns_of(client.call("get_table_info", tableName="bill"))
    assert columns["s"]["enumLabels"] == columns["past"]["enumLabels"] == ["draft", "paid", "a, b "]
    assert "enumLabels" not in columns["hidden"] and columns["id"]["identity"] == "always"
    assert columns["total"]["baseType"] == "numeric(8,2)" and ">= 0" in columns["total"]["checks"][0]
    assert {"name": "sums", "type": "view", "materialized": True} in client.call("list_tables")["tables"]
    values = client.call("get_enum_values", tableName="bill", columnName="doc", includeCount=True)
    assert values["valueCounts"] == {'{"a": 1}': 2, "[2]": 1} and values["isEnum"]


@pytest.mark.targets("postgres")
def test_a_partitioned_table_is_one_table(target, start):
    target = target.fresh()
    target.run("""
        CREATE TABLE events (id INT, day INT, PRIMARY KEY (id, day)) PARTITION BY RANGE (day);
        CREATE TABLE events_old PARTITION OF events FOR VALUES FROM (0) TO (10) PARTITION BY HASH (id);
        CREATE TABLE events_even PARTITION OF events_old FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE events_odd PARTITION OF events_old FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        CREATE TABLE events_new PARTITION OF events FOR VALUES FROM (10) TO (20);
        CREATE TABLE remarks (event_id INT, day INT, FOREIGN KEY (event_id, day) REFERENCES events);
        INSERT INTO events SELECT n, n % 20 FROM generate_series(1, 12000) n; ANALYZE;""")
    client = start(*target.flags())
    assert [table["name"] for table in client.call("list_tables", schema="public")["tables"]] == ["events", "remarks"]
    assert client.call("list_tables", pattern="odd")["tables"] == [{"name": "events_odd", "partitionOf": "events_old"}]
    assert client.call("get_table_info", tableName="events")["partitionedBy"] == "RANGE (day)"
    assert client.call("get_table_info", tableName="events_new")["partitionOf"] == "events"
    found = client.call("search_schema", query="remarks on events")
    assert ({table["name"] for table in found["tables"]}, len(found["joins"])) == ({"events", "remarks"}, 1)
    for each in (client, start(*target.flags(tables="events"))):
        [scan] = each.call("explain_query", query="SELECT * FROM events e")["fullScans"]
        assert (scan["table"], scan["partitions"], scan["estimatedRows"]) == ("events", 3, 12000)


@pytest.mark.targets("postgres")
def test_an_account_without_comments_or_information_schema(target, start):
    target = target.fresh()
    role = f"narrow_{target.name}"
    target.run(f"""
        CREATE TABLE staff (id INT PRIMARY KEY, salary INT); INSERT INTO staff VALUES (1, 9);
        CREATE ROLE {role} LOGIN PASSWORD 'narrow-secret'; GRANT SELECT (id) ON staff TO {role};
        REVOKE SELECT ON pg_description FROM PUBLIC; REVOKE USAGE ON SCHEMA information_schema FROM PUBLIC;""")
    client = start(*target.flags(user=role, password="narrow-secret"))
    assert [table["name"] for table in client.call("list_tables")["tables"]] == ["staff"]
    table = client.call("get_table_info", tableName="staff")
    assert [column.get("readable") for column in table["columns"]] == [None, False] and table["primaryKeys"] == ["id"]
    sample = client.call("get_sample_data", tableName="staff")
    assert sample["rows"] == [{"id": 1}] and "may not read" in sample["warnings"][0]


@pytest.mark.targets("mariadb", "sqlite")
@pytest.mark.parametrize("count", [1, 12])
def test_a_broken_view_costs_only_itself(target, start, count):
    target = target.fresh()
    good = "".join(f"CREATE TABLE good{number} (kept INT);" for number in range(count))
    target.run(f"{good} CREATE TABLE gone (a INT); CREATE VIEW stale AS SELECT a FROM gone; DROP TABLE gone;")
    client = start(*target.flags())
    tables = {table["name"]: table for table in client.call("get_schema")["tables"]}
    assert tables.pop("stale")["warnings"] and len(tables) == count
    assert all(table["columns"] and "warnings" not in table for table in tables.values())
    assert client.call("search_schema", query="kept")["tables"]


@pytest.mark.targets("mariadb-odbc")
def test_a_sequence_is_no_table(target, start):
    target = target.fresh()
    target.run("CREATE SEQUENCE tickets; CREATE TABLE seats (id INT)")
    assert [table["name"] for table in start(*target.flags()).call("list_tables")["tables"]] == ["seats"]
