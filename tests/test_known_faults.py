"""Inputs that once gave a wrong answer. cases/faults.toml describes the format."""

import tomllib

import pytest

from support import ROOT

CASES = tomllib.loads((ROOT / "tests" / "cases" / "faults.toml").read_text(encoding="utf-8"))["case"]
RUNS = [pytest.param(case, bridge, id=f"{case['name']}-{bridge}") for case in CASES for bridge in case["via"]]


@pytest.mark.parametrize(("case", "bridge"), RUNS)
def test_the_answer_is_right(case, bridge, engine, start):
    database = engine(case["engine"]).fresh().via(bridge)
    if "setup" in case:
        database.run_each(case["setup"])
    client = start(*database.flags(), *case.get("flags", []))

    def answer(tool, arguments):
        """Its text, whether or not it is an error."""
        return client.request("tools/call", name=tool, arguments=arguments)["content"][0]["text"]

    for statement in case.get("first", []):
        answer("execute_query", {"query": statement})
    if "meanwhile" in case:
        database.run(case["meanwhile"])
    text = answer(case["tool"], case.get("arguments", {}))
    missing = [part for part in case.get("contains", []) if part not in text]
    unwanted = [part for part in case.get("lacks", []) if part in text]
    assert not missing and not unwanted, f"expected: {case['expect']}\ngot: {text}"
