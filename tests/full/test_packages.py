"""Each package is installed from its file, outside the checkout, and does the main job.

ANYDB_PACKAGES names a folder that scripts/dist has filled. Without it, the binary under test is packed.
"""

import json
import os
import platform
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from support import BINARY, ROOT

pytestmark = pytest.mark.targets("postgres")


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    if given := os.environ.get("ANYDB_PACKAGES"):
        return Path(given).resolve()
    folder = tmp_path_factory.mktemp("packages")
    subprocess.run(
        [sys.executable, ROOT / "scripts/package", BINARY, f"linux-{platform.machine()}", folder], check=True
    )
    return folder


def does_the_main_job(client):
    assert client.call("search_schema", query="orders")["tables"][0]["name"] == "orders"
    assert len(client.call("get_table_info", tableName="orders")["columns"]) == 8
    assert client.value("SELECT COUNT(*) FROM orders") == 400


def test_pip_and_uvx(packages, target, start, tmp_path):
    [wheel] = packages.glob("*.whl")
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-index", "--prefix", tmp_path, wheel], check=True
    )
    does_the_main_job(start(*target.flags(), "--isolate", program=[tmp_path / "bin/anydb"]))
    uvx = [Path(sys.executable).with_name("uvx"), "--offline", "--python", sys.executable, "--from", wheel, "anydb"]
    does_the_main_job(start(*target.flags(), program=uvx))


def test_npx(packages, target, start):
    [package] = packages.glob("*.tgz")
    does_the_main_job(start(*target.flags(), program=["npx", "--offline", "--yes", "--package", package, "anydb"]))


def test_the_bundle_as_a_desktop_client_starts_it(packages, target, start, tmp_path):
    [bundle] = packages.glob("*.mcpb")
    with zipfile.ZipFile(bundle) as archive:
        for entry in archive.infolist():
            os.chmod(archive.extract(entry, tmp_path), entry.external_attr >> 16)
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    values = {f"user_config.{name}": field["default"] for name, field in manifest["user_config"].items()}
    values["__dirname"] = str(tmp_path)
    values["user_config.db_url"] = "postgres://{user}@{host}:{port}/{database}".format(**target.options())
    values["user_config.db_password"] = target.engine.password

    def filled(text):
        return re.sub(r"\$\{(.*?)\}", lambda blank: values[blank[1]], text)

    config = manifest["server"]["mcp_config"]
    env = {name: filled(text) for name, text in config["env"].items()}
    does_the_main_job(start(*config["args"], env={**env, "DB_VIA": target.bridge}, program=[filled(config["command"])]))
