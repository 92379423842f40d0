"""--isolate: a driver's crash, hang or runaway memory costs one connection, and never the server."""

import os
import signal
import time
from pathlib import Path

import pytest

import test_smoke
import test_values
from support import ToolError, wait_until
from support.measure import children
from support.web import WebServer

pytestmark = pytest.mark.targets("postgres-odbc")


def driver_process(client):
    assert client.value("SELECT COUNT(*) FROM orders") == 400
    wait_until(lambda: len(children(client.pid)) >= 1, "the driver's process")
    return children(client.pid)[0]


def sleepers(target):
    return int(
        target.value(
            "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()"
        )
    )


@pytest.mark.targets("odbc", "mysql-odbc")
def test_an_isolated_driver_gives_the_same_answers(target, client, start):
    isolated = start(*target.flags(), "--isolate")
    test_smoke.test_six_scenarios(isolated)
    test_smoke.test_a_cut_result_says_so(isolated)
    test_smoke.test_a_wrong_name_comes_back_with_the_nearest(isolated)
    test_values.test_parameters_are_bound_and_strings_fit_any_column(isolated, target)
    for tool, arguments in [
        ("execute_query", {"query": "SELECT * FROM orders o, customers c ORDER BY o.id, c.id"}),
        ("get_table_info", {"tableName": "orders"}),
    ]:
        answers = [{**each.call(tool, **arguments), "executionTime": 0} for each in (isolated, client)]
        assert answers[0] == answers[1]
    assert "odbc" not in Path(f"/proc/{isolated.pid}/maps").read_text().lower().replace("libodbc", "")


@pytest.mark.targets("mariadb-odbc")
def test_further_results_and_warnings_cross_over(target, start):
    database = target.fresh()
    database.run_each(["CREATE PROCEDURE two() BEGIN SELECT 1 AS a; SELECT 2 AS b; END"])
    client = start(*database.flags(permission_mode="full"), "--isolate")
    assert client.query("CALL two()")["moreResults"][0]["rows"] == [{"b": 2}]
    assert "Truncated incorrect" in str(client.query("SELECT CAST('1x' AS SIGNED) AS n")["warnings"])


def test_a_crash_loses_the_transaction_and_nothing_else(target, start):
    database = target.fresh(with_shop=True)
    client = start(*database.flags(permission_mode="full", pool_size=1), "--isolate")
    client.query("BEGIN")
    client.query("UPDATE orders SET amount = -1 WHERE id = 1")
    call = client.begin_call("execute_query", query="SELECT pg_sleep(2)")
    wait_until(lambda: sleepers(database), "the query")
    [driver] = children(client.pid)
    os.kill(driver, signal.SIGABRT)
    with pytest.raises(ToolError, match="(?s)driver crashed.*SIGABRT.*transaction"):
        client.answer_text(call)
    with pytest.raises(ToolError, match="ROLLBACK"):
        client.query("UPDATE orders SET amount = -1 WHERE id = 2")
    client.query("ROLLBACK")
    assert client.value("SELECT COUNT(*) FROM orders WHERE amount = -1") == 0


def test_a_crash_while_idle_costs_no_call(target, start):
    client = start(*target.flags(pool_size=1), "--isolate")
    os.kill(driver_process(client), signal.SIGKILL)
    assert client.value("SELECT COUNT(*) FROM orders") == 400


def test_a_hung_driver_is_ended(target, start):
    client = start(*target.flags(query_timeout=2, pool_size=1), "--isolate")
    driver = driver_process(client)
    time.sleep(0.3)  # for the rollback, which follows the reply
    os.kill(driver, signal.SIGSTOP)
    with pytest.raises(ToolError, match="timed out|did not answer"):
        client.query("SELECT 1")
    wait_until(lambda: driver not in children(client.pid), "its end")
    assert client.value("SELECT COUNT(*) FROM orders") == 400


def test_a_timeout_reaches_the_server_through_the_child(target, start):
    database = target.fresh()
    with pytest.raises(ToolError, match="timed out"):
        start(*database.flags(query_timeout=2), "--isolate").query("SELECT pg_sleep(100)")
    wait_until(lambda: not sleepers(database), "the query to stop", 10)


def test_runaway_memory_fails_one_call(target, start):
    client = start(*target.flags(isolate_memory=80), "--isolate")
    with pytest.raises(ToolError, match="(?s)more than 80 MB.*--isolate-memory"):
        client.query("SELECT repeat('x', 60000000) FROM generate_series(1, 9)")
    assert client.value("SELECT COUNT(*) FROM orders") == 400


def test_children_end_with_a_parent_that_is_killed(target, start):
    client = start(*target.flags(), "--isolate")
    status = Path(f"/proc/{driver_process(client)}/status")
    client.process.kill()
    wait_until(lambda: not status.exists() or "zombie" in status.read_text(), "the child's end", 10)


@pytest.mark.parametrize(("flags", "is_isolated"), [([], True), (["--isolate=false"], False)])
def test_it_is_the_default_over_the_network(target, flags, is_isolated):
    with WebServer(*target.flags(), *flags) as server:
        assert server.tool("execute_query", query="SELECT 1 AS n")["rows"] == [{"n": 1}]
        assert bool(children(server.process.pid)) == is_isolated
