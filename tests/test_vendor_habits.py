"""DM's profile on a mock driver that behaves as DM's and Oracle's jars do where they depart from JDBC."""

import zipfile

import pytest

from support import ROOT, ToolError, system_jar
from support.java import compiled

STAND_IN = """
extends = "dm"
remove = ["read_only", "jdbc.params", "session.tuning", "session.default_schema"]
jdbc = { class = "VendorDriver", params = { user = "{user}", password = "{password}" } }
"""
SLOW = "SELECT COUNT(*) FROM orders a, orders b, orders c, orders d WHERE a.id + b.id <> c.id + d.id"


@pytest.fixture(scope="module")
def flags(engine, tmp_path_factory):
    folder, server = tmp_path_factory.mktemp("vendor"), engine("h2")
    (folder / "stand-in.toml").write_text(STAND_IN)
    with zipfile.ZipFile(folder / "vendor.jar", "w") as archive:
        for file in compiled(ROOT / "tests/support/VendorDriver.java").glob("VendorDriver*.class"):
            archive.write(file, file.name)
    url = server.url(server.shop.name).replace("jdbc:h2:", "jdbc:vendor:")
    jars = [f"--jar={folder}/vendor.jar", f"--jar={system_jar('h2.jar')}"]
    login = [f"--user={server.user}", f"--password={server.password}"]
    return ["--type=stand-in", f"--profile-dir={folder}", f"--url={url}", *jars, *login]


def test_a_date_keeps_the_time_that_its_text_drops(shared, flags):
    days = "SELECT TIMESTAMP '2024-02-29 13:04:05' AS a_day UNION ALL SELECT TIMESTAMP '2024-03-01 00:00:00'"
    assert shared(*flags).rows(days) == [["2024-02-29T13:04:05"], ["2024-03-01"]]


def test_a_value_that_has_no_text_is_written_from_its_parts(shared, flags):
    assert shared(*flags).rows("SELECT ARRAY['it''s', NULL], ARRAY[1, 2]") == [["['it''s', NULL]", "[1, 2]"]]


def test_a_plan_that_stays_on_the_statement_is_read(shared, flags):
    answer = shared(*flags).call("explain_query", query="SELECT * FROM orders o")
    assert (len(answer["plan"]), answer["estimatedRows"]) == (2, 27)
    assert [(scan["table"], scan["estimatedRows"]) for scan in answer["fullScans"]] == [("ORDERS", 400)]


def test_a_refused_cancel_is_logged_and_the_drivers_timer_stops_the_statement(start, flags):
    client = start(*flags, "--query-timeout=3")
    assert client.value("SELECT COUNT(*) FROM orders") == 400
    with pytest.raises(ToolError, match="timed out"):
        client.query(SLOW)
    assert "could not cancel a statement (SQLException, code -5505)" in client.stderr()
    assert client.value("SELECT COUNT(*) FROM orders") == 400
