"""Installs the other MCP servers and the official tools, from npm, for the scripts that compare with them."""

import os
import shutil
import subprocess
from functools import cache

from .machine import CACHE

FOLDER = CACHE / "peers"
PACKAGES = [
    "@toolbox-sdk/server-linux-x64",
    "@bytebase/dbhub",
    "@dbx-app/mcp-linux-x64-gnu",
    "universal-db-mcp",
    "@modelcontextprotocol/conformance",
    "@modelcontextprotocol/sdk",
]


@cache
def environment() -> dict[str, str]:
    """Has Node 22 and the packages' commands on its PATH. An older Node would pick an old DBHub."""
    node = FOLDER / "node"
    if not node.exists():
        installer = shutil.which("micromamba") or shutil.which("conda") or "micromamba"
        channel = ["--override-channels", "--channel", "conda-forge"]
        subprocess.run([installer, "create", "--quiet", "--yes", "--prefix", node, *channel, "nodejs=22"], check=True)
    path = os.pathsep.join([str(node / "bin"), str(FOLDER / "node_modules" / ".bin"), os.environ["PATH"]])
    variables = {**os.environ, "PATH": path}
    if not (FOLDER / "package-lock.json").exists():
        latest = [f"{name}@latest" for name in PACKAGES]
        subprocess.run(["npm", "install", "--silent", "--prefix", FOLDER, *latest], env=variables, check=True)
    return variables
