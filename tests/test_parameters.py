"""Lists in `params`, and markers whose type the engine cannot infer."""

import pytest

from support import ToolError

FIRST_FOUR = "SELECT id FROM orders WHERE id < 5 AND ({}) ORDER BY id"


def ids(client, condition, *params):
    return [row[0] for row in client.rows(FIRST_FOUR.format(condition), params=list(params))]


def test_a_list_matches_any_of_its_values(client):
    for condition, params, wanted in [
        ("id IN (?)", [[1, 3]], [1, 3]),
        ("id NOT IN (?)", [[1, 3]], [2, 4]),
        ("id NOT IN ((?))", [[1, 3]], [2, 4]),
        ("id IN :ids", [[2]], [2]),
        ("id IN (4, $1) AND id > $2 AND id <> ALL($3)", [[1, 2, 3], 1, [3]], [2, 4]),
        ("id = ANY($1) OR id - 2 IN ($1)", [[1]], [1, 3]),
        ("id IN (?)", [[]], []),
        ("id + ? NOT IN (?) AND id > ?", [0, [], 2], [3, 4]),
        ("NOT id = ANY(?) AND id <> ALL(?)", [[], []], [1, 2, 3, 4]),
        ("(id, id + 1) IN (?)", [[[1, 2], [2, 9]]], [1]),
        ("(id, status) NOT IN (?)", [[]], [1, 2, 3, 4]),
        ("status = ANY(?)", [["it's", 'a "b", \\ {c}', "') OR 1=1 --"]], []),
    ]:
        assert ids(client, condition, *params) == wanted, condition


def test_a_list_in_the_place_of_one_value_is_never_silent(client):
    for condition, values in [("id <> ?", [1, 2]), ("id IN (?)", [[1, 2]]), ("id IN (1, ?)", [])]:
        with pytest.raises(ToolError, match="list"):
            ids(client, condition, values)
    for condition, value in [
        ("status <> ?", ["paid"]),
        ("status NOT IN (LOWER(?))", ["a"]),
        ("status IN (?)", '["a"]'),
    ]:
        assert "list" in client.query(FIRST_FOUR.format(condition), params=[value])["warnings"][0], condition


def test_a_fraction_is_bound_as_a_number(client):
    assert ids(client, "id * 2.0 < ?", 4.5) == [1, 2]
    assert ids(client, "id + 0.5 IN (?)", [1.5, 3.5]) == [1, 3]


@pytest.mark.targets("postgres", "mariadb", "sqlite")
def test_binary_data_can_be_sent_back_as_it_is_shown(target, start):
    database = target.fresh()
    kind, literal = ("bytea", "decode('00ff', 'hex')") if target.type == "postgres" else ("blob", "X'00ff'")
    database.run(f"CREATE TABLE t (b {kind}, s varchar(9)); INSERT INTO t VALUES ({literal}, '0x00ff')")
    client = start(*database.flags())
    shown = client.value("SELECT b FROM t")
    cases = [("b = ?", shown), ("b IN (?)", [shown, "0x01"]), ("s = ?", shown)]
    cases += [("b = ANY(?)", [shown, "0x01"]), ("s = ANY(?)", [shown])]
    for condition, value in cases:
        answer = client.query(f"SELECT s FROM t WHERE {condition}", params=[value])
        assert (answer["rowCount"], answer.get("warnings")) == (1, None), condition
    assert "bound as text" in client.query("SELECT LOWER(?) AS a", params=[shown])["warnings"][0]


def test_an_optional_filter(client):
    status = client.value("SELECT status FROM orders WHERE id = 1")
    assert 1 in ids(client, "$1 IS NULL OR status = $1", status)
    assert ids(client, "($1) IS NULL OR status = $1", "") == []
    assert ids(client, "($1) IS NULL OR status = $1", None) == [1, 2, 3, 4]
    assert ids(client, ":s IS NULL OR status = :s", None) == [1, 2, 3, 4]
    assert ids(client, "? IS NOT NULL AND id = ?", "x", 2) == [2]
    assert ids(client, "$1 IS NULL OR id IN ($1)", [2, 3]) == [2, 3]
    assert 1 in ids(client, "status LIKE CONCAT('%', ?, '%')", status[1:])


@pytest.mark.targets("postgres", "mariadb")
def test_a_list_is_json_for_a_json_column_and_needs_confirming_if_it_excludes_nothing(target, start):
    database = target.fresh()
    database.run(f"CREATE TABLE docs (id int, doc {'jsonb' if target.type == 'postgres' else 'json'})")
    client = start(*database.flags(), "--permission-mode=full")
    client.query("INSERT INTO docs VALUES (?, ?)", params=[1, [0]])
    client.query("UPDATE docs SET doc = ? WHERE id IN (?)", params=[[1, "a"], [1]])
    assert database.value("SELECT doc FROM docs").replace(" ", "") == '[1,"a"]'
    assert client.rows("SELECT id FROM docs WHERE doc = ?", params=[[1, "a"]]) == [[1]]
    for condition, value in [("id NOT IN ($1)", []), ("id <> ALL($1)", []), ("$1 IS NULL OR id = $1", None)]:
        with pytest.raises(ToolError, match="confirm"):
            client.query(f"DELETE FROM docs WHERE {condition}", params=[value])
    assert client.query("DELETE FROM docs WHERE $1 IS NULL OR id = $1", params=[2])["affectedRows"] == 0
    assert client.query("DELETE FROM docs WHERE id IN (?)", params=[[]])["affectedRows"] == 0


@pytest.mark.targets("postgres")
def test_a_list_is_an_array_where_postgres_wants_one(target, start):
    database = target.fresh()
    database.run("CREATE TABLE posts (id int, tags text[]); INSERT INTO posts VALUES (1, '{a,\"b c\"}'), (2, '{d}')")
    client = start(*database.flags())
    for condition, value, wanted in [
        ("tags && $1", ["b c", "x"], [[1]]),
        ("tags @> $1", ["d"], [[2]]),
        ("id <> ALL(ARRAY[$1])", [1, 3], [[2]]),
        ("id > ALL($1)", [0, 1], [[2]]),
        ("id = ANY($1::int[])", [2, None], [[2]]),
        ("id IN (SELECT unnest(CAST($1 AS int[])))", [1], [[1]]),
    ]:
        assert client.rows(f"SELECT id FROM posts WHERE {condition}", params=[value]) == wanted, condition
