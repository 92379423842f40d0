import getpass
import re
from collections.abc import Sequence

from ..machine import find_program, run
from .base import Rows, Server

ESCAPES = {"n": "\n", "t": "\t", "0": "\0"}


class MariaDb(Server):
    name = "mariadb"
    shop_dialect = "mysql"

    def _settings(self) -> list[str]:
        storage = ["--innodb-log-file-size=16M", "--innodb-flush-log-at-trx-commit=0", "--skip-name-resolve"]
        return ["--no-defaults", f"--datadir={self.folder / 'data'}", f"--user={getpass.getuser()}", *storage]

    def install(self) -> None:
        run([find_program("mariadb-install-db"), *self._settings(), "--skip-test-db"])
        self._write_accounts()

    def _write_accounts(self) -> None:
        (self.folder / "init.sql").write_text(
            f"CREATE USER IF NOT EXISTS {self.user}@'%' IDENTIFIED BY '{self.password}';\n"
            f"GRANT ALL ON *.* TO {self.user}@'%' WITH GRANT OPTION;\n"
        )

    def _serving(self) -> list[str]:
        network = [f"--bind-address={self.host}", f"--port={self.port}", f"--socket={self.folder / 'socket'}"]
        rest = [f"--init-file={self.folder / 'init.sql'}", "--character-set-server=utf8mb4"]
        return [*network, *rest, "--default-time-zone=+00:00"]

    def command(self) -> list[str]:
        return [find_program("mariadbd"), *self._settings(), *self._serving()]

    def is_ready(self) -> bool:
        try:
            return bool(self.rows("mysql", "SELECT 1"))
        except RuntimeError:
            return False

    def _client(self, database: str, script: str) -> str:
        login = ["-h", self.host, "-P", str(self.port), "-u", self.user, f"--password={self.password}", database]
        options = ["--no-defaults", "--protocol=tcp", "--default-character-set=utf8mb4", "--comments", "-BN"]
        return run([find_program("mariadb"), *options, *login], script)

    def create(self, database: str) -> None:
        self.run("mysql", f"CREATE DATABASE `{database}`")

    def run(self, database: str, script: str) -> None:
        self._client(database, script)

    def run_each(self, database: str, statements: Sequence[str]) -> None:
        self.run(database, "DELIMITER //\n" + "".join(f"{statement}//\n" for statement in statements))

    def rows(self, database: str, query: str) -> Rows:
        def cell(text: str) -> str | None:
            return None if text == "NULL" else re.sub(r"\\(.)", lambda match: ESCAPES.get(match[1], match[1]), text)

        return [[cell(text) for text in line.split("\t")] for line in self._client(database, query).split("\n")[:-1]]
