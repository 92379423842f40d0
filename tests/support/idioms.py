"""The dialect cases, and how two engines' rows are compared."""

import re
import tomllib
from collections import Counter
from dataclasses import dataclass
from typing import Any

import pytest

from .client import Client, ToolError
from .machine import ROOT

# The engine whose own answer is right for a family's cases.
HOME = {"mysql": "mariadb", "postgres": "postgres", "sqlite": "sqlite"}
Cell = str | float | None


@dataclass(frozen=True)
class Case:
    written: str
    sql: str
    reference: str
    engine: str

    @property
    def name(self) -> str:
        """The case as it is written, without the middle if it is long."""
        text = " ".join(self.written.split())
        return text if len(text) <= 80 else f"{text[:50]}…{text[-29:]}"


def read_cases(name: str) -> dict[str, Any]:
    return tomllib.loads((ROOT / "tests" / "cases" / f"{name}.toml").read_text(encoding="utf-8"))


def statement(text: str) -> str:
    if re.match(r"\(?(SELECT|WITH|VALUES) ", text):
        return text
    return f"SELECT id, {text} AS v FROM orders WHERE id BETWEEN 58 AND 75"


def cases() -> list[Case]:
    examples, idioms = read_cases("dialect")["case"], read_cases("idioms")
    found = [Case(case["sql"], case["sql"], case.get("reference", case["sql"]), "postgres") for case in examples]
    found += [Case(sql, statement(sql), statement(sql), HOME[family]) for family in HOME for sql in idioms[family]]
    pairs = idioms["oracle"] + idioms["tsql"]
    return found + [Case(sql, statement(sql), statement(reference), "postgres") for sql, reference in pairs]


def plain(value: object) -> Cell:
    """Engines differ in the types that they give a value, such as a date or its midnight."""
    if isinstance(value, bool | int | float) or (
        isinstance(value, str) and re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?", value)
    ):
        return round(float(value), 4)
    if isinstance(value, str) and re.match(r"\d{4}-\d\d-\d\d[T ]\d\d:", value):
        return re.sub(r"(\.0+)?( ?(Z|\+00:00))?$", "", value).replace("T", " ").removesuffix(" 00:00:00")
    return None if value is None else str(value)


def comparable(answer: dict[str, Any]) -> list[list[Cell]]:
    return sorted(([plain(cell) for cell in row.values()] for row in answer["rows"]), key=repr)


def outcome(client: Client, sql: str, wanted: list[list[Cell]]) -> tuple[str, str]:
    """`right`, `warned` (other rows, with a warning), `error` or `wrong`, and what to show for it."""
    try:
        answer = client.query(sql)
    except ToolError as error:
        return "error", " ".join(str(error).split())[:500]
    rows = comparable(answer)
    if rows == wanted:
        return "right", ""
    differing = next(
        ((got, right) for got, right in zip(rows, wanted, strict=False) if got != right), (len(rows), len(wanted))
    )
    return "warned" if answer.get("warnings") else "wrong", f"{differing} from {answer.get('rewrittenQuery')}"


CASES = cases()
assert len({case.name for case in CASES}) == len(CASES), "two cases have one name"


def check(client: Client, right_rows: dict[Case, list[list[Cell]]], name: str) -> None:
    """Each case must be right, unless idioms.toml lists it with the very outcome that it has."""
    listed = {case: kind for kind, cases in read_cases("idioms")["known"].get(name, {}).items() for case in cases}
    outcomes = {case.name: outcome(client, case.sql, right_rows[case]) for case in CASES}
    print(name, dict(Counter(kind for kind, _ in outcomes.values())))
    judge(outcomes, listed)


def judge(outcomes: dict[str, tuple[str, str]], listed: dict[str, str]) -> None:
    """Fails unless each case is right or has its listed outcome. A stale entry of the list fails too."""
    faults = [f"no such case: {case}" for case in listed.keys() - outcomes.keys()]
    faults += [
        f"{kind}, not {listed.get(case, 'right')}: {case}\n    {detail}"
        for case, (kind, detail) in outcomes.items()
        if kind != listed.get(case, "right")
    ]
    if faults:
        pytest.fail("\n".join(faults), pytrace=False)
