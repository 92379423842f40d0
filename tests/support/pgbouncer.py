"""Debian's PgBouncer in transaction mode, in front of the PostgreSQL test engine."""

from .engines.postgres import Postgres
from .machine import find_program


class PgBouncer(Postgres):
    """Reached like the engine behind it, so the owner's `run` and `rows` stand for another application."""

    def __init__(self, server: Postgres, server_connections: int):
        super().__init__()
        self.server = server
        self.server_connections = server_connections

    def install(self) -> None:
        (self.folder / "users").write_text(f'"{self.user}" "{self.password}"\n')
        settings = {
            "listen_addr": self.host,
            "listen_port": self.port,
            "unix_socket_dir": "",
            "auth_type": "scram-sha-256",
            "auth_file": self.folder / "users",
            "pool_mode": "transaction",
            "default_pool_size": self.server_connections,
            # Each transaction then gets another server connection than the last.
            "server_round_robin": 1,
            "ignore_startup_parameters": "extra_float_digits",
        }
        lines = ["[databases]", f"* = host={self.host} port={self.server.port}", "[pgbouncer]"]
        lines += [f"{name} = {value}" for name, value in settings.items()]
        (self.folder / "pgbouncer.ini").write_text("\n".join(lines) + "\n")

    def command(self) -> list[str]:
        return [find_program("pgbouncer"), str(self.folder / "pgbouncer.ini")]
