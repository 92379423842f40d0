"""explain_query."""

import pytest

from support import ToolError

ANALYZE = {"mariadb": "ANALYZE TABLE big", "mysql": "ANALYZE TABLE big"}


def test_a_full_scan_is_pointed_out_with_the_indexes(target, start):
    target = target.fresh(with_shop=True)
    target.run(
        "CREATE TABLE big (id INT PRIMARY KEY, a INT, b INT); CREATE INDEX big_a ON big (a);"
        "INSERT INTO big SELECT o.id * 100 + c.id, o.id, c.id FROM orders o, customers c;"
        + ANALYZE.get(target.type, "ANALYZE")
    )
    client = start(*target.flags())
    answer = client.call("explain_query", query="SELECT * FROM big x WHERE b + 1 = ? LIMIT 100000", params=[3])
    [scan] = answer["fullScans"]
    assert str([scan["table"], scan["indexes"]]).lower() == "['big', [['id'], ['a']]]"
    assert ("estimatedRows" in answer) == (target.type in ("postgres", "mariadb"))
    indexed = client.call("explain_query", query="SELECT TOP 5 * FROM big WHERE a = 7")
    assert "fullScans" not in indexed and "big_a" in " ".join(indexed["plan"]).lower()


@pytest.mark.targets("postgres", "mariadb", "hsqldb", "duckdb", "mysql")
def test_nothing_is_run(client, target):
    nap = {"postgres": "pg_sleep(100)", "mariadb": "SLEEP(100)", "mysql": "SLEEP(100)"}.get(target.type, "1")
    assert client.call("explain_query", query=f"SELECT {nap} FROM orders")["plan"]
    for query in [
        "ANALYZE SELECT 1",
        "(ANALYZE) SELECT 1",
        "EXPLAIN ANALYZE SELECT 1",
        "DELETE FROM orders WHERE id = 1",
    ]:
        with pytest.raises(ToolError):
            client.call("explain_query", query=query)


@pytest.mark.targets("h2")
def test_a_profile_can_have_parameters_written_into_the_plans_query(target, start, tmp_path):
    (tmp_path / "h2.toml").write_text('extends = "h2"\nexplain.inline_params = true')
    client = start(*target.flags(profile_dir=tmp_path))
    query = "SELECT id FROM orders WHERE note = ? AND id > 1 -?"
    plan = " ".join(client.call("explain_query", query=query, params=["O'Neil'; --", -40])["plan"])
    assert "'O''Neil''; --'" in plan and "> 41" in plan


@pytest.mark.targets("postgres")
@pytest.mark.parametrize(
    ("explain", "cause"),
    [
        ('{ prefix = "", before = "SET enable_seqscan = on" }', "it ran that statement instead"),
        ('{ prefix = "EXPLAIN ANALYZE" }', "would run the query"),
    ],
)
def test_a_server_that_ignores_the_plan_mode_never_gets_the_query(target, start, tmp_path, explain, cause):
    (tmp_path / "deaf.toml").write_text(f'extends = "postgres"\nexplain = {explain}')
    client = start(*target.flags(type="deaf"), "--profile-dir", tmp_path, "--mask=email")
    with pytest.raises(ToolError, match=cause):
        client.call("explain_query", query="SELECT email, pg_sleep(100) FROM customers")
