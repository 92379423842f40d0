"""What every test engine offers."""

import itertools
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .. import shop
from ..machine import free_port, wait_until

Rows = list[list[str | None]]


class Engine(ABC):
    """A database engine in a temporary folder, with an owner's way in that does not use anydb."""

    name: str  # also its `--type`
    bridges: tuple[str, ...] = ("jdbc", "odbc")
    by_default = True  # if not, only tests whose `targets` mark names it, or "every", run on it
    in_every = True  # whether it holds the shop, and takes SQL that writes
    only_in_full = False  # whether it is left to scripts/test --full, to keep the usual run short
    shop_dialect = "postgres"
    user = "shop_owner"
    password = "owner-secret"

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix=f"anydb-{self.name}-"))
        self._numbers = itertools.count(1)

    def open(self) -> None:  # noqa: B027 (an engine with no server has nothing to start)
        pass

    def close(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    @abstractmethod
    def create(self, database: str) -> None: ...

    @abstractmethod
    def run(self, database: str, script: str) -> None: ...

    def run_each(self, database: str, statements: Sequence[str]) -> None:
        """For statements that have semicolons inside, as routines do."""
        self.run(database, "".join(f"{statement};\n" for statement in statements))

    @abstractmethod
    def rows(self, database: str, query: str) -> Rows: ...

    @abstractmethod
    def options(self, database: str, via: str) -> dict[str, object]:
        """anydb's flags for a database, without their dashes."""

    def shop_script(self) -> str:
        return "".join(f"{statement};\n" for statement in shop.statements(self.shop_dialect))

    def fresh(self, with_shop: bool = False, name: str | None = None) -> "Database":
        database = Database(self, name or f"scratch{next(self._numbers)}")
        self.create(database.name)
        if with_shop:
            database.run(self.shop_script())
        return database

    @cached_property
    def shop(self) -> "Database":
        """Shared by all tests, so none may change it."""
        return self.fresh(with_shop=True, name="shop")


class Server(Engine):
    """An engine that listens on a free loopback port."""

    host = "127.0.0.1"
    stop_signal = signal.SIGTERM
    refuses_root = False
    start_seconds = 60

    def __init__(self) -> None:
        super().__init__()
        self.port = free_port()
        self.process: subprocess.Popen[bytes] | None = None
        self.system_user = "nobody" if self.refuses_root and os.geteuid() == 0 else None
        if self.system_user:
            os.chown(self.folder, pwd.getpwnam(self.system_user).pw_uid, -1)

    def install(self) -> None:
        """Prepares the data folder, once."""

    @abstractmethod
    def command(self) -> list[str]: ...

    def is_ready(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((self.host, self.port)) == 0

    def open(self) -> None:
        self.install()
        self.start()

    def start(self) -> None:
        log = self.folder / "server.log"
        with log.open("ab") as output:
            process = self.process = subprocess.Popen(
                self.command(), stdin=subprocess.DEVNULL, stdout=output, stderr=output, user=self.system_user, cwd="/"
            )
        wait_until(lambda: process.poll() is not None or self.is_ready(), f"{self.name} to start", self.start_seconds)
        if process.poll() is not None:
            raise RuntimeError(f"{self.name} did not start: {log.read_text(errors='replace')[-2000:]}")

    def stop(self) -> None:
        if process := self.process:
            self.process = None
            process.send_signal(self.stop_signal)
            try:
                process.wait(timeout=30)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()

    def restart(self) -> None:
        self.stop()
        self.start()

    def close(self) -> None:
        self.stop()
        super().close()

    def options(self, database: str, via: str) -> dict[str, object]:
        login = {"user": self.user, "password": self.password}
        return {"type": self.name, "via": via, "host": self.host, "port": self.port, "database": database, **login}


@dataclass(frozen=True)
class Database:
    engine: Engine
    name: str

    def run(self, script: str) -> None:
        """Runs and commits statements, separated by semicolons, as the owner."""
        self.engine.run(self.name, script)

    def run_each(self, statements: Sequence[str]) -> None:
        self.engine.run_each(self.name, statements)

    def rows(self, query: str) -> Rows:
        """Cells are the engine's own text; NULL is `None`."""
        return self.engine.rows(self.name, query)

    def value(self, query: str) -> str | None:
        [[value]] = self.rows(query)
        return value

    def via(self, bridge: str) -> "Target":
        return Target(self.engine, self.name, bridge)


@dataclass(frozen=True)
class Target(Database):
    """A database, and the bridge by which anydb reaches it."""

    bridge: str

    @property
    def type(self) -> str:
        return self.engine.name

    def options(self, **changes: object) -> dict[str, object]:
        """The keys of a source in anydb.toml. A change to `None` drops a key."""
        options = {**self.engine.options(self.name, self.bridge), **changes}
        return {name: value for name, value in options.items() if value is not None}

    def flags(self, **changes: object) -> list[str]:
        """The same as flags; a list repeats its flag."""
        return [
            f"--{name.replace('_', '-')}={item}"
            for name, value in self.options(**changes).items()
            for item in (value if isinstance(value, list) else [value])
        ]

    def fresh(self, with_shop: bool = False) -> "Target":
        """A new database on the same engine and bridge."""
        return self.engine.fresh(with_shop).via(self.bridge)
