"""Databases that have no server here. Their real jars run against a closed port, or against PostgreSQL or MariaDB
standing in for the server. This shows that the jar and the profile fit each other, not that the server agrees."""

import json
import tomllib

import pytest

from support import ROOT, ToolError, free_port, listed_jar, maven_jar, run_anydb, system_jar
from support.java import compiled, java
from support.machine import run

PASSWORD = "vendor-secret"
KINGBASE_8 = "cn.com.kingbase:kingbase8:8.6.0"
GAUSS_AS_POSTGRES = "org.opengauss:opengauss-jdbc:5.1.0"
# These jars extend PostgreSQL's protocol, unless told not to.
PLAIN_PROTOCOL = {"gauss": "protocolVersion=3", "kingbase": "preferQueryMode=simple"}
TYPE_NAMES = """mysql tidb oceanbase polardb goldendb postgres kingbase gaussdb opengauss vastbase highgo oracle dm
    sqlserver mssql sqlite clickhouse redis mongodb"""


def jar(name):
    return maven_jar(name) if ":" in name else system_jar(name) if name.endswith(".jar") else listed_jar(name)


def own_keys(name):
    return tomllib.loads((ROOT / f"driver-profiles/{name}.toml").read_text(encoding="utf-8"))


def test_every_profile_loads_states_its_evidence_and_has_names_of_its_own():
    profiles = json.loads(run_anydb("profiles", "--json").stdout)
    assert {profile["name"] for profile in profiles} == {path.stem for path in ROOT.glob("driver-profiles/*.toml")}
    assert all(profile["evidence"]["note"] for profile in profiles)
    names = [name for profile in profiles for name in (profile["name"], *profile["aliases"])]
    assert len(names) == len(set(names)) and set(TYPE_NAMES.split()) <= set(names)


@pytest.mark.parametrize(
    ("name", "artifact", "advice"),
    [
        ("dm", "DmJdbcDriver8", "dm.ini"),
        ("kingbase", "kingbase8", "54321"),
        ("opengauss", "opengauss-jdbc", "8000"),
        ("gaussdb", "gaussdbjdbc", "8000"),
        ("oscar", "oscarJDBC8", "refused"),
        ("xugu", "xugu-jdbc", "无法连接"),
        ("oracle", "ojdbc11", "12541"),
        ("sqlserver", "mssql-jdbc", "refused"),
        ("db2", "jcc", "refused"),
        ("informix", "jdbc", "Socket connection"),
    ],
)
def test_the_real_jar_takes_the_url_and_a_closed_port_gives_advice(name, artifact, advice):
    address = ["--host=127.0.0.1", f"--port={free_port()}", "--database=shop", "--user=ai", f"--password={PASSWORD}"]
    quick = ["--param=loginTimeout=1"] if name == "sqlserver" else []
    done = run_anydb("query", "SELECT 1", f"--type={name}", f"--jar={jar(artifact)}", *address, *quick)
    assert "Cannot connect" in done.stderr and advice in done.stderr and "Check that it is running" in done.stderr
    assert done.stdout == "" and PASSWORD not in done.stderr


@pytest.mark.parametrize(
    ("family", "artifact"),
    [
        (["dm"], "DmJdbcDriver8"),
        (["kingbase", "postgres"], "kingbase8"),
        (["opengauss", "postgres"], "opengauss-jdbc"),
        (["gaussdb", "opengauss", "postgres"], "gaussdbjdbc"),
        (["highgo", "postgres"], "HgdbJdbc"),
        (["oceanbase", "mysql"], "oceanbase-client"),
        (["sqlserver"], "mssql-jdbc"),
        (["oracle"], "ojdbc11"),
    ],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
def test_the_real_jar_knows_each_parameter(family, artifact):
    sections = [own_keys(name)["jdbc"] for name in family]
    own = sections[0]
    given = {key for section in sections for key in section.get("params", {})}
    given |= {key for section in sections for key in section.get("drivers", {}).get(own["class"], {}).get("params", {})}
    url = own["url"].replace(":encoded", "").format(host="127.0.0.1", port=free_port(), database="shop")
    known = run(java([compiled(ROOT / "tests/support/Parameters.java"), jar(artifact)], "Parameters", url))
    assert given and given - set(known.split()) == set()


@pytest.fixture(scope="module")
def postgres(engine):
    """With a restricted account that logs in by MD5, since openGauss's drivers have no SCRAM."""
    server = engine("postgres")
    rules = server.folder / "data/pg_hba.conf"
    rules.write_text(f"host all vendor {server.host}/32 md5\n{rules.read_text()}")
    server.run(
        "postgres",
        f"SET password_encryption = md5; CREATE USER vendor PASSWORD '{PASSWORD}'; SELECT pg_reload_conf()",
    )
    return server


def prepared(database):
    database.run("""
        COMMENT ON TABLE orders IS '订单'; COMMENT ON COLUMN orders.city IS '城市';
        CREATE INDEX by_city ON orders (city, status);
        CREATE FUNCTION purge() RETURNS int LANGUAGE sql AS 'DELETE FROM orders RETURNING 1';
        GRANT SELECT, DELETE ON orders, customers TO vendor
    """)
    return database.via("jdbc")


@pytest.fixture(scope="module")
def stand_in(postgres):
    return prepared(postgres.fresh(with_shop=True))


@pytest.fixture(scope="module")
def gauss(postgres):
    """The drivers of openGauss, like anydb, ask pg_database for the mode."""
    database = prepared(postgres.fresh(with_shop=True))
    database.run("""
        SET allow_system_table_mods = on;
        ALTER TABLE pg_database RENAME TO pg_own_database;
        CREATE TABLE pg_catalog.pg_mode AS SELECT 'PG' AS datcompatibility;
        CREATE VIEW pg_catalog.pg_database AS SELECT * FROM pg_own_database, pg_mode;
        GRANT SELECT ON pg_database TO vendor""")
    return database


def as_vendor(database, name, artifact):
    param = [setting for word, setting in PLAIN_PROTOCOL.items() if word in artifact]
    return database.flags(type=name, jar=jar(artifact), user="vendor", password=PASSWORD, param=param)


def check_reading(client):
    assert (
        client.rows("SELECT count(*), '北京' FROM orders WHERE order_date = ?", params=["2024-02-29"])[0][1] == "北京"
    )
    assert client.value("SELECT order_date FROM orders WHERE id = 62") == "2024-02-29"
    assert client.query("SELECT * FROM orders", maxRows=2)["truncated"]
    assert {table["name"] for table in client.call("list_tables")["tables"]} == {"customers", "orders"}
    orders = client.call("get_table_info", tableName="ORDERS")
    assert orders["primaryKeys"] == ["id"] and "warnings" not in orders
    return orders


def check_catalog(orders):
    assert (orders["comment"], orders["columns"][2]["comment"]) == ("订单", "城市")
    assert orders["indexes"] == [{"name": "by_city", "columns": ["city", "status"], "unique": False}]
    assert orders["foreignKeys"][0]["referencedTable"] == "customers"


@pytest.mark.parametrize(
    ("name", "artifact"),
    [
        ("kingbase", "kingbase8"),
        ("kingbase", KINGBASE_8),
        ("kingbase", "postgresql.jar"),
        ("opengauss", "opengauss-jdbc"),
        ("opengauss", GAUSS_AS_POSTGRES),
        ("gaussdb", "gaussdbjdbc"),
        ("gaussdb", "opengauss-jdbc"),
        ("vastbase", "opengauss-jdbc"),
        ("highgo", "HgdbJdbc"),
        ("polardb-pg", "postgresql.jar"),
    ],
)
def test_a_jar_of_postgresqls_family_reads_and_cannot_write(stand_in, gauss, start, name, artifact):
    database = gauss if "gauss" in artifact else stand_in
    client = start(*as_vendor(database, name, artifact))
    check_catalog(check_reading(client))
    with pytest.raises(ToolError, match="read-only transaction"):
        client.query("SELECT purge()")
    assert database.value("SELECT count(*) FROM orders") == "400"
    # A jar that takes a colon for a parameter would send other text than the guard has judged.
    sliced = "SELECT CAST((ARRAY[1, 2, 3])[2:3] AS text)"
    if artifact == "HgdbJdbc":
        with pytest.raises(ToolError, match="Refused.*colon"):
            client.query(sliced)
    else:
        assert client.value(sliced) == "{2,3}"


@pytest.mark.parametrize("name", ["kingbase", "gaussdb"])
def test_postgresqls_odbc_driver_serves_as_a_fallback(stand_in, start, name):
    client = start(*stand_in.via("odbc").flags(type=name, user="vendor", password=PASSWORD))
    check_catalog(check_reading(client))
    with pytest.raises(ToolError, match="read-only transaction"):
        client.query("SELECT purge()")


@pytest.mark.parametrize(
    ("name", "artifact"),
    [("oceanbase", "oceanbase-client")]
    + [(name, "mariadb-java-client.jar") for name in ("tidb", "polardb", "goldendb", "doris", "starrocks")],
)
def test_a_profile_of_mysqls_family_reads(engine, start, name, artifact):
    check_reading(start(*engine("mariadb").shop.via("jdbc").flags(type=name, jar=jar(artifact))))


def test_two_jars_with_one_class_name_work_side_by_side(gauss, start, tmp_path):
    sources = {
        "stock": gauss.options(jar=[str(jar("postgresql.jar"))]),
        "gauss": gauss.options(type="opengauss", jar=[str(jar(GAUSS_AS_POSTGRES))], user="vendor", password=PASSWORD),
    }
    lines = [
        line
        for name, keys in sources.items()
        for line in (f"[sources.{name}]", *(f"{key} = {json.dumps(value)}" for key, value in keys.items()))
    ]
    (tmp_path / "anydb.toml").write_text("\n".join([*lines, 'param = ["protocolVersion=3"]']))
    client = start(f"--config={tmp_path}/anydb.toml")
    assert [client.value("SELECT current_user", source=name) for name in ("gauss", "stock")] == ["vendor", "shop_owner"]
    assert len({client.call("get_connection_status", source=name)["driver"] for name in sources}) == 2


@pytest.fixture(scope="module")
def sys_catalog(postgres):
    return with_sys_catalog(postgres)


def with_sys_catalog(postgres):
    """KingbaseES as an install whose catalog is whole only in its sys_ spelling."""
    database = prepared(postgres.fresh(with_shop=True))
    tables = ["class", "namespace", "description", "attribute", "attrdef", "constraint", "index", "type", "enum"]
    columns = {"attribute": "attrelid, attname, atttypid, atttypmod, attnotnull, attnum, attisdropped"}
    columns["attribute"] += ", attidentity, attgenerated"
    functions = [
        ("has_schema_privilege", "oid, text", "boolean"),
        ("has_column_privilege", "oid, int2, text", "boolean"),
        ("pg_get_partkeydef", "oid", "text"),
        ("pg_get_expr", "pg_node_tree, oid, boolean", "text"),
        ("format_type", "oid, int", "text"),
        ("pg_get_expr", "pg_node_tree, oid", "text"),
        ("pg_get_indexdef", "oid, int, boolean", "text"),
        ("generate_subscripts", "anyarray, int", "SETOF int"),
    ]
    script = "CREATE SCHEMA sys_catalog; CREATE TABLE sys_catalog.sys_settings (name text, setting text);"
    script += """CREATE VIEW sys_catalog.sys_synonym AS SELECT 'bills' AS synname,
        'public'::regnamespace AS synnamespace, 'public' AS refobjnspname, 'orders' AS refobjname;"""
    for table in tables:
        script += f"CREATE VIEW sys_catalog.sys_{table} AS SELECT tableoid, {columns.get(table, '*')} FROM pg_{table};"
    for name, types, result in functions:
        call = f"pg_catalog.{name}({', '.join(f'${n + 1}' for n in range(types.count(',') + 1))})"
        script += f"""CREATE FUNCTION sys_catalog.{name.replace("pg_", "sys_")}({types}) RETURNS {result}
            LANGUAGE sql AS 'SELECT {call}';"""
    database.run(f"""{script}
        GRANT USAGE ON SCHEMA sys_catalog TO vendor; GRANT SELECT ON ALL TABLES IN SCHEMA sys_catalog TO vendor;
        REVOKE SELECT ON pg_description, information_schema.tables FROM PUBLIC""")
    return database


@pytest.mark.parametrize(("mode", "variant"), [("pg", None), ("oracle", "Oracle mode"), ("mysql", "MySQL mode")])
def test_kingbase_finds_its_mode_and_its_catalog(sys_catalog, start, mode, variant):
    settings = "sys_catalog.sys_settings"
    sys_catalog.run(f"DELETE FROM {settings}; INSERT INTO {settings} VALUES ('database_mode', '{mode}')")
    client = start(*as_vendor(sys_catalog, "kingbase", "kingbase8"))
    check_catalog(check_reading(client))
    assert client.call("get_connection_status")["variants"] == ["sys_catalog", *filter(None, [variant])]
    assert client.call("get_table_info", tableName="bills")["synonymOf"] == "orders"
    with pytest.raises(ToolError, match="Refused"):
        client.query("SELECT sys_read_file('kingbase.conf')")


@pytest.mark.parametrize(
    ("mode", "variants"), [("M", ["M mode"]), ("A", ["Oracle mode"]), ("MYSQL", ["MySQL mode"]), ("PG", None)]
)
def test_gaussdb_finds_its_mode(gauss, start, mode, variants):
    gauss.run(f"UPDATE pg_mode SET datcompatibility = '{mode}'")
    # In M mode GaussDB's own jar asks for a setting that PostgreSQL cannot have.
    client = start(*as_vendor(gauss, "gaussdb", "opengauss-jdbc" if mode == "M" else "gaussdbjdbc"))
    check_catalog(check_reading(client))
    assert client.call("get_connection_status").get("variants") == variants


@pytest.mark.parametrize(("name", "artifact"), [("kingbase", "kingbase8"), ("gaussdb", "gaussdbjdbc")])
def test_the_session_keeps_the_databases_time_zone(gauss, start, name, artifact):
    gauss.run(f"ALTER DATABASE {gauss.name} SET timezone = 'Asia/Shanghai'")
    client = start(*as_vendor(gauss, name, artifact))
    assert client.value("SELECT timestamptz '2024-02-29 20:00:00+00'") == "2024-03-01T04:00:00+08:00"


def test_kingbase_finds_the_time_zone_in_its_own_catalog(postgres, start):
    database = with_sys_catalog(postgres)
    database.run(f"""
        ALTER DATABASE {database.name} SET timezone = 'Asia/Shanghai';
        DROP TABLE sys_catalog.sys_settings;
        CREATE VIEW sys_catalog.sys_settings AS SELECT * FROM pg_settings;
        CREATE VIEW sys_catalog.sys_db_role_setting AS SELECT * FROM pg_db_role_setting;
        CREATE VIEW sys_catalog.sys_roles AS SELECT * FROM pg_roles;
        CREATE VIEW sys_catalog.sys_database AS SELECT * FROM pg_database;
        GRANT SELECT ON ALL TABLES IN SCHEMA sys_catalog TO vendor;
        REVOKE SELECT ON pg_settings, pg_db_role_setting FROM PUBLIC""")
    client = start(*as_vendor(database, "kingbase", "kingbase8"))
    assert client.value("SELECT timestamptz '2024-02-29 20:00:00+00'") == "2024-03-01T04:00:00+08:00"


@pytest.mark.parametrize(
    ("version", "name"),
    [
        ("(openGauss-lite 6.0.1 build 84c20a90) compiled at 2024-12-30", "opengauss"),
        ("PostgreSQL 9.2.4 (GaussDB 8.1.3 build 595adae0)", "gaussdb"),
        ("KingbaseES V008R006C008B0014 on x86_64-pc-linux-gnu", "kingbase"),
    ],
)
def test_a_relative_behind_postgresqls_url_gets_its_own_profile(postgres, start, version, name):
    database = postgres.fresh()
    database.run(f"""
        CREATE FUNCTION public.version() RETURNS text LANGUAGE sql AS $$SELECT '{version}'$$;
        ALTER DATABASE {database.name} SET search_path = public, pg_catalog""")
    url = f"jdbc:postgresql://{postgres.host}:{postgres.port}/{database.name}"
    flags = [f"--url={url}", f"--jar={jar('postgresql.jar')}", "--user=vendor", f"--password={PASSWORD}"]
    for given, wanted in [([], name), (["--type=postgres"], "postgres")]:
        client = start(*flags, *given)
        assert client.value("SELECT 1") == 1
        assert client.call("get_connection_status")["type"] == wanted
