"""The dialect cases on the heavy engines, and on stand-ins for those with no server here."""

import pytest

from support.idioms import check

ORACLE_MODE = [
    "SET DATABASE SQL SYNTAX ORA TRUE",
    "SET DATABASE SQL CONCAT NULLS FALSE",
    "SET DATABASE SQL NULLS FIRST FALSE",
    "SET DATABASE SQL NULLS ORDER FALSE",
    "SET DATABASE SQL CHARACTER LITERAL FALSE",
]
STAND_INS = {
    "oracle": ("hsqldb", ORACLE_MODE),
    "dm": ("hsqldb", ORACLE_MODE),
    "sqlserver": ("h2", ["SET MODE MSSQLServer"]),
}
NO_BOOLEANS = """ALTER TABLE customers ADD flag INT; UPDATE customers SET flag = CASE WHEN vip THEN 1 ELSE 0 END;
ALTER TABLE customers DROP COLUMN vip; ALTER TABLE customers ALTER COLUMN flag RENAME TO vip"""


@pytest.mark.parametrize("dialect", STAND_INS)
def test_the_dialects_with_no_server_here_on_a_stand_in(dialect, engine, start, right_rows, tmp_path):
    """A stand-in lacks some of the real server's functions and computes others differently, so not all can be right."""
    name, mode = STAND_INS[dialect]
    database = engine(name).fresh(with_shop=True)
    database.run(";".join([NO_BOOLEANS, *mode]))
    (tmp_path / "stand-in.toml").write_text(
        f'extends = "{name}"\nremove = ["dialect"]\ninclude = ["standard-sql", "{dialect}-sql"]\n'
        f"session.startup = {mode if name == 'h2' else []}\n"
        'syntax = { quote = "double", identifier_case = "upper" }\n'
    )
    client = start(*database.via("jdbc").flags(type="stand-in"), "--profile-dir", tmp_path)
    check(client, right_rows, f"{dialect}-stand-in")


@pytest.mark.timeout(1200)
@pytest.mark.targets("cockroachdb-jdbc", "clickhouse", "trino")
def test_each_case_gives_the_right_rows_or_says_why_not(target, shared, right_rows):
    check(shared(*target.flags(), "--query-timeout=120"), right_rows, target.type)
