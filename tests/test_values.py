"""A stored value gives the same JSON on both bridges, with old and current drivers, in any locale and zone."""

import functools
import tomllib

import pytest

from support import ROOT, listed_jar
from support.machine import mysql_odbc_driver

CASES = tomllib.loads((ROOT / "tests/cases/values.toml").read_text(encoding="utf-8"))
# Shanghai's clocks skipped the hour of 1988-04-17 02:30.
HOSTILE = {"LANG": "C", "LC_ALL": "C", "TZ": "Asia/Shanghai"}
# Five UTF-16 units a round, so that some piece of it ends inside the emoji.
LONG_TEXT = "长文😀a" * 2400
LONG_TYPES = {
    "postgres": "TEXT",
    "mysql": "LONGTEXT",
    "sqlite": "TEXT",
    "firebird": "BLOB SUB_TYPE TEXT",
    "duckdb": "TEXT",
}
CURRENT_JARS = [
    ("postgres", "postgresql"),
    ("mariadb", "mariadb-java-client"),
    ("mariadb", "mysql-connector-j"),
    ("sqlite", "sqlite-jdbc"),
    ("h2", "h2"),
    ("hsqldb", "hsqldb"),
]


def family(engine):
    return "mysql" if engine.shop_dialect == "mysql" else engine.name


def cases(engine):
    return CASES["common"] + ([] if engine.name == "sqlite" else CASES["typed"]) + CASES[family(engine)]


@functools.cache
def stored(engine):
    database, quote = engine.fresh(), "`" if family(engine) == "mysql" else '"'
    long_type = LONG_TYPES.get(family(engine), "CLOB")
    columns = ", ".join(f"c{position} {case[0]}" for position, case in enumerate(cases(engine)))
    database.run(f"""
        {"SET sql_mode = '';" if family(engine) == "mysql" else ""}
        CREATE TABLE stored_values (id INTEGER, {columns});
        INSERT INTO stored_values VALUES (1, {", ".join(case[1] for case in cases(engine))});
        INSERT INTO stored_values (id) VALUES (2);
        CREATE TABLE {quote}文章{quote} ({quote}正文{quote} {long_type}, short VARCHAR(1000));
        INSERT INTO {quote}文章{quote} VALUES ('{LONG_TEXT}', '{"满" * 1000}')
    """)
    return database


def flags(target, **changes):
    return [*stored(target.engine).via(target.bridge).flags(**changes), "--max-cell-chars=10000", "--max-bytes=100000"]


def check_values(client, target):
    [_, *row], [_, *nulls] = client.rows("SELECT * FROM stored_values ORDER BY id")
    pairs = zip(cases(target.engine), row, strict=True)
    judged = [(case, cell) for case, cell in pairs if case[3:] in ([], [target.bridge])]
    wrong = [f"{case} gave {cell!r}" for case, cell in judged if (cell, type(cell)) != (case[2], type(case[2]))]
    assert not wrong, "\n".join(wrong)
    assert nulls == [None] * len(row)

    quote = "`" if family(target.engine) == "mysql" else '"'
    [article] = client.query(f"SELECT * FROM {quote}文章{quote}")["rows"]
    assert list(article.values()) == [LONG_TEXT, "满" * 1000]
    assert "正文" in article


@pytest.mark.targets("every")
def test_values_in_a_hostile_locale_and_zone(target, start):
    check_values(start(*flags(target), env=HOSTILE), target)


def test_values(target, start):
    check_values(start(*flags(target), env={"LANG": "C.UTF-8", "TZ": "UTC"}), target)


@pytest.mark.parametrize(("name", "artifact"), CURRENT_JARS)
def test_values_through_current_jars(engine, start, name, artifact):
    target = engine(name).shop.via("jdbc")
    check_values(start(*flags(target, jar=listed_jar(artifact)), env=HOSTILE), target)


@pytest.mark.targets("mysql-odbc")
def test_values_through_mysqls_own_odbc_driver(target, start):
    client = start(*flags(target, odbc_driver=mysql_odbc_driver()), env=HOSTILE)
    check_values(client, target)
    texts = ["中文😀", "x' OR ''='", "\\", "?", "a\0b"]
    assert client.rows("SELECT ?, ?, ?, ?, ?", params=texts) == [texts]
    assert client.query("SELECT a.id FROM shop.orders a, shop.orders b, shop.orders c", maxRows=2)["truncated"]


@pytest.mark.targets("every")
def test_two_columns_of_one_name_both_arrive(client):
    [row] = client.query("SELECT id AS n, customer_id AS n FROM orders WHERE id = 400")["rows"]
    assert len(row) == 2 and list(row.values())[0] == 400


@pytest.mark.targets("every")
def test_parameters_are_bound_and_strings_fit_any_column(client, target):
    def count(condition, *params):
        return client.value(f"SELECT COUNT(*) FROM orders WHERE {condition}", params=list(params))

    def own(condition):
        return int(target.value(f"SELECT COUNT(*) FROM orders WHERE {condition}"))

    assert count("id <= ?", 7) == count("id <= $1", "7") == count("id < :big AND id <= :n", 2**31 - 1, 7) == 7
    assert count("city = @param0", "北京") == own("city = '北京'") > 0
    assert count("order_date = :1", "2024-02-29") == own("order_date = '2024-02-29'") > 0
    assert count("amount > ?", "500.25") == count("amount > ?", 500.25) == own("amount > 500.25")
    assert count("created_at < ?", "2024-01-01 00:00:00") == own("created_at < '2024-01-01 00:00:00'")
    assert count("city = ?", "x' OR ''='") == count("city = ?", None) == 0


@pytest.mark.targets("postgres", "mariadb", "sqlite", "h2")
def test_a_long_parameter_and_a_long_integer_come_back_whole(target, start):
    database = target.fresh()
    database.run(f"CREATE TABLE notes (n BIGINT, body {LONG_TYPES.get(family(target.engine), 'CLOB')})")
    client = start(*database.flags(), "--permission-mode=readwrite", env=HOSTILE)
    client.query("INSERT INTO notes VALUES (?, ?)", params=[9007199254740993, LONG_TEXT])
    assert database.rows("SELECT n, body FROM notes") == [["9007199254740993", LONG_TEXT]]


@pytest.mark.targets("postgres-odbc")
@pytest.mark.parametrize("flags", [[], ["--isolate"]])
def test_a_timestamp_in_the_repeated_hour_is_warned_of(target, start, flags):
    database = target.fresh()
    database.run(f"ALTER DATABASE {database.name} SET timezone = 'America/New_York'")
    client = start(*database.flags(), *flags)
    hours = "SELECT timestamptz '2024-11-03 05:00+00' - n * interval '1 hour' AS at FROM generate_series({}, {}, -1) n"
    for first, last, is_warned in [(0, 0, True), (100, 0, True), (100, 1, False)]:
        assert ("two instants" in client.call_text("execute_query", query=hours.format(first, last))) == is_warned


@pytest.mark.targets("postgres")
def test_the_session_keeps_the_databases_time_zone(target, start):
    database = target.fresh()
    database.run(f"ALTER DATABASE {database.name} SET timezone = 'Asia/Tokyo'")
    client = start(*database.flags(), env=HOSTILE)
    assert client.value("SELECT timestamptz '2024-02-29 20:00:00+00'") == "2024-03-01T05:00:00+09:00"
