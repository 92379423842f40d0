"""The network transports and their gate."""

import asyncio
import json
import signal
import socket
import ssl
import subprocess
import time

import mcp
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from support import ToolError, run_anydb, wait_until
from support.web import WebServer, certificate_for_localhost

ADMIN, READER = {"authorization": "Bearer admin-key"}, {"x_api_key": "reader-key"}
COUNT = {"name": "execute_query", "arguments": {"query": "SELECT COUNT(*) AS n FROM orders"}}


@pytest.fixture(scope="module")
def open_server(engine):
    with WebServer(*engine("postgres").shop.via("odbc").flags()) as server:
        yield server


@pytest.fixture(scope="module")
def team(engine, tmp_path_factory):
    folder = tmp_path_factory.mktemp("team")
    files = [engine("sqlite").fresh(with_shop=True).via("odbc").options()["file"] for _ in range(2)]
    (folder / "anydb.toml").write_text(f"""
        [defaults]
        type = "sqlite"
        via = "odbc"
        permission_mode = "full"
        audit_log = "audit.jsonl"
        [sources.sales]
        file = "{files[0]}"
        [sources.hr]
        file = "{files[1]}"
        [keys.admin]
        key = "admin-key"
        [keys.reader]
        key = "reader-key"
        sources = ["sales"]
        permissions = ["read"]
    """)
    with WebServer(f"--config={folder / 'anydb.toml'}", "--cors-origins=https://app.example") as server:
        yield server, folder / "audit.jsonl"


def rows(reply):
    return json.loads(reply["result"]["content"][0]["text"])["rows"]


def test_the_official_client(open_server):
    async def converse(**options):
        async with mcp.Client(f"{open_server.url}/mcp", **options) as client:
            return json.loads((await client.call_tool(COUNT["name"], COUNT["arguments"])).content[0].text)["rows"]

    assert asyncio.run(converse()) == asyncio.run(converse(mode="legacy")) == [{"n": 400}]


def test_sessions_batches_and_notifications(open_server):
    session = open_server.open_session()
    assert (
        open_server.fetch("POST", "/mcp", {"jsonrpc": "2.0", "method": "notifications/initialized"}, **session).status
        == 202
    )
    batch = [{"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": COUNT} for number in (1, 2)]
    assert [rows(reply) for reply in open_server.fetch("POST", "/mcp", batch, **session).json] == [[{"n": 400}]] * 2
    assert open_server.fetch("GET", "/mcp", **session).status == 405
    assert open_server.fetch("POST", "/mcp/", batch, **session).status == 200
    assert open_server.fetch("DELETE", "/mcp", **session).json["success"] is True
    assert open_server.rpc("ping", **session).status == 404
    assert open_server.fetch("POST", "/mcp", b"{oops").json["error"]["code"] == -32700


def test_the_stateless_revision(open_server):
    meta = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}
    headers = {"mcp_protocol_version": "2026-07-28", "mcp_method": "tools/call", "mcp_name": "execute_query"}
    reply = open_server.rpc("tools/call", {**COUNT, "_meta": meta}, **headers)
    assert rows(reply.json) == [{"n": 400}] and "mcp-session-id" not in reply.headers
    assert reply.json["result"]["_meta"]["io.modelcontextprotocol/serverInfo"]["name"] == "anydb"
    assert "_meta" not in open_server.rpc("tools/call", COUNT).json["result"]
    mismatch = open_server.rpc("tools/call", {**COUNT, "_meta": meta}, **{**headers, "mcp_name": "other"})
    assert (mismatch.status, mismatch.json["error"]["code"]) == (400, -32020)


def is_asleep(engine):
    return bool(engine("postgres").shop.rows("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))


def begin_sleep(server, engine, headers, meta):
    params = {"name": "execute_query", "arguments": {"query": "SELECT pg_sleep(100)"}, "_meta": meta}
    connection = server.connection()
    connection.request(
        "POST", "/mcp", json.dumps({"jsonrpc": "2.0", "id": 9, "method": "tools/call", "params": params}), headers
    )
    wait_until(lambda: is_asleep(engine), "the query to start")
    return connection


@pytest.mark.parametrize("caller", ["waits", "disconnects", "leaves its stream"])
def test_under_older_revisions_only_a_message_cancels(open_server, engine, caller):
    session = open_server.open_session()
    meta = {"progressToken": 1} if caller == "leaves its stream" else {}
    connection = begin_sleep(open_server, engine, {"mcp-session-id": session["mcp_session_id"]}, meta)
    if caller == "leaves its stream":
        with connection.getresponse() as stream:
            assert stream.headers["content-type"] == "text/event-stream"
    if caller != "waits":
        connection.close()
        time.sleep(0.5)
        assert is_asleep(engine)
    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 9}}
    open_server.fetch("POST", "/mcp", cancel, **session)
    if caller == "waits":
        assert "cancelled" in connection.getresponse().read().decode()
        connection.close()
    wait_until(lambda: not is_asleep(engine), "the query to stop", 20)


def test_under_the_stateless_revision_a_disconnect_cancels(open_server, engine):
    headers = {"mcp-protocol-version": "2026-07-28", "mcp-method": "tools/call", "mcp-name": "execute_query"}
    meta = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}
    begin_sleep(open_server, engine, headers, meta).close()
    wait_until(lambda: not is_asleep(engine), "the query to stop", 20)


def test_sse(open_server):
    connection = open_server.connection()
    connection.request("GET", "/sse")
    stream = connection.getresponse()
    data = (line.decode()[5:].strip() for line in stream if line.startswith(b"data:"))
    endpoint = next(data)
    assert (
        open_server.fetch("POST", endpoint, {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": COUNT}).status
        == 202
    )
    assert rows(json.loads(next(data))) == [{"n": 400}]
    stream.close()
    connection.close()
    wait_until(lambda: open_server.fetch("POST", endpoint, {"method": "ping"}).status == 404, "the session to end")
    assert open_server.fetch("POST", "/sse/message", {}).json["error"]["code"] == "MISSING_SESSION_ID"


def test_websocket(team):
    server, _ = team
    url = f"ws://127.0.0.1:{server.port}/mcp"
    with pytest.raises(InvalidStatus, match="401"):
        connect(url)
    with connect(f"{url}?token=reader-key", max_size=None) as websocket:
        websocket.send("{oops")
        assert json.loads(websocket.recv())["error"]["code"] == -32700
        websocket.send(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": COUNT}).encode())
        assert rows(json.loads(websocket.recv())) == [{"n": 400}]
        with pytest.raises(ConnectionClosed):
            websocket.send("x" * (9 << 20))
            websocket.recv()
    assert "reader-key" not in server.stderr()


def test_keys_limit_sources_and_permissions(team):
    server, audit = team
    assert [server.rpc("ping", **key).status for key in ({}, {"x_api_key": "wrong"}, ADMIN)] == [401, 401, 200]
    assert "invalid_token" in server.rpc("ping", x_api_key="wrong").headers["www-authenticate"]
    assert [server.fetch("GET", path, x_api_key="wrong").status for path in ("/sse", "/api/tables")] == [401, 403]
    assert [server.fetch("GET", path).status for path in ("/api/health", "/api/info", "/metrics")] == [200, 200, 401]
    assert (
        server.tool("execute_query", ADMIN, source="hr", query="DELETE FROM orders WHERE id = 1")["affectedRows"] == 1
    )
    with pytest.raises(ToolError, match="no source"):
        server.tool("execute_query", READER, source="hr", query="SELECT 1")
    with pytest.raises(ToolError, match="limits it to: read"):
        server.tool("execute_query", READER, query="DELETE FROM orders WHERE id = 1")
    assert [json.loads(line)["who"] for line in audit.read_text().splitlines()][-3:] == ["admin", "reader", "reader"]
    stolen = {**READER, "mcp_session_id": server.open_session(**ADMIN)["mcp_session_id"]}
    assert (server.rpc("ping", **stolen).status, server.fetch("DELETE", "/mcp", **stolen).status) == (404, 404)
    metrics = server.fetch("GET", "/metrics", **READER).text
    assert 'anydb_tool_calls_total{tool="execute_query",outcome="ok"}' in metrics and '"hr"' not in metrics


def test_host_origin_and_cors(team, open_server):
    server, _ = team
    assert server.rpc("ping", host="other.example", **ADMIN).status == 403
    assert server.rpc("ping", origin="https://other.example", **ADMIN).status == 403
    assert (
        server.rpc("ping", origin="https://app.example", **ADMIN).headers["access-control-allow-origin"]
        == "https://app.example"
    )
    assert (
        server.fetch("OPTIONS", "/mcp", origin="https://app.example", access_control_request_method="POST").status
        == 200
    )
    assert open_server.rpc("ping", origin="https://app.example").status == 403
    assert "access-control-allow-origin" not in open_server.rpc("ping", origin=open_server.url).headers


def test_large_and_slow_senders_do_not_hold_up_others(open_server):
    def send(text):
        sender = socket.create_connection(("127.0.0.1", open_server.port), timeout=60)
        sender.sendall(text.encode())
        return sender

    head = "POST /mcp HTTP/1.1\r\nHost: localhost\r\n"
    with send(head) as slow, send(f"{head}Content-Length: 99999999\r\n\r\n") as large, send("\0\0\0\r\n\r\n") as junk:
        assert b" 413 " in large.recv(100) and b" 400 " in junk.recv(100)
        assert rows(open_server.rpc("tools/call", COUNT).json) == [{"n": 400}]
        assert b" 200 " not in slow.recv(100)


def test_limits_on_rate_and_sessions():
    with WebServer(
        "--max-sessions=1", env={"MODE": "http", "HTTP_PORT": "0", "RATE_LIMIT_MAX": "3", "RATE_LIMIT_WINDOW": "1h"}
    ) as server:
        server.open_session()
        assert "--max-sessions" in server.rpc("initialize").text
        assert server.rpc("ping").status == 200
        refused = server.rpc("ping")
        assert (refused.status, refused.json["error"]["code"]) == (429, "RATE_LIMIT_EXCEEDED") and refused.headers[
            "retry-after"
        ]
        assert server.fetch("GET", "/health").status == 200


def test_a_batch_on_a_websocket_counts_as_its_members():
    with WebServer("--rate-limit-max=4") as server, connect(f"ws://127.0.0.1:{server.port}/mcp") as websocket:
        websocket.send(json.dumps([{"jsonrpc": "2.0", "id": number, "method": "ping"} for number in range(5)]))
        assert "--rate-limit-max" in websocket.recv()


def test_behind_a_load_balancer(open_server):
    for path, status in [("/health", b" 200 "), ("/metrics", b" 403 ")]:
        with socket.create_connection(("127.0.0.1", open_server.port), timeout=60) as check:
            check.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
            assert status in check.recv(100)
    assert (
        open_server.fetch("GET", "/openapi.json", x_forwarded_proto="https").json["servers"][0]["url"][:6] == "https:"
    )


def test_other_addresses_need_keys():
    done = run_anydb("--http=0.0.0.0:0")
    assert done.returncode == 1 and "API_KEYS" in done.stderr


def test_tls_and_graceful_shutdown(engine, tmp_path):
    (certificate, key), shop = certificate_for_localhost(tmp_path), engine("postgres").shop
    trust = ssl.create_default_context(cafile=certificate)
    with WebServer(*shop.via("odbc").flags(tls_cert=certificate, tls_key=key), "--stateless", tls=trust) as server:
        assert "mcp-session-id" not in server.rpc("initialize").headers
        connection = server.connection()
        connection.request("POST", "/api/execute", json.dumps({"query": "SELECT 7 AS n FROM pg_sleep(1.5)"}))
        wait_until(lambda: shop.rows("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"), "the query")
        server.process.terminate()
        assert json.load(connection.getresponse())["data"]["rows"] == [{"n": 7}]
        assert server.process.wait(timeout=20) == 0


def test_a_hangup_ends_it_unless_it_runs_under_nohup():
    usual = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        with WebServer() as server:
            server.process.send_signal(signal.SIGHUP)
            with pytest.raises(subprocess.TimeoutExpired):
                server.process.wait(timeout=1)
            assert server.rpc("ping").status == 200
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        with WebServer() as server:
            server.process.send_signal(signal.SIGHUP)
            assert server.process.wait(timeout=20) == 0
    finally:
        signal.signal(signal.SIGHUP, usual)


@pytest.mark.parametrize(
    ("text", "advice"),
    [('[keys.key-1]\nkey = "one"\n', "Rename"), ('[keys.a]\nkey = "one"\n[keys.b]\nkey = "one"\n', "its own")],
)
def test_two_keys_share_neither_name_nor_text(tmp_path, text, advice):
    (tmp_path / "anydb.toml").write_text(text)
    done = run_anydb(f"--config={tmp_path / 'anydb.toml'}", env={"API_KEYS": "two"})
    assert done.returncode == 1 and advice in done.stderr, done.stderr


def test_a_client_that_never_reads_is_dropped():
    with WebServer("--demo", "--via=odbc", "--max-bytes=20000000", "--max-cell-chars=20000000") as server:
        body = json.dumps({"query": "SELECT hex(zeroblob(6000000)) AS big"}).encode()
        with socket.socket() as stalled:
            stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            stalled.connect(("127.0.0.1", server.port))
            head = f"POST /api/execute HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
            stalled.sendall(head.encode() + body)
            wait_until(lambda: stalled.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR), "the reset")
        assert server.fetch("GET", "/health").status == 200
