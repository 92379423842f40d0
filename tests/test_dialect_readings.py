"""Valid SQL is left alone or warned of, and JSON, arrays, time zones and percentiles are translated."""

import json

import pytest

ENGINES = ("postgres", "mariadb", "sqlite")
DOCUMENT = """'{"name": "Ada", "n": 7, "ok": true, "none": null, "tags": ["a", "b"], "my key": {"x": "y"}}'"""
# Statements that an engine runs as they are, though another family means something else by them.
TWO_READINGS = {
    "postgres": ["CAST(status AS char)", "substr(status, -2)", """'{"a": 1}'::json ->> '$.a'"""],
    "mariadb": ["status || 'x'", "status + ' x'", "order_date + 40", "GROUP_CONCAT(status, '-')", '"status"'],
    "sqlite": ["CAST(order_date AS DATE)", "order_date + 1", "ROUND(amount, -1)", "CAST(amount AS DECIMAL(9, 0))"],
}


@pytest.mark.targets(*ENGINES)
def test_a_valid_statement_that_is_read_otherwise_says_so(target, client, shared):
    as_written = shared(*target.flags(), "--no-rewrite")
    for value in TWO_READINGS[target.type]:
        query = f"SELECT {value} FROM orders WHERE id = 62"
        answer = client.query(query)
        assert client.rows(query) != as_written.rows(query), value
        assert answer["rewrittenQuery"] and value in answer["warnings"][-1], value
    assert "warnings" not in client.query("SELECT TOP 1 LEN(status) AS n, id::text FROM orders")


@pytest.mark.targets(*ENGINES, "mysql-odbc", "duckdb")
def test_json_extraction(target, client):
    column = f"CAST({DOCUMENT} AS json)" if target.type in ("postgres", "duckdb") else DOCUMENT
    documents = f"FROM (SELECT {column} AS doc) t"
    for value, wanted in [
        ("doc->>'name'", "Ada"),
        ("doc->>'$.tags[1]'", "b"),
        ("doc->'tags'->>0", "a"),
        ("doc->'my key'->>'x'", "y"),
        ("doc->>'none'", None),
        ("doc->>'absent'", None),
        ("JSON_UNQUOTE(JSON_EXTRACT(doc, '$.name'))", "Ada"),
        ("JSON_VALUE(doc, '$.name')", "Ada"),
        ("json_extract_path_text(doc, 'ok')", "true"),
    ]:
        assert client.value(f"SELECT {value} AS v {documents}") == wanted, value
    if target.type not in ("mariadb", "mysql"):  # There # starts a comment.
        assert client.value(f"SELECT doc#>>'{{tags,0}}' AS v {documents}") == "a"
    for test in ["JSON_EXTRACT(doc, '$.n') > 5", "(doc->>'$.n') IN (7, 8)", "(doc->>'n')::int + 1 = 8"]:
        assert client.value(f"SELECT COUNT(*) {documents} WHERE {test}") == 1, test


@pytest.mark.targets(*ENGINES)
def test_array_agg_gives_a_json_array_where_there_are_no_arrays(target, client):
    function = "json_arrayagg" if target.type == "postgres" else "array_agg"
    for argument, wanted in [("NULLIF(id, 2) ORDER BY id DESC", [3, None, 1]), ("DISTINCT id * 0", [0])]:
        answer = client.query(f"SELECT {function}({argument}) AS v FROM orders WHERE id < 4")
        assert json.loads(answer["rows"][0]["v"]) == wanted
        assert ("JSON array" in str(answer.get("warnings"))) == (function == "array_agg")


@pytest.mark.targets(*ENGINES, "h2", "mysql-odbc", "duckdb")
def test_percentiles(client):
    values = "FROM (SELECT NULLIF(id * id, 9) AS id FROM orders WHERE id < 6) t"
    for value, wanted in [
        ("MEDIAN(id)", 10),
        ("PERCENTILE_CONT(0.25) WITHIN GROUP (ORDER BY id DESC)", 18.25),
        ("PERCENTILE_DISC(0.5) WITHIN GROUP (ORDER BY id)", 4),
        ("PERCENTILE_DISC(0) WITHIN GROUP (ORDER BY id)", 1),
        ("PERCENTILE_CONT(1) WITHIN GROUP (ORDER BY id)", 25),
    ]:
        assert float(client.value(f"SELECT {value} AS v {values}")) == pytest.approx(wanted), value
    assert client.value(f"SELECT MEDIAN(id) AS v {values} WHERE id < 0") is None


@pytest.mark.targets(*ENGINES)
def test_time_zones(target, client):
    noon = "TIMESTAMP '2024-07-01 12:00:00'"

    def converted(value):
        answer = client.query(f"SELECT {value} AS v")
        return str(answer["rows"][0]["v"]).replace("T", " "), str(answer.get("warnings"))

    assert converted(f"CONVERT_TZ({noon}, '+00:00', '+08:00')")[0] == "2024-07-01 20:00:00"
    assert converted(f"{noon} AT TIME ZONE 'UTC' AT TIME ZONE 'GMT'")[0] == "2024-07-01 12:00:00"
    if target.type == "postgres":
        assert converted(f"CONVERT_TZ({noon}, '+08:00', 'Europe/Berlin')")[0] == "2024-07-01 06:00:00"
    elif target.type == "mariadb":
        assert "time zone tables" in converted(f"{noon} AT TIME ZONE 'UTC' AT TIME ZONE 'Europe/Berlin'")[1]
