from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from ..java import Owner
from .base import Engine, Rows


class ByJdbc(Engine):
    """An engine that the owner, too, reaches through its JDBC driver."""

    bridges: tuple[str, ...] = ("jdbc",)
    by_default = False

    @abstractmethod
    def jars(self) -> list[Path]: ...

    @abstractmethod
    def url(self, database: str) -> str: ...

    @cached_property
    def owner(self) -> Owner:
        return Owner(self.jars())

    def create(self, database: str) -> None:
        self.run(database, "")

    def run(self, database: str, script: str) -> None:
        self.owner.run(self.url(database), self.user, self.password, script)

    def run_each(self, database: str, statements: Sequence[str]) -> None:
        for statement in statements:
            self.owner.execute(self.url(database), self.user, self.password, [statement])

    def rows(self, database: str, query: str) -> Rows:
        return self.owner.run(self.url(database), self.user, self.password, query)

    def close(self) -> None:
        if "owner" in vars(self):
            self.owner.close()
        super().close()
