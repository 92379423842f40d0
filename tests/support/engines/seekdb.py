"""OceanBase, as its single-node engine."""

import subprocess
import sys

from ..machine import find_program, listed_jar, python_package, wait_until
from .mariadb import MariaDb


class SeekDb(MariaDb):
    """OceanBase's engine as a library. It listens on a socket file, which socat brings to a loopback port."""

    name = "oceanbase"
    bridges = ("jdbc", "odbc")
    by_default = False
    only_in_full = True
    user, password = "root", ""

    def install(self) -> None:
        python_package("pylibseekdb")
        hold = f"import pylibseekdb, signal; own = pylibseekdb.open(db_dir='{self.folder}'); signal.pause()"
        self._library = subprocess.Popen(["env", "TELEMETRY_ENABLED=false", sys.executable, "-c", hold])
        wait_until((self.folder / "run/sql.sock").exists, "seekdb to start")

    def command(self) -> list[str]:
        listener = f"TCP-LISTEN:{self.port},bind={self.host},fork,reuseaddr"
        return [find_program("socat"), listener, f"UNIX-CONNECT:{self.folder}/run/sql.sock"]

    def create(self, database: str) -> None:
        self.run("mysql", "SET GLOBAL time_zone = '+00:00'")
        super().create(database)

    def close(self) -> None:
        if "_library" in vars(self):
            self._library.terminate()
            self._library.wait()
        super().close()

    def options(self, database: str, via: str) -> dict[str, object]:
        jar = [listed_jar("oceanbase-client")] if via == "jdbc" else None
        return {**super().options(database, via), "password": None, "jar": jar}
