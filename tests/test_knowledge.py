"""What a search knows of the data: values, joins, dictionaries, remembered queries and other sources."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support import ToolError, free_port, run_anydb, wait_until
from support.web import WebServer

pytestmark = pytest.mark.targets("postgres-odbc", "mariadb-jdbc")

MALL = """
CREATE TABLE crm_member (id INT PRIMARY KEY, city VARCHAR(20), real_name VARCHAR(20), contact VARCHAR(20),
                         grade VARCHAR(20), sex INT, parent_id INT);
INSERT INTO crm_member VALUES (1, '深圳市', '张三丰', '13800000001', 'Platinum', 1, NULL),
  (2, '北京市', '李四光', 'Front Desk', 'Silver', 2, 1), (3, 'São Paulo', '王五', NULL, 'Silver', 1, 1);
CREATE TABLE crm_region (id INT PRIMARY KEY, title VARCHAR(20)); INSERT INTO crm_region VALUES (1, 'North');
CREATE TABLE crm_visit (id INT PRIMARY KEY, who INT); INSERT INTO crm_visit VALUES (1, 1);
CREATE TABLE biz_goods (id INT PRIMARY KEY, title VARCHAR(40)); INSERT INTO biz_goods VALUES (1, 'Apple iPhone 15');
CREATE TABLE biz_order (id INT PRIMARY KEY, member_id INT, region_id INT, state INT, pay_kind INT, amount INT);
INSERT INTO biz_order VALUES (1, 1, 701, 1, 1, 5), (2, 2, 702, 2, 1, 0), (3, 3, 703, 2, 2, 7);
CREATE TABLE biz_order_line (id INT PRIMARY KEY, order_id INT, goods_id INT);
INSERT INTO biz_order_line VALUES (1, 1, 1);
CREATE TABLE sys_dict_data (dict_code INT PRIMARY KEY, dict_type VARCHAR(30),
                            dict_value VARCHAR(9), dict_label VARCHAR(9));
INSERT INTO sys_dict_data VALUES (1, 'order_state', '1', '待付款'), (2, 'order_state', '2', '已签收');
CREATE TABLE codes (family VARCHAR(9), k INT, caption VARCHAR(9));
INSERT INTO codes VALUES ('pay', 1, '支付宝'), ('pay', 2, '银联');
"""


@pytest.fixture
def mall(target):
    target = target.fresh()
    target.run(MALL)
    return target


def search(client, query, **arguments):
    """The answer once sampling has ended."""
    wait_until(lambda: "still being" not in client.call_text("search_schema", query=query, **arguments), "the samples")
    return client.call("search_schema", query=query, **arguments)


def names(answer):
    return [table["name"] for table in answer["tables"]]


def source_table(name, target, **changes):
    return f"[sources.{name}]\n" + "".join(
        f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in target.options(**changes).items()
    )


def test_values_lead_to_their_tables_and_the_facts_that_join_them(mall, start):
    client = start(*mall.flags(mask="grade"))
    answer = search(client, "深圳有多少")
    assert answer["values"] == [{"table": "crm_member", "column": "city", "value": "深圳市"}]
    assert names(answer)[:2] == ["crm_member", "biz_order"]
    assert search(client, "how many iPhone 15 were sold")["values"][0]["value"] == "Apple iPhone 15"
    for hidden in ["张三丰", "Platinum", "Front Desk"]:
        assert "values" not in search(client, hidden)
    client.close()
    assert not [path for path in client.home.rglob("*") if path.is_file() and "深圳" in path.read_text(errors="ignore")]
    for flags in [[*mall.flags(), "--no-value-search"], mall.flags(tables="biz_*")]:
        assert "values" not in search(start(*flags), "深圳")


@pytest.mark.targets("postgres")
def test_values_of_enums_and_domains_are_found(target, start):
    target = target.fresh()
    target.run("""CREATE TYPE mood AS ENUM ('Gloomy', 'Sunny'); CREATE DOMAIN place AS VARCHAR(20);
        CREATE TABLE ticket (feeling mood, town place, earlier mood[]);
        INSERT INTO ticket VALUES ('Gloomy', 'Hangzhou', '{Sunny}');""")
    client = start(*target.flags())
    for column, value in [("feeling", "Gloomy"), ("town", "Hangzhou")]:
        assert search(client, value)["values"] == [{"table": "ticket", "column": column, "value": value}]


@pytest.mark.targets("postgres")
def test_a_mask_on_a_partition_hides_the_values_of_its_parent(target, start):
    target = target.fresh()
    target.run("""CREATE TABLE visit (zone TEXT, finding TEXT) PARTITION BY LIST (zone);
        CREATE TABLE visit_north PARTITION OF visit FOR VALUES IN ('Northland');
        INSERT INTO visit SELECT 'Northland', 'Measles' FROM generate_series(1, 50); ANALYZE visit;""")
    client = start(*target.flags(mask="visit_north.finding"))
    assert search(client, "Northland")["values"][0]["table"] == "visit"
    assert "values" not in search(client, "Measles")
    assert "Measles" not in client.call_text("execute_query", query="SELECT 1 FROM visit WHERE finding = 'Measle'")
    with pytest.raises(ToolError, match="is masked"):
        client.call("get_enum_values", tableName="visit", columnName="finding")
    assert run_anydb("doctor", *target.flags(mask="visit_north.finding")).stdout.count("visit_north.finding") == 0


@pytest.mark.targets("postgres")
def test_statistics_reach_values_that_a_sample_does_not(target, start):
    target = target.fresh()
    target.run("""CREATE TABLE sales (city TEXT);
        INSERT INTO sales SELECT CASE WHEN n > 8000 THEN 'Reykjavik' ELSE 'Oslo' END FROM generate_series(1, 9000) n;
        ANALYZE sales;""")
    assert search(start(*target.flags()), "Reykjavik")["values"][0]["value"] == "Reykjavik"


def test_no_confident_zero(mall, start):
    client = start(*mall.flags(mask="grade"))
    for query, params in [
        ("SELECT COUNT(*) FROM crm_member WHERE city = '深圳'", []),
        ("SELECT SUM(o.amount) FROM biz_order o JOIN crm_member m ON m.id = o.member_id WHERE m.city IN (?)", ["深圳"]),
        ("SELECT id FROM crm_member WHERE '深圳' = city", []),
        ("WITH m AS (SELECT * FROM crm_member) SELECT COUNT(*) FROM m WHERE m.city = '深圳'", []),
        ("SELECT COUNT(*) FROM crm_member WHERE LOWER(city) = '深圳' UNION ALL SELECT 0", []),
        ("SELECT EXISTS (SELECT 1 FROM crm_member WHERE city = '深圳') AS found", []),
    ]:
        [warning] = client.query(query, params=params)["warnings"]
        assert "crm_member.city = '深圳'" in warning and "'深圳市'" in warning
    nested = "SELECT title FROM biz_goods WHERE id IN (SELECT id FROM crm_region WHERE title = 'Nort')"
    assert "'North'" in client.query(nested)["warnings"][0]
    for query in [
        "SELECT id FROM crm_member WHERE city = '深圳市' AND id = 2",
        "SELECT id FROM crm_region WHERE LOWER(title) = 'north' AND id = 2",
        "SELECT id FROM (SELECT id, LEFT(city, 2) AS city FROM crm_member) m WHERE city = '深圳' AND id = 2",
        "SELECT id FROM crm_member WHERE city IN ('深圳', '北京市')",
        "SELECT COUNT(*) FROM crm_member WHERE grade = 'Platinu'",
        "SELECT COUNT(*) FROM crm_member WHERE real_name = '张三'",
        "SELECT COUNT(*) FROM crm_member WHERE contact = 'Front'",
    ]:
        assert "warnings" not in client.query(query), query
    values = client.call("get_enum_values", tableName="crm_member", columnName="city", pattern="PAULO")
    assert (values["values"], values["isEnum"]) == (["São Paulo"], False)
    assert client.call("get_enum_values", tableName="biz_order", columnName="region_id", pattern="02")["values"] == [
        702
    ]


def test_joins_are_guessed_tried_on_the_data_and_learnt(mall, start, tmp_path):
    question = "order line goods member region visit"
    client = start(*mall.flags(), home=tmp_path)
    # On MariaDB, other tests' databases are found too, behind this one's.
    assert sorted(join for join in search(client, question)["joins"] if join.count(".") == 2) == [
        "biz_order.member_id = crm_member.id /* inferred */",
        "biz_order_line.goods_id = biz_goods.id /* inferred */",
        "biz_order_line.order_id = biz_order.id /* inferred */",
        "crm_member.parent_id = crm_member.id /* inferred */",
    ]
    client.query("SELECT 1 AS n FROM crm_member m JOIN crm_visit v ON m.id = v.who")
    client.query("SELECT 1 AS n FROM crm_member m, crm_visit v WHERE m.sex = v.who OR m.id > 0")
    assert not [join for join in search(client, question)["joins"] if "sex" in join]
    client.close()
    learnt = "crm_visit.who = crm_member.id /* used in queries */"
    assert learnt in search(start(*mall.flags(), home=tmp_path), question)["joins"]
    assert learnt not in search(start(*mall.flags(mask="who"), home=tmp_path), question)["joins"]


def test_dictionaries_give_labels(mall, start, tmp_path):
    (tmp_path / "anydb.toml").write_text(
        source_table("erp", mall, term=["ARPU=goods"])
        + '[[sources.erp.dictionaries]]\ntable = "codes"\ngroup = "family"\ncode = "k"\nlabel = "caption"\n'
        + '[sources.erp.notes.biz_order]\ncolumns.pay_kind = { dictionary = "pay" }\n'
        + '[sources.erp.notes.crm_member]\ncolumns.sex = { dictionary = "absent" }\n'
    )
    client = start(f"--config={tmp_path / 'anydb.toml'}")
    columns = {column["name"]: column for column in client.call("get_table_info", tableName="biz_order")["columns"]}
    assert (columns["state"]["labels"], columns["state"]["dictionaryGuessed"]) == ({"1": "待付款", "2": "已签收"}, True)
    assert columns["pay_kind"]["labels"]["2"] == "银联" and "dictionaryGuessed" not in columns["pay_kind"]
    assert "labels" not in columns["amount"]
    assert "absent" in client.call("get_table_info", tableName="crm_member")["warnings"][0]
    assert client.call("get_enum_values", tableName="biz_order", columnName="state")["labels"]["2"] == "已签收"
    answer = search(client, "已签收的有多少")
    assert {"table": "biz_order", "column": "state", "value": "2", "label": "已签收"} in answer["values"]
    assert names(answer)[0] == "biz_order" and names(search(client, "monthly ARPU"))[0] == "biz_goods"


def test_a_deleted_label_gives_way_and_a_label_leads_to_its_code(target, start):
    target = target.fresh()
    target.run("""
        CREATE TABLE sys_dict_item (dict_type VARCHAR(20), item_value VARCHAR(9), item_text VARCHAR(9), del_flag INT);
        INSERT INTO sys_dict_item VALUES ('pay_way', '1', '已取消', 1), ('pay_way', '1', '支付宝', 0),
          ('pay_way', '2', '支票', 1), ('pay_way', '3', '现金', 0), ('pay_way', '3', '现付', 0);
        CREATE TABLE bill (pay_way VARCHAR(9)); INSERT INTO bill VALUES ('1');""")
    client = start(*target.flags())
    [column] = client.call("get_table_info", tableName="bill")["columns"]
    assert column["labels"] == {"1": "支付宝", "2": "支票", "3": "现金 / 现付"}
    assert "the code '1'" in client.query("SELECT COUNT(*) FROM bill WHERE pay_way = '支付宝'")["warnings"][0]
    found = client.call("get_enum_values", tableName="bill", columnName="pay_way", pattern="支付")
    assert found["labels"] == {"1": "支付宝"}


@pytest.mark.targets("postgres-odbc")
def test_a_label_of_many_columns_does_not_drown_the_table_that_is_named(target, start):
    target = target.fresh()
    target.run(
        "CREATE TABLE sys_dict_item (dict_type TEXT, item_value TEXT, item_text TEXT);"
        "INSERT INTO sys_dict_item VALUES ('user_type', '2', '管理员');"
        "CREATE TABLE posts (title TEXT); INSERT INTO posts VALUES ('超级管理员');"
        + "".join(f"CREATE TABLE {letter * 5} (user_type INT);" for letter in "bcdfghjk")
    )
    client = start(*target.flags())
    assert [value["table"] for value in search(client, "谁是超级管理员")["values"]] == ["posts"]
    assert names(search(client, "管理员 posts"))[0] == "posts"


@pytest.mark.targets("postgres-odbc")
def test_personal_data_inside_a_text_hides_its_whole_column(target, start):
    target = target.fresh()
    target.run("""
        CREATE TABLE leads (a TEXT, b TEXT, c TEXT, linkman TEXT, app_key TEXT, who TEXT, city TEXT);
        INSERT INTO leads SELECT z, z, z, z, z, z, z FROM generate_series(1, 9), (SELECT 'Zorro') one (z);
        ANALYZE leads;
        INSERT INTO leads (a, b, c, who) VALUES
          ('王小明 138-1234-5678', 'call bob@example.com today', '身份证110101199003071233', '13800000001');""")
    client = start(*target.flags())
    assert [value["column"] for value in search(client, "Zorro")["values"]] == ["city"]
    for column in ["a", "b", "c", "linkman", "app_key", "who"]:
        assert "warnings" not in client.query(f"SELECT city FROM leads WHERE {column} = 'Zorr'"), column


@pytest.mark.targets("postgres-odbc")
def test_joins_to_a_business_key_a_header_and_past_a_table_that_all_refer_to(target, start):
    target = target.fresh()
    target.run(
        "CREATE TABLE erp_tenant (id INT PRIMARY KEY, tenant_id INT); CREATE TABLE erp_depot (id INT PRIMARY KEY);"
        "CREATE TABLE erp_depot_head (id INT PRIMARY KEY, tenant_id INT);"
        "CREATE TABLE erp_depot_item (id INT PRIMARY KEY, header_id INT, depot_id INT);"
        + "".join(f"CREATE TABLE erp_{letter * 5} (id INT PRIMARY KEY, tenant_id INT);" for letter in "bcdfghjklmnp")
    )
    client = start(*target.flags())
    assert {
        "erp_depot_head.tenant_id = erp_tenant.tenant_id /* inferred */",
        "erp_depot_item.header_id = erp_depot_head.id /* inferred */",
        "erp_depot_item.depot_id = erp_depot.id /* inferred */",
    } <= set(search(client, "depot tenant")["joins"])
    assert "erp_tenant" not in names(search(client, "bbbbb ccccc"))


def test_business_terms_and_the_vocabulary_after_a_miss(mall, start):
    client = start(*mall.flags(), "--no-value-search")
    for question in ["上个月销售额是多少", "客单价", "revenue by month"]:
        assert "biz_order" in names(search(client, question))[:2], question
    miss = search(client, "哪些 zzzz")
    assert miss["tables"] == [] and {"order", "member"} <= set(miss["vocabulary"])


@pytest.mark.targets("postgres-odbc")
def test_split_verbs_customers_as_users_and_questions_for_the_log(target, start):
    target = target.fresh()
    comments = {"t1": "退款", "t2": "收款", "t3": "用户", "t4": "日志", "t5": "发货", "t6": "商品"}
    target.run(
        "".join(
            f"CREATE TABLE {name} (id INT); COMMENT ON TABLE {name} IS '{text}';" for name, text in comments.items()
        )
    )
    client = start(*target.flags(), "--no-value-search")
    questions = {"上月退了多少钱？": "t1", "收过几次款": "t2", "有哪些会员": "t3", "谁改过": "t4", "发了多少货": "t5"}
    for question, table in questions.items():
        assert names(search(client, question))[:1] == [table], question


def test_memory_outlasts_the_process_and_stays_the_authors(mall, start, tmp_path):
    memory, config = tmp_path / "memory.toml", tmp_path / "anydb.toml"
    config.write_text(source_table("a", mall, memory=str(memory)) + '[keys.ann]\nkey = "k1"\n[keys.bob]\nkey = "k2"\n')
    ann, bob, question = {"x_api_key": "k1"}, {"x_api_key": "k2"}, "每位会员的到访次数"
    query = "SELECT who, COUNT(*) AS n FROM crm_visit GROUP BY who"

    def examples(server, key):
        return server.tool("search_schema", key, query="会员到访次数").get("examples", [])

    with WebServer(f"--config={config}") as server:
        for wrong, cause in [("DELETE FROM crm_visit WHERE id = 1", "only reads"), ("SELECT no FROM crm_visit", "no")]:
            with pytest.raises(ToolError, match=cause):
                server.tool("remember", ann, question=question, query=wrong)
        server.tool("remember", ann, question=question, query=query, note='say "hi"\n[[entries]]')
        assert examples(server, bob) == []
    with WebServer(f"--config={config}") as server:
        [example] = examples(server, ann)
        assert example == {"question": question, "query": query, "note": 'say "hi"\n[[entries]]', "author": "ann"}
        assert "examples" not in server.tool("search_schema", ann, query="goods")
        promoted = memory.read_text().replace("shared = false", "shared = true")
        memory.write_bytes(b"\xef\xbb\xbf" + promoted.replace("true\n", "true\r\n").encode())
        assert len(examples(server, bob)) == 1
        assert "examples" not in search(start(*mall.flags(memory=memory, tables="biz_*")), question)
        mall.run("DROP TABLE crm_visit")
        server.tool("clear_cache", ann)
        assert examples(server, ann) == []
        memory.write_text("version = 2")
        assert "newer anydb" in str(server.tool("search_schema", ann, query="goods")["warnings"])


def test_all_sources_are_searched_and_one_that_is_down_costs_a_warning(mall, target, start, tmp_path):
    sources = source_table("mall", mall) + source_table("shop", target) + source_table("down", mall, port=free_port())
    (tmp_path / "anydb.toml").write_text(sources)
    answer = search(start(f"--config={tmp_path / 'anydb.toml'}"), "orders")
    assert {("mall", "biz_order"), ("shop", "orders")} <= {
        (table["source"], table["name"]) for table in answer["tables"]
    }
    assert [warning for warning in answer["warnings"] if "down was not searched" in warning]


class StandInModel(BaseHTTPRequestHandler):
    """Not a model: it knows only that 甲乙 means a visit. tests/full has a real one."""

    def do_POST(self):
        texts = json.loads(self.rfile.read(int(self.headers["content-length"])))["input"]
        self.server.texts += texts
        vectors = [[1, 0] if "甲乙" in text or text.startswith("crm visit") else [0, 1] for text in texts]
        body = json.dumps({"data": [{"index": at, "embedding": vector} for at, vector in enumerate(vectors)]}).encode()
        self.send_response(200 if self.headers["authorization"] == "Bearer model-secret" else 401)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.mark.targets("postgres-odbc")
def test_embeddings_are_cached_and_fall_back(mall, start, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), StandInModel) as model:
        model.texts = []
        threading.Thread(target=model.serve_forever, daemon=True).start()
        flags = mall.flags(embedding_url=f"http://127.0.0.1:{model.server_port}/v1", embedding_model="m", mask="grade")
        assert names(search(start(*flags, "--embedding-key=model-secret", home=tmp_path), "甲乙")) == ["crm_visit"]
        assert not any(hidden in " ".join(model.texts) for hidden in ["深圳", "grade"])
        model.texts = []
        assert names(search(start(*flags, "--embedding-key=model-secret", home=tmp_path), "甲乙")) == ["crm_visit"]
        assert set(model.texts) == {"甲乙"}
        answer = search(start(*flags, "--embedding-key=wrong-secret"), "goods")
        assert names(answer)[0] == "biz_goods" and "401" in answer["warnings"][0] and "secret" not in str(answer)
        model.shutdown()
