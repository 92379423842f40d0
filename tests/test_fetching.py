"""Rows come in blocks and batches of changing size, and none of that shows in a value."""

import json
import random

import pytest

from support import ToolError
from support.measure import status

pytestmark = pytest.mark.targets("postgres")


def test_cells_of_every_length_survive_their_buffers(target, start, tmp_path):
    rng, database = random.Random(5), target.fresh()
    # Around each size of buffer, in bytes and in UTF-16, after short rows that make the blocks large.
    edges = [size // unit + step for size in (96, 128, 256, 8192) for unit in (1, 2, 4) for step in range(-2, 2)]
    lengths = [1] * 200 + [rng.choice([0, 3, 30_000, *edges]) for _ in range(600)]
    rows = [(number, rng.choice("a文😀"), length) for number, length in enumerate(lengths)]
    database.run(f"CREATE TABLE sizes (id int, c text, n int); INSERT INTO sizes VALUES {str(rows)[1:-1]}")
    query = """SELECT NULLIF(repeat(c, n), 'aaa') AS t, decode(repeat('ff', n), 'hex') AS b,
        CAST('1' || repeat('0', n) AS numeric) AS d,
        CAST(CASE n WHEN 3 THEN 'infinity' ELSE '2024-02-29' END AS date) AS day
        FROM sizes ORDER BY id"""
    answer = start(*database.flags(export_dir=tmp_path)).call("export_query", query=query, file="sizes.jsonl")
    assert "warnings" not in answer
    found = [list(json.loads(line).values()) for line in (tmp_path / "sizes.jsonl").read_text().splitlines()]
    wanted = [
        [None if c * n == "aaa" else c * n, "0x" + "ff" * n, "1" + "0" * n, "infinity" if n == 3 else "2024-02-29"]
        for _, c, n in rows
    ]
    assert [number for number, pair in enumerate(zip(found, wanted, strict=True)) if pair[0] != pair[1]] == []


def test_an_error_in_a_late_row_is_not_taken_for_the_end(client):
    for _ in range(2):  # the second time, JDBC reads ahead
        with pytest.raises(ToolError, match="division by zero"):
            client.query("SELECT 1 / (150 - n) AS n FROM generate_series(1, 199) n")
        assert client.query("SELECT n FROM generate_series(1, 132) n")["rowCount"] == 132


@pytest.mark.targets("postgres", "mariadb-jdbc")
def test_heavy_rows_are_not_held_all_at_once(target, start):
    """A bound, far from both the right and the wrong figure. scripts/bench-features measures it."""
    client = start(*target.flags())
    answer = client.query("SELECT id, REPEAT('x', 4000000) AS wide FROM orders")
    assert answer["truncated"] and answer["rows"][0]["wide"].endswith("[truncated]")
    assert status(client.pid, "VmHWM") < 400


@pytest.mark.targets("odbc")
def test_too_many_parameters_are_refused(client):
    with pytest.raises(ToolError, match="32767 at most"):
        client.query("SELECT COUNT(*) FROM orders WHERE id IN (?)", params=[list(range(40_000))])
    assert client.value("SELECT COUNT(*) FROM orders WHERE id IN (?)", params=[list(range(32_000))]) == 400


@pytest.mark.targets("postgres-odbc")
def test_the_one_query_overview_describes_as_the_chains_do(target, start, tmp_path):
    database = target.fresh(with_shop=True)
    database.run("""
        CREATE TYPE mood AS ENUM ('a', 'b');
        CREATE TABLE plain (b int, gone int, a int DEFAULT 7, PRIMARY KEY (a, b)); ALTER TABLE plain DROP gone;
        COMMENT ON TABLE plain IS '表'; COMMENT ON COLUMN plain.a IS '列';
        CREATE TABLE typed (m mood[]); CREATE TABLE checked (n int CHECK (n > 0)); CREATE TABLE bare ();
        CREATE TABLE numbered (n int GENERATED ALWAYS AS IDENTITY);
        CREATE TABLE partial (n int); CREATE INDEX ON partial (n) WHERE n > 0;
        CREATE TABLE whole (n int) PARTITION BY LIST (n); CREATE TABLE part PARTITION OF whole DEFAULT; ANALYZE;
    """)
    (tmp_path / "postgres.toml").write_text('extends = "postgres"')
    quick, by_chains = start(*database.flags()), start(*database.flags(profile_dir=tmp_path))
    for name in "orders customers plain typed checked bare numbered partial whole part".split():
        assert quick.call("get_table_info", tableName=name) == by_chains.call("get_table_info", tableName=name)


@pytest.mark.targets("postgres")
def test_extreme_numbers_in_a_block_stay_exact(client):
    integers = [-(2**63), 2**63 - 1, 2**63 - 2, 0, None, -1]
    floats = ["NaN", "-Infinity", "5e-324", "0.1", None, "1.7976931348623157e308"]
    rows = client.rows(
        "SELECT a, b, CAST(0.1 AS real) AS c FROM unnest(?::bigint[], ?::float8[]) t (a, b), generate_series(1, 3)",
        params=[integers, floats],
    )
    wanted = [str(-(2**63)), str(2**63 - 1), str(2**63 - 2), 0, None, -1]
    exact = ["NaN", "-Infinity", 5e-324, 0.1, None, 1.7976931348623157e308]
    assert sorted(rows, key=str) == sorted([[a, b, 0.1] for a, b in zip(wanted, exact, strict=True)] * 3, key=str)
