"""Redis through Jedis, with the permissions, caps, deadlines and masks of any source."""

import pytest

from support import ToolError, run_anydb, wait_until

DATA = """
SET greeting "你好 world"
SET raw "\\x00\\xff"
HSET user:1 name 王芳 phone 13800000001
HSET packed "\\x00\\xff" 1
RPUSH "my list" a b c
ZADD scores 1.5 ada
XADD events 1-1 kind paid
XADD calls 1-1 who phone phone 13800000001
SET "\\xff\\x01" binary
SET 0xff02 text
HSET "staff:\\xff" phone 13800000001
EVAL "for n = 1, 3000 do redis.call('SET', 'many:' .. n, n) end" 0
"""


@pytest.fixture(scope="module")
def store(engine):
    target = engine("redis").fresh(name="0").via("jdbc")
    target.run(DATA)
    return target


@pytest.fixture
def reader(store, shared):
    return shared(*store.flags())


@pytest.mark.parametrize(
    ("command", "rows"),
    [
        ("get greeting", [{"result": "你好 world"}]),
        ("GET raw", [{"result": "0x00ff"}]),
        ("GET absent", [{"result": None}]),
        ('LLEN "my list"', [{"result": 3}]),
        ("LRANGE 'my list' 0 1", [{"index": 0, "value": "a"}, {"index": 1, "value": "b"}]),
        ("HGETALL user:1", [{"name": "王芳", "phone": "13800000001"}]),
        ("HGETALL packed", [{"0x00ff": "1"}]),
        ("HGETALL absent", []),
        ('KEYS "\\xff*"', [{"index": 0, "value": "0xff01"}]),
        ("MGET 0xff01 0xff02", [{"index": 0, "value": "binary"}, {"index": 1, "value": "text"}]),
        ("HGET packed 0x00ff", [{"result": "1"}]),
        ("XRANGE events - +", [{"index": 0, "value": ["1-1", ["kind", "paid"]]}]),
        ("KEYS user:*", [{"index": 0, "value": "user:1"}]),
        ("OBJECT ENCODING many:1", [{"result": "int"}]),
    ],
)
def test_replies_become_rows(reader, command, rows):
    assert reader.query(command)["rows"] == rows


def test_parameters_are_arguments_and_rows_are_capped(reader):
    assert reader.value("LINDEX", params=["my list", 2]) == "c"
    answer = reader.query("KEYS many:*", maxRows=10)
    assert (answer["rowCount"], answer["truncated"]) == (10, True)


def test_the_schema_is_sampled(store, start):
    store.engine.run("2", "HSET a b c\nSET d e")
    client = start(*store.flags(database=2))
    assert {table["name"] for table in client.call("list_tables")["tables"]} == {
        "_overview",
        "keys_hash",
        "keys_string",
    }
    hashes = client.call("get_table_info", tableName="keys_hash")
    assert [column["name"] for column in hashes["columns"]] == ["key", "type", "field_count"]
    assert (hashes["schema"], hashes["primaryKeys"]) == ("db2", ["key"])


@pytest.mark.parametrize(
    "command",
    [
        "SET greeting x",
        "del greeting",
        "FLUSHALL",
        '"FLUSH\\x41LL"',
        "EVAL \"return redis.call('DEL', 'greeting')\" 0",
        "GETDEL greeting",
        "GETEX greeting PX 1",
        "SORT scores STORE greeting",
        "CONFIG GET requirepass",
        "MEMORY PURGE",
        "SELECT 1",
        "SUBSCRIBE news",
        "GET greeting\nDEL greeting",
    ],
)
def test_what_is_no_read_is_refused(store, reader, command):
    with pytest.raises(ToolError, match="Refused"):
        reader.query(command)
    assert store.value("GET greeting") == "你好 world"


def test_writes_need_their_permissions(store, start):
    client = start(*store.flags(database=1), "--permission-mode=readwrite")
    assert client.query("SET", params=["a key", "x\r\nDEL y"])["rows"] == [{"result": "OK"}]
    assert store.engine.rows("1", 'STRLEN "a key"') == [["8"]]
    client.query("SET px px")
    for command in ['EXPIRE "a key" 0', 'SET "a key" x NX px 1', 'SET "a key" x EXAT 1', 'PSETEX "a key" 1 x']:
        with pytest.raises(ToolError, match="delete permission"):
            client.query(command)
    client = start(*store.flags(database=1), "--permission-mode=full")
    with pytest.raises(ToolError, match="confirm"):
        client.query("FLUSHDB")
    assert client.query('DEL "a key" absent')["affectedRows"] == 1


def test_a_deadline_ends_a_blocked_command(store, start):
    client = start(*store.flags(), "--query-timeout=3")
    client.query("PING")
    with pytest.raises(ToolError, match="timed out"):
        client.query("XREAD BLOCK 0 STREAMS events $")
    wait_until(lambda: ["blocked_clients:0"] in store.rows("INFO clients"), "the command to end", 5)
    assert client.value("PING") == "PONG"
    store.run("CLIENT KILL TYPE normal")
    assert client.value("PING") == "PONG"


def test_masks_and_scope(store, start):
    client = start(*store.flags(), "--mask=phone", "--mask=greeting.value", "--tables=user:*", "--tables=greeting")
    assert client.query("HGETALL user:1")["rows"] == [{"name": "王芳", "phone": "******"}]
    assert client.value("HGET user:1 name") == "王芳"
    assert client.rows("KEYS user:*") == [[0, "user:1"]]
    for command in [
        "HMGET user:1 name phone",
        "HVALS user:1",
        "DUMP user:1",
        "GET greeting",
        "MGET user:1 raw",
        "KEYS *",
        "HGETALL USER:1",
        "KEYS User:*",
        'TYPE "greeting "',
    ]:
        with pytest.raises(ToolError, match="Refused"):
            client.query(command)


def test_masks_cover_streams_and_binary_keys(store, start):
    client = start(*store.flags(), "--mask=calls.phone", "--mask=staff:*.phone")
    for command in ["XRANGE calls - +", "XREVRANGE calls + -"]:
        assert client.rows(command) == [[0, ["1-1", ["who", "phone", "phone", "******"]]]]
    assert client.rows("HGETALL 0x73746166663aff") == [["******"]]
    store.run(f"XADD calls 2-1 phone 13800000002 note {'x' * 20000}")
    assert "1380000" not in client.call_text("execute_query", query="XRANGE calls - +")


def test_a_wrong_password_or_database_is_named(store):
    assert "refused the login" in run_anydb("query", "PING", *store.flags(password="wrong")).stderr
    assert "is a number" in run_anydb("query", "PING", *store.flags(database="shop")).stderr
