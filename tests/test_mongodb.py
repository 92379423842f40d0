"""MongoDB through its Java driver, with the permissions, caps, deadlines, masks and audit of any source."""

import datetime
import json
import uuid

import pytest
from bson import Binary, Decimal128, Int64, ObjectId

from support import ToolError, run_anydb, wait_until

OID = "65e05c000000000000000001"
CUSTOMERS = [
    {"_id": 1, "name": "王芳", "phone": "13800000001", "contact": {"phone": "13900000001", "city": "北京"}},
    {"_id": 2, "name": "Ada", "phone": 13800000002, "vip": True},
]


def filled(server):
    target = server.fresh().via("jdbc")
    own = server.client[target.name]
    own.customers.insert_many(CUSTOMERS)
    own.orders.insert_many(
        {"_id": n, "customer": n % 2 + 1, "city": ["北京", "上海"][n % 2], "at": datetime.datetime(2024, 1, n % 28 + 1)}
        for n in range(1, 401)
    )
    own.orders.create_index([("city", 1), ("at", -1)])
    return target, own


@pytest.fixture(scope="module")
def shop(engine):
    return filled(engine("mongodb"))


@pytest.fixture
def reader(shop, shared):
    return shared(*shop[0].flags())


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("db.orders.find({city: '上海'}, {_id: 1}).sort({_id: -1}).skip(1).limit(2);", [[397], [395]]),
        (
            '{"collection":"orders","operation":"FIND","query":{"_id":{"$lt":3}},"options":{"projection":{"_id":1}}}',
            [[1], [2]],
        ),
        ("db.getCollection('customers').findOne({name: /^a/i}, {name: 1, _id: 0}) // one", [["Ada"]]),
        (
            "db.orders.aggregate([{$group: {_id: '$city', n: {$sum: 1}}}, {$sort: {_id: 1}},])",
            [["上海", 200], ["北京", 200]],
        ),
        ('{"collection":"orders","operation":"aggregate","pipeline":[{"$count":"n"}]}', [[400]]),
        ("db.orders.countDocuments({at: {$gte: ISODate('2024-01-28')}})", [[14]]),
        ("db.orders.find({at: {$lt: new Date('2024-01-02T08:00:00+08:00')}}).count()", [[14]]),
        ('{"collection":"orders","operation":"count","query":{"city":"none"}}', [[0]]),
        ('{"collection":"orders","operation":"distinct","options":{"field":"customer"}}', [[0, 1], [1, 2]]),
        ("db.orders.find({city: '$where $out'})", []),
        ("db.customers.count({name: {$regex: '^a', $options: 'i'}, phone: {$type: 'long'}})", [[1]]),
        ("db.customers.count({name: {$regex: /^a/i, $ne: 'x'}, _id: {$in: [2.0, NumberInt(3)]}})", [[1]]),
        ("db.orders.count({at: {$lt: {$date: '2024-01-02T00:00:00Z'}}})", [[14]]),
    ],
)
def test_queries_in_both_notations(reader, query, rows):
    assert reader.rows(query) == rows


def test_values(shop, reader):
    stored = {
        "_id": ObjectId(OID),
        "big": Int64(9007199254740993),
        "exact": Decimal128("1.10E+3"),
        "float": float("nan"),
        "at": datetime.datetime(1988, 4, 17, 2, 30, 0, 123000),
        "bytes": b"\x00\xff",
        "uuid": Binary.from_uuid(uuid.UUID(int=10)),
        "flags": [True, None, 1.5, "中文😀"],
    }
    given = [OID, "9007199254740993", "1100", "NaN", "1988-04-17T02:30:00.123+00:00", "0x00ff", str(uuid.UUID(int=10))]
    expected = dict(zip(stored, [*given, stored["flags"]], strict=True))
    shop[1]["values"].insert_one({**stored, "nested": stored})
    query = f"db.values.find({{_id: ObjectId('{OID}'), uuid: UUID('{given[6]}'), big: NumberLong('{given[1]}')}})"
    assert reader.query(query)["rows"] == [{**expected, "nested": expected}]


def test_the_schema_is_sampled(reader):
    assert {"customers", "orders"} <= {table["name"] for table in reader.call("list_tables")["tables"]}
    customers = reader.call("get_table_info", tableName="customers")
    types = {column["name"]: (column["type"], column["nullable"]) for column in customers["columns"]}
    assert (types["phone"], types["contact"]) == (("string | number", False), ("object", True))
    assert customers["primaryKeys"] == ["_id"]
    assert reader.call("get_table_info", tableName="orders")["indexes"][0]["columns"] == ["city", "at"]
    assert "get_sample_data" not in {tool["name"] for tool in reader.request("tools/list")["tools"]}


def test_rows_are_capped(reader):
    answer = reader.query("db.orders.find()", maxRows=150)
    assert (answer["rowCount"], answer["truncated"]) == (150, True)


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("db.orders.deleteMany({_id: 1})", "delete permission"),
        ('{"collection":"orders","operation":"insertOne","query":{"a":1}}', "insert permission"),
        ("db.orders.updateOne({_id: 0}, {$set: {a: 1}}, {upsert: true})", "insert and update"),
        ("db.orders.drop()", "ddl permission"),
        ("db.orders.aggregate([{$out: 'customers'}])", r"\$out needs every"),
        ("db.orders.aggregate({'$\\u006derge': 'customers'})", r"\$merge needs every"),
        ("db.orders.find({$or: [{$where: 'true'}]})", r"\$where needs every"),
        ("db.orders.find({}, {a: {$function: {body: 'function() {}', args: [], lang: 'js'}}})", "needs every"),
        ("db.runCommand({dropDatabase: 1})", "does not run"),
        ("db.orders.find(); db.orders.drop()", "one query"),
        ("db.orders.find().forEach(function (d) {})", "not evaluated"),
        ("db.orders.find({}, {}, {find: 'customers'})", "takes no find"),
        ("db.orders.find({a: 1, a: 2})", "twice"),
        ("db.orders.find(" + "[" * 100_000, "nests deeper"),
        ("SELECT * FROM orders", "Not SQL"),
    ],
    ids=lambda text: text[:40],
)
def test_what_is_no_read_is_refused(shop, reader, query, said):
    with pytest.raises(ToolError, match=said):
        reader.query(query)
    assert (shop[1].orders.count_documents({}), shop[1].customers.count_documents({})) == (400, 2)


def test_writes_are_counted_and_audited(engine, start, tmp_path):
    target, own = filled(engine("mongodb"))
    client = start(*target.flags(), "--permission-mode=full", f"--audit-log={tmp_path}/audit")
    [inserted] = client.query("db.notes.insertOne({text: '甲'})")["rows"]
    assert own.notes.find_one({"_id": ObjectId(inserted["insertedId"])})["text"] == "甲"
    assert client.query("db.orders.updateMany({city: '北京'}, {$set: {seen: true}})")["affectedRows"] == 200
    assert client.query("db.orders.deleteOne({seen: true})")["rows"][0]["deletedCount"] == 1
    for query, options, said in [
        ("db.orders.deleteMany({})", {}, "confirm"),
        ("db.orders.deleteMany({_id: 1})", {"dryRun": True}, "could not undo"),
        ("db.orders.updateOne({_id: 1}, {city: 'x'})", {}, "replaceOne"),
        ("db.orders.insertMany([{_id: 0}, {_id: 1}])", {}, "duplicate key.*stay written: 1"),
    ]:
        with pytest.raises(ToolError, match=said):
            client.query(query, **options)
    assert (own.orders.count_documents({}), own.orders.count_documents({"seen": True})) == (400, 199)
    client.query("db.orders.drop()")
    assert {table["name"] for table in client.call("list_tables")["tables"]} == {"customers", "notes"}
    client.close()
    assert "db.orders.deleteMany({})" in (tmp_path / "audit").read_text()


def test_a_deadline_stops_the_query_on_the_server(engine, shop, start):
    client = start(*shop[0].flags(), "--query-timeout=3")
    client.query("db.orders.findOne()")
    joins = ", ".join(
        f"{{$lookup: {{from: 'orders', pipeline: [], as: '{name}'}}}}, {{$unwind: '${name}'}}" for name in "abc"
    )
    with pytest.raises(ToolError, match="timed out"):
        client.query(f"db.orders.aggregate([{joins}, {{$count: 'n'}}])")
    running = [{"$currentOp": {}}, {"$match": {"command.aggregate": "orders"}}]
    wait_until(lambda: not list(engine("mongodb").client.admin.aggregate(running)), "the query to stop", 1.5)
    assert client.value("db.orders.countDocuments()") == 400


@pytest.mark.parametrize("mask", ["customers.phone", "customers.contact.phone"])
def test_masks_hold_at_any_depth_and_scope_holds_in_a_pipeline(shop, start, mask):
    client = start(*shop[0].flags(), f"--mask={mask}", "--tables=customers", "--tables=orders")
    lookup = "{$lookup: {from: 'customers', localField: 'customer', foreignField: '_id', as: 'c'}}"
    for query in [
        "db.customers.find({}, {phone: 1, contact: 1})",
        "db.customers.aggregate([{$group: {_id: '$name', all: {$push: '$$ROOT'}}}])",
        "db.customers.distinct('contact')",
        "db.customers.aggregate([{$project: {phone: 1}}])",
        "db.customers.aggregate([{$project: {link: {$ref: 'a', $id: '$$ROOT'}}}])",
        f"db.orders.aggregate([{{$limit: 2}}, {lookup}])",
    ]:
        text = json.dumps(client.query(query))
        assert "******" in text and "0000000" not in text, query
    for query in [
        "db.customers.find({'contact.phone': /^139/})",
        "db.customers.find({}, {remark: '$phone'})",
        "db.customers.distinct('phone')",
        "db.customers.aggregate([{$project: {pairs: {$objectToArray: '$$ROOT'}}}])",
        "db.values.find()",
        "db.orders.aggregate([{$facet: {a: [{$unionWith: 'values'}]}}])",
        "db.getCollectionNames()",
    ]:
        with pytest.raises(ToolError, match="Refused"):
            client.query(query)


def test_an_export_reads_past_the_first_batch_and_drops_no_field(engine, start, tmp_path):
    target = engine("mongodb").fresh().via("jdbc")
    events = engine("mongodb").client[target.name].events
    events.insert_many({"_id": n, "tags": [n]} for n in range(10_050))
    client = start(*target.flags(), f"--export-dir={tmp_path}")
    client.call("export_query", query="db.events.find()", file="all.csv")
    assert (tmp_path / "all.csv").read_text().splitlines()[10_050:] == ["10049,[10049]"]
    events.insert_one({"_id": 10_050, "late": 1})
    with pytest.raises(ToolError, match="late first appears"):
        client.call("export_query", query="db.events.find()", file="more.csv")


def test_a_url_and_a_password_of_separators(engine, shop):
    server, password = engine("mongodb"), "p@ss;w}d#% +"
    shop[1].command("createUser", "odd", pwd=password, roles=["read"])
    flags = [f"--url=mongodb://{server.host}:{server.port}/{shop[0].name}", "--user=odd"]
    flags += [flag for flag in shop[0].flags() if flag.startswith("--jar")]
    assert "400" in run_anydb("query", "db.orders.count()", *flags, f"--password={password}").stdout
    assert "refused the login" in run_anydb("query", "db.orders.count()", *flags, "--password=wrong").stderr


def test_what_is_shown_can_be_sent_back_and_a_filter_that_matches_all_needs_confirming(engine, start):
    client = start(*engine("mongodb").fresh().via("jdbc").flags(), "--permission-mode=full")
    client.query(
        'db.notes.insertMany([{n: 1, at: ISODate("2024-01-31T10:00:00Z")}, {n: 2, at: ISODate("2025-01-01")}])'
    )
    first = client.query("db.notes.findOne({n: 1})")["rows"][0]
    key, at = f'"{first["_id"]}"', f'"{first["at"]}"'
    for query, wanted in [
        (f"find({{_id: {key}}})", [1]),
        (f"find({{_id: {{$in: [{key}]}}, at: {at}}})", [1]),
        (f"find({{_id: {{$ne: {key}}}}})", [2]),
        (f"find({{$or: [{{at: {{$gt: {at}}}}}]}})", [2]),
        (f"aggregate([{{$match: {{_id: {{$eq: {key}}}}}}}])", [1]),
    ]:
        assert [row["n"] for row in client.query(f"db.notes.{query}")["rows"]] == wanted, query
    client.query('db.sums.insertOne({exact: NumberDecimal("1.10"), large: NumberLong("1152921504606846977")})')
    client.query('db.sums.updateOne({exact: "1.10"}, {$set: {key: UUID("00000000-0000-4000-8000-000000000005")}})')
    [row] = client.query("db.sums.find({}, {_id: 0})")["rows"]
    assert len(row) == 3 and client.query(f"db.sums.find({json.dumps(row)})")["rowCount"] == 1
    assert "ObjectId(" in client.query(f"db.links.insertOne({{note: {key}}})")["warnings"][0]
    for everything in ["{_id: {$exists: true}}", "{$expr: true}", "{$or: [{n: 1}, {}]}", "{n: {$nin: []}}"]:
        with pytest.raises(ToolError, match="confirm"):
            client.query(f"db.notes.deleteMany({everything})")
    assert client.query(f"db.notes.deleteOne({{_id: {key}}})")["affectedRows"] == 1
