"""Seeded random interleavings of sessions on real servers: only what was reported as committed commits."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import ToolError
from support.web import WebServer

SESSIONS, STEPS = 4, 40
ACTIONS = {"BEGIN": 8, "COMMIT": 6, "ROLLBACK": 4, "write": 16, "duplicate": 2, "reads": 6, "kill": 2, "cancel": 2}
NAP = {"postgres": "SELECT pg_sleep(100)", "mariadb": "SELECT SLEEP(100)"}
OWN_ID = {"postgres": "SELECT pg_backend_pid() AS id", "mariadb": "SELECT CONNECTION_ID() AS id"}
KILL = {"postgres": "SELECT pg_terminate_backend({}, 5000)", "mariadb": "KILL {}"}


class Conversation:
    """One session, and a model of what it has been told."""

    def __init__(self, server, target, number):
        self.server, self.target, self.number = server, target, number
        self.session = server.open_session()
        self.open = None
        self.committed, self.unknown = set(), set()

    def query(self, text):
        return self.server.tool("execute_query", self.session, query=text)

    def write(self, row):
        try:
            answer = self.query(f"INSERT INTO log VALUES ({row}, {self.number})")
        except ToolError as error:
            self.unknown |= {row} if self.open is None and "may or may not" in str(error) else set()
            raise
        assert answer.get("inTransaction", False) == (self.open is not None)
        (self.committed if self.open is None else self.open).add(row)

    def reads(self):
        own = self.committed | (self.open or set())
        with ThreadPoolExecutor(3) as threads:
            listing = threads.submit(self.server.tool, "list_tables", self.session, forceRefresh=True)
            reads = [threads.submit(self.query, f"SELECT id FROM log WHERE owner = {self.number}") for _ in range(2)]
        for read in reads:
            assert {row["id"] for row in read.result()["rows"]} - self.unknown == own
        listing.result()

    def cancel(self):
        call = {"name": "execute_query", "arguments": {"query": NAP[self.target.type]}}
        request = {"jsonrpc": "2.0", "id": "nap", "method": "tools/call", "params": call}
        cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "nap"}}
        with ThreadPoolExecutor(1) as threads:
            nap = threads.submit(self.server.fetch, "POST", "/mcp", request, **self.session)
            while not nap.done():
                try:
                    nap.result(timeout=0.1)
                except TimeoutError:
                    self.server.fetch("POST", "/mcp", json.dumps(cancel).encode(), **self.session)

    def act(self, action, row):
        if action == "write":
            self.write(row)
        elif action == "duplicate":
            self.query("INSERT INTO log VALUES (0, 0)")
        elif action == "kill":
            if self.open is not None:
                self.target.rows(KILL[self.target.type].format(self.query(OWN_ID[self.target.type])["rows"][0]["id"]))
        elif action in ("reads", "cancel"):
            getattr(self, action)()
        else:
            self.end_or_begin(action)

    def end_or_begin(self, statement):
        try:
            self.query(statement)
        except ToolError as error:
            self.unknown |= (self.open or set()) if "may or may not" in str(error) else set()
            raise
        self.committed |= (self.open or set()) if statement == "COMMIT" else set()
        self.open = set() if statement == "BEGIN" else None

    def run(self):
        actions = random.Random(self.number).choices(list(ACTIONS), list(ACTIONS.values()), k=STEPS)
        for position, action in enumerate(actions):
            try:
                self.act(action, self.number * 1000 + position)
            except ToolError:
                continue
        self.server.fetch("DELETE", "/mcp", **self.session)


@pytest.mark.targets("postgres", "mariadb")
def test_only_reported_writes_commit(target):
    target = target.fresh()
    target.run("CREATE TABLE log (id INT PRIMARY KEY, owner INT); INSERT INTO log VALUES (0, 0);")
    with WebServer(*target.flags(permission_mode="readwrite", pool_size=3)) as server:
        conversations = [Conversation(server, target, number) for number in range(1, SESSIONS + 1)]
        with ThreadPoolExecutor(SESSIONS) as threads:
            list(threads.map(Conversation.run, conversations))
    stored = {int(row) for [row] in target.rows("SELECT id FROM log WHERE id > 0")}
    committed = set().union(*(each.committed for each in conversations))
    unknown = set().union(*(each.unknown for each in conversations))
    assert len(committed) >= 10 and stored - unknown == committed
