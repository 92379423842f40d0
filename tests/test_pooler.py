"""anydb behind PgBouncer in transaction mode: right answers, and nothing left for other clients to meet."""

import json
import threading
from dataclasses import replace

import pytest

from support import ToolError, run_anydb
from support.pgbouncer import PgBouncer

pytestmark = pytest.mark.targets("postgres")

SETTINGS = """SELECT current_setting('transaction_read_only'), current_setting('statement_timeout'),
  current_setting('search_path'), current_setting('TimeZone'), (SELECT COUNT(*) FROM pg_cursors),
  (SELECT COUNT(*) FROM pg_prepared_statements), (SELECT COUNT(*) FROM pg_class WHERE relpersistence = 't')"""
UNTOUCHED = [["off", "0", '"$user", public', "UTC", "0", "0", "0"]]
SERVER_CONNECTIONS = 2
FAR_ZONE = {"TZ": "Asia/Shanghai"}


@pytest.fixture(scope="module")
def bouncer(engine):
    bouncer = PgBouncer(engine("postgres"), SERVER_CONNECTIONS)
    try:
        bouncer.open()
        yield bouncer
    finally:
        bouncer.close()


@pytest.fixture
def pooled(target, bouncer):
    direct = target.fresh()
    direct.run("""
        CREATE SCHEMA sales;
        CREATE TABLE public.t (id SERIAL, home TEXT); INSERT INTO public.t (home) VALUES ('public');
        CREATE TABLE sales.t (id SERIAL, home TEXT); INSERT INTO sales.t (home) VALUES ('sales');
        CREATE FUNCTION wipe() RETURNS INT LANGUAGE sql AS 'DELETE FROM public.t RETURNING 1';""")
    pooled = replace(direct, engine=bouncer)
    naps = [threading.Thread(target=pooled.rows, args=["SELECT pg_sleep(0.3)"]) for _ in range(SERVER_CONNECTIONS)]
    for nap in naps:
        nap.start()
    for nap in naps:
        nap.join()
    return pooled


def assert_untouched(pooled):
    for _ in range(SERVER_CONNECTIONS * 2):
        assert pooled.rows(SETTINGS) == UNTOUCHED


def test_reads_keep_their_settings_to_themselves(pooled, start):
    client = start(*pooled.flags(schema="sales"), env=FAR_ZONE)
    for _ in range(SERVER_CONNECTIONS * 2):
        assert client.value("SELECT home FROM t WHERE id = ?", params=[1]) == "sales"
        assert client.rows("SELECT current_setting('TimeZone'), current_setting('statement_timeout')") == [
            ["UTC", "35s"]
        ]
        with pytest.raises(ToolError, match="read-only"):
            client.query("SELECT wipe()")
    assert client.call("get_table_info", tableName="t")["schema"] == "sales"
    assert_untouched(pooled)
    status = client.call("get_connection_status")
    assert status["behindPooler"] is True
    assert status.get("leftOnConnection") == (
        ["extra_float_digits, which the driver sets"] if pooled.bridge == "odbc" else None
    )


def test_writes_and_ddl_reach_the_schema_and_leave_nothing(pooled, start):
    client = start(*pooled.flags(schema="sales", permission_mode="full"), env=FAR_ZONE)
    client.query("INSERT INTO t (home) VALUES ('new')")
    client.query("CREATE TABLE made (id INT)")
    client.query("DO $$ BEGIN INSERT INTO made VALUES (1); END $$")
    for statement in ["BEGIN", "SET LOCAL work_mem = '9MB'", "CREATE TEMP TABLE mine (id INT)", "COMMIT"]:
        client.query(statement)
    for statement in ["SET search_path = public", "CREATE TEMP TABLE mine (id INT)", "VACUUM t"]:
        with pytest.raises(ToolError, match="pooler"):
            client.query(statement)
    assert pooled.rows("SELECT (SELECT COUNT(*) FROM sales.t), COUNT(*) FROM sales.made") == [["2", "1"]]
    assert_untouched(pooled)
    for _ in range(SERVER_CONNECTIONS):
        with pytest.raises(RuntimeError, match="lastval is not yet defined"):
            pooled.rows("SELECT lastval()")


def test_doctor_tells_a_pooler_from_a_server(pooled, target):
    def finding(database):
        report = json.loads(run_anydb("doctor", "--json", *database.flags()).stdout)
        return {check["check"]: check for check in report["sources"][0]["checks"]}["connection state"]

    behind = finding(pooled)
    assert "pooler was found" in behind["detail"] and "pooler was found" not in finding(target)["detail"]
    assert behind["status"] == ("warn" if pooled.bridge == "odbc" else "ok")
