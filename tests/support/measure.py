"""What the benchmarks share. No test depends on a time measured here."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any

from .engines import ENGINES, Engine
from .machine import ROOT


def use_dist_build() -> None:
    """Runs this script again on the binary that is shipped, unless ANYDB_BIN names one."""
    if "ANYDB_BIN" not in os.environ:
        subprocess.run(["cargo", "build", "--locked", "--profile=dist"], cwd=ROOT, check=True)
        binary = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "dist" / "anydb"
        os.execve(sys.executable, [sys.executable, *sys.argv], {**os.environ, "ANYDB_BIN": str(binary)})


@contextmanager
def running(name: str) -> Iterator[Engine]:
    engine = ENGINES[name]()
    try:
        engine.open()
        yield engine
    finally:
        engine.close()


def status(pid: int, field: str) -> float:
    """A field of Linux's process status; memory comes in MB."""
    [line] = [line for line in Path(f"/proc/{pid}/status").read_text().splitlines() if line.startswith(f"{field}:")]
    return int(line.split()[1]) / (1024 if line.endswith("kB") else 1)


def children(pid: int) -> list[int]:
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for path in lists for child in path.read_text().split()]


def peak_memory(pid: int) -> float:
    """In MB, with that of its children."""
    return sum(status(each, "VmHWM") for each in [pid, *children(pid)])


def milliseconds(action: Callable[[], object], times: int = 1) -> float:
    """The median."""
    taken = []
    for _ in range(times):
        start = time.perf_counter()
        action()
        taken.append((time.perf_counter() - start) * 1000)
    return median(taken)


class LeanClient:
    """Drives any stdio MCP server with no thread or parsing of its own in the way."""

    def __init__(self, command: Sequence[object], env: Mapping[str, str], folder: Path):
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            list(map(str, command)), stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=env, cwd=folder
        )
        self.count = 0

    def send(self, method: str, params: object, wants_reply: bool = True) -> None:
        assert self.process.stdin
        self.count += 1
        message = {"jsonrpc": "2.0", "method": method, "params": params, **({"id": self.count} if wants_reply else {})}
        self.process.stdin.write(json.dumps(message).encode() + b"\n")
        self.process.stdin.flush()

    def receive(self) -> bytes:
        assert self.process.stdout
        line = self.process.stdout.readline()
        if b'"result"' not in line or b'"isError":true' in line:
            raise RuntimeError(f"{self.process.args!r} answered {line[:500]!r}")
        return line

    def handshake(self) -> None:
        about = {"name": "bench", "version": "1"}
        self.send("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": about})
        self.receive()
        self.send("notifications/initialized", {}, wants_reply=False)

    def call(self, tool: str, arguments: Mapping[str, Any]) -> bytes:
        self.send("tools/call", {"name": tool, "arguments": arguments})
        return self.receive()

    def __enter__(self) -> "LeanClient":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.communicate()


def million_rows(kind: str) -> str:
    """The table `big`, of 8 columns, on PostgreSQL or MariaDB."""
    numbers = "generate_series(1, 1000000) seq" if kind == "postgres" else "seq_1_to_1000000"
    day = "DATE '2020-01-01' + seq % 1500" if kind == "postgres" else "DATE '2020-01-01' + INTERVAL seq % 1500 DAY"
    return f"""
        CREATE TABLE big (id INT PRIMARY KEY, customer INT, city VARCHAR(20), status VARCHAR(12), amount DECIMAL(12,2),
                          ratio DOUBLE PRECISION, day DATE, note VARCHAR(80));
        INSERT INTO big SELECT seq, seq % 5000, CONCAT('城市', seq % 300), 'paid', seq % 99999 / 100.0, seq / 7.0,
                               {day}, md5(CONCAT(seq, '')) FROM {numbers};
    """
