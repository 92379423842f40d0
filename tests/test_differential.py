"""Every type, plain and through expressions, gives through each driver what the engine's own client gives."""

import functools
import re
import sqlite3
import tomllib
from contextlib import closing
from decimal import Decimal

import pytest

from support import ROOT, ToolError, listed_jar
from support.machine import mysql_odbc_driver
from test_values import HOSTILE, family
from test_values import cases as pinned_cases

TYPES = tomllib.loads((ROOT / "tests/cases/types.toml").read_text(encoding="utf-8"))
POSTGRES_TYPES = (
    "CREATE TYPE mood AS ENUM ('好'); CREATE DOMAIN positive AS numeric(4,2); CREATE TYPE pair AS (n int, s text);"
)

# Each is an expression of the column @, and a statement around the list of such expressions.
FORMS = {
    "plain": ("@", "SELECT {} FROM t"),
    "with a parameter": ("@", "SELECT {} FROM t WHERE id = ?"),
    "CASE": ("CASE WHEN id = 1 THEN @ END", "SELECT {} FROM t"),
    "COALESCE": ("COALESCE(@, @)", "SELECT {} FROM t"),
    "subquery": ("(SELECT @ FROM t)", "SELECT {}"),
    "derived table": ("@", "SELECT * FROM (SELECT {} FROM t LIMIT 1) d"),
    "UNION ALL": ("@", "SELECT {0} FROM t UNION ALL SELECT {0} FROM t WHERE id = 0"),
    "window": ("FIRST_VALUE(@) OVER (ORDER BY id)", "SELECT {} FROM t"),
    "MAX": ("MAX(@)", "SELECT {} FROM t"),
}
# The types that the engine has no MAX for.
UNORDERED = {
    "postgres": r'(?i)bool|bytea|uuid|json|bit|xml|macaddr|point|box|circle|tsvector|range|pair|"char"|regclass',
    "mysql": "POINT|GEOMETRY",
    "sqlite": "$^",
}
# Values that anydb may get wrong if it warns: bits whose bytes are also digits, and dates that psqlODBC garbles.
DOUBTFUL = r"BIT\(4\) 3|BIT\(8\) (0|7|49)$|BIT\(16\) (14|12596)|BIT\(64\) 12345678|'1\d{4}-"


def cases(engine):
    groups = TYPES[family(engine)] + (TYPES["mariadb"] if engine.name == "mariadb" else [])
    listed = [(kind, literal) for kind, *literals in groups for literal in literals]
    return listed + [(kind, literal) for kind, literal, *_ in pinned_cases(engine)]


@functools.cache
def stored(engine):
    database = engine.fresh()
    before = {"postgres": POSTGRES_TYPES, "mysql": "SET sql_mode = '';", "sqlite": ""}[family(engine)]
    columns = ", ".join(f"c{position} {kind}" for position, (kind, _) in enumerate(cases(engine)))
    literals = ", ".join(literal for _, literal in cases(engine))
    database.run(f"{before} CREATE TABLE t (id INTEGER, {columns}); INSERT INTO t VALUES (1, {literals})")
    return database


def statement(form, positions, outer="{}"):
    expression, around = FORMS[form]
    items = [f"{outer.format(expression.replace('@', f'c{position}'))} AS v{position}" for position in positions]
    return around.format(", ".join(items))


@functools.cache
def own_answers(engine, form):
    """What the engine's client gives for each case that has this form, by the case's position."""
    kinds = {position: kind for position, (kind, _) in enumerate(cases(engine))}
    if form == "MAX":
        kinds = {position: kind for position, kind in kinds.items() if not re.search(UNORDERED[family(engine)], kind)}
    database, answers = stored(engine), {}
    if engine.name == "sqlite":
        with closing(sqlite3.connect(engine.file(database.name))) as connection:
            return dict(
                zip(kinds, connection.execute(statement(form, kinds).replace("?", "1")).fetchone(), strict=True)
            )

    def shown_as(kind):
        """MariaDB's client prints bits and bytes raw."""
        if family(engine) == "mysql" and kind.startswith("BIT"):
            return "CAST({} AS UNSIGNED)"
        if family(engine) == "mysql" and re.search("BINARY|BLOB|POINT|GEOMETRY", kind):
            return "CONCAT('0x', LOWER(HEX({})))"
        return "{}"

    for outer in {shown_as(kind) for kind in kinds.values()}:
        positions = [position for position, kind in kinds.items() if shown_as(kind) == outer]
        [row] = database.rows(statement(form, positions, outer).replace("= ?", "= 1"))
        answers.update(zip(positions, row, strict=True))
    return dict(sorted(answers.items()))


def agrees(own, given):
    """Whether anydb's JSON is the client's value, in the forms that docs/tools.md lists."""
    if isinstance(own, bytes):
        return given == f"0x{own.hex()}"
    if isinstance(own, int | float):
        is_text = own == float("inf") or (isinstance(own, int) and abs(own) > 2**53)
        return given == (str(own).replace("inf", "Infinity") if is_text else own)
    if own is None or given is None or own == given:
        return own == given
    if isinstance(given, bool):
        return own == "ft"[given]
    if isinstance(given, int | float):
        return re.fullmatch(r"[-+\d.e]+", own) is not None and Decimal(own) == Decimal(repr(given))
    if re.fullmatch(r"0\d+\.\d+", own):  # ZEROFILL
        return given == own.lstrip("0")
    if moment := re.fullmatch(r"(?:(\d{4}-\d\d-\d\d) )?(\d\d:\d\d:\d\d)(\.\d+)?([-+]\d\d)?(:\d\d)?", own):
        day, clock, fraction, hours, minutes = moment.groups("")
        offset = hours and hours + (minutes or ":00")
        return given == (day and f"{day}T") + clock + fraction.rstrip("0").rstrip(".") + offset
    return own.startswith("\\x") and given == "0x" + own[2:]


def differences(client, engine):
    """Each difference, as its type, literal, form and the two values."""

    def ask(form, positions):
        answer = client.query(statement(form, positions), params=[1] if "?" in FORMS[form][1] else [])
        warned = " ".join(answer.get("warnings", []))
        return [(value, bool(re.search(rf"\b{label}\b", warned))) for label, value in answer["rows"][0].items()]

    def ask_alone(form, position):
        try:
            return ask(form, [position])[0]
        except ToolError as error:
            return f"ERROR {error}", False

    for form in FORMS:
        own = own_answers(engine, form)
        try:
            given = ask(form, own)
        except ToolError:
            given = [ask_alone(form, position) for position in own]
        for (position, expected), (value, is_warned) in zip(own.items(), given, strict=True):
            kind, literal = cases(engine)[position]
            if not agrees(expected, value) and not (is_warned and re.search(DOUBTFUL, f"{kind} {literal}")):
                yield kind, literal, form, expected, value


# What a driver loses before anydb sees it, as the profile's evidence says: a pattern of type and literal.
LOST = {"postgres-odbc": [" BC'"], "sqlite-odbc": ["REAL 0.30000000000000004"]}

DRIVERS = {
    "postgres-jdbc": dict,
    "postgres-jdbc-current": lambda: {"jar": listed_jar("postgresql")},
    "postgres-odbc": dict,
    "postgres-odbc-ansi": lambda: {"odbc_driver": "PostgreSQL ANSI"},
    "mariadb-jdbc": dict,
    "mariadb-jdbc-current": lambda: {"jar": listed_jar("mariadb-java-client")},
    "mariadb-odbc": dict,
    "mysql-jdbc": dict,
    "mysql-odbc": dict,
    "mysql-odbc-own": lambda: {"odbc_driver": mysql_odbc_driver()},
    "sqlite-jdbc": dict,
    "sqlite-odbc": dict,
}


@pytest.mark.parametrize("driver", DRIVERS)
def test_anydb_gives_what_the_engines_client_gives(driver, engine, start):
    name, bridge, *_ = driver.split("-")
    client = start(*stored(engine(name)).via(bridge).flags(**DRIVERS[driver]()), "--no-rewrite", env=HOSTILE)
    found = list(differences(client, engine(name)))
    lost = LOST.get(f"{name}-{bridge}", [])
    unexplained = [row for row in found if not any(re.search(pattern, f"{row[0]} {row[1]}") for pattern in lost)]
    assert not unexplained, "\n".join(str(row)[:200] for row in unexplained)
    for pattern in lost:
        assert any(re.search(pattern, f"{row[0]} {row[1]}") for row in found), f"{pattern} is no longer lost"


@pytest.mark.targets("postgres", "mariadb", "mysql", "sqlite", "h2")
def test_a_bound_string_is_never_cut_at_a_nul(client, target):
    query = "SELECT COUNT(*) FROM orders WHERE status = ?"
    if target.type == "postgres":  # whose text cannot hold one
        with pytest.raises(ToolError, match="NUL|0x00"):
            client.query(query, params=["paid\0x"])
    else:
        assert client.value(query, params=["paid\0x"]) == 0 < client.value(query, params=["paid"])


@pytest.mark.targets("mariadb-odbc")
def test_statements_that_would_crash_the_driver_are_not_sent(target, start):
    client = start(*target.flags(), "--permission-mode=full")
    for statement in ["(VALUES (1))", "/* a */ values (1)", "HELP 'x'", "OPTIMIZE TABLE absent", "XA RECOVER"]:
        with pytest.raises(ToolError):
            client.query(statement)
        assert client.value("SELECT * FROM (VALUES (7)) t") == 7
