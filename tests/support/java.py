"""Runs Java programs for the tests."""

import atexit
import base64
import functools
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from .machine import find_program, run

QUICK_START = ["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
STATEMENT = re.compile(r"""(?:'[^']*'|"[^"]*"|\$\$.*?\$\$|[^;'"])+""", re.DOTALL)


def java(class_path: Sequence[Path], *arguments: str) -> list[str]:
    options = [*QUICK_START, "-Dfile.encoding=UTF-8", "-Duser.timezone=UTC"]
    return [find_program("java"), *options, "-cp", os.pathsep.join(map(str, class_path)), *arguments]


@functools.cache
def compiled(source: Path) -> Path:
    """The folder of a source file's classes."""
    folder = tempfile.mkdtemp(prefix="anydb-classes-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    options = [*(f"-J{option}" for option in QUICK_START), "-Xlint:all", "-Werror", "-encoding", "UTF-8"]
    run([find_program("javac"), *options, "-d", folder, source])
    return Path(folder)


class Owner:
    """A JVM that runs scripts through a JDBC driver, with no help from anydb."""

    def __init__(self, jars: Sequence[Path]):
        command = java([compiled(Path(__file__).with_name("Owner.java")), *jars], "Owner")
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd="/")

    def run(self, url: str, user: str, password: str, script: str) -> list[list[str | None]]:
        statements = [statement.strip() for statement in STATEMENT.findall(script) if statement.strip()]
        return self.execute(url, user, password, statements)

    def execute(self, url: str, user: str, password: str, statements: Sequence[str]) -> list[list[str | None]]:
        assert self._process.stdin and self._process.stdout
        fields = [base64.b64encode(field.encode()) for field in (url, user, password, *statements)]
        self._process.stdin.write(b" ".join(fields) + b"\n")
        self._process.stdin.flush()
        rows: list[list[str | None]] = []
        for line in self._process.stdout:
            word, *cells = line.rstrip(b"\r\n").split(b" ")
            if word == b"ok":
                return rows
            if word == b"failed":
                raise RuntimeError(base64.b64decode(cells[0]).decode())
            if word == b"row":
                rows.append([None if cell == b"-" else base64.b64decode(cell).decode() for cell in cells])
        raise RuntimeError(f"the owner's JVM ended with status {self._process.wait()}")

    def close(self) -> None:
        self._process.communicate(timeout=30)
