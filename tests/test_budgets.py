"""`--max-bytes` binds every field of every answer, and what a tool ignores is said."""

import json

import pytest

pytestmark = pytest.mark.targets("postgres")

MANY_CALLS = "COALESCE(" + ", ".join(["IFNULL(id, 0)"] * 600) + ")"
WIDE = ", ".join(f"{number} AS a_rather_long_label_{number}" for number in range(400))
CALLS = [
    ("execute_query", {"query": f"SELECT {MANY_CALLS} AS n FROM orders"}),
    ("execute_query", {"query": f"SELECT {MANY_CALLS} AS n FROM orders", "format": "csv"}),
    ("execute_query", {"query": f"SELECT {WIDE} WHERE 1 = 0"}),
    ("execute_query", {"query": f"SELECT {WIDE}", "format": "markdown"}),
    ("execute_query", {"query": f"SELECT CAST('{'文' * 3000}' AS INT)"}),
    ("execute_query", {"query": "SELECT 1", **{f"stray_argument_{number}": 1 for number in range(300)}}),
    ("explain_query", {"query": f"SELECT id FROM orders WHERE {MANY_CALLS} > 0"}),
    ("render_chart", {"query": f"SELECT status, SUM({MANY_CALLS}) AS n FROM orders GROUP BY 1"}),
    ("get_table_info", {"tableName": "x" * 9000}),
    ("get_table_info", {"tableName": "orders"}),
    ("get_sample_data", {"tableName": "customers", "limit": 10}),
    ("get_schema", {}),
    ("search_schema", {"query": "orders customers products"}),
    ("get_connection_status", {}),
]


@pytest.mark.parametrize("budget", [1024, 4000])
def test_every_answer_fits(target, start, budget):
    client = start(*target.flags(max_bytes=budget))
    for tool, arguments in CALLS:
        text = client.request("tools/call", name=tool, arguments=arguments)["content"][0]["text"]
        assert len(text.encode()) <= budget, (tool, text[:200])
    answer = client.call(*CALLS[0][:1], **CALLS[0][1])
    assert answer["rows"] and "rewrittenQuery" in answer["shortenedFields"]


@pytest.mark.targets("postgres-odbc")
def test_the_status_of_many_sources_is_paged(target, start, tmp_path):
    options = target.options(description="Orders and their lines. " * 20)
    source = "".join(f"{name} = {json.dumps(value)}\n" for name, value in options.items())
    (tmp_path / "many.toml").write_text("".join(f"[sources.s{number}]\n{source}" for number in range(100)))
    client = start(f"--config={tmp_path / 'many.toml'}", "--max-bytes=4000")
    assert len(json.dumps(client.request("tools/list"))) < 20_000
    names, offset = [], 0
    while offset is not None:
        text = client.call_text("get_connection_status", offset=offset)
        page = json.loads(text)
        assert len(text) <= 4000
        names, offset = names + [status["source"] for status in page["sources"]], page.get("nextOffset")
    assert names == [f"s{number}" for number in range(100)]


@pytest.mark.targets("postgres-odbc")
def test_an_argument_that_a_tool_does_not_know_is_named(client):
    for tool, arguments in [("execute_query", {"query": "SELECT 1"}), ("get_sample_data", {"table_name": "orders"})]:
        assert "warnings" not in client.call(tool, **arguments, source="default", unset=None)
        assert "where" in client.call(tool, **arguments, where="id = 1")["warnings"][-1]
    assert "where" in client.call_text("execute_query", query="SELECT 1", format="csv", where="id = 1")
