"""anydb.toml, .env, several sources, connect_database and client-config."""

import json
import shutil
import tomllib

import pytest

from support import Client, ToolError, free_port, run_anydb, system_jar, wait_until


def section(name, options):
    return f"[{name}]\n" + "".join(f"{key} = {json.dumps(value, default=str)}\n" for key, value in options.items())


@pytest.fixture
def two(engine):
    postgres, sqlite = engine("postgres").shop.via("odbc"), engine("sqlite").fresh(with_shop=True).via("odbc")
    return (
        section("sources.prod", postgres.options(password="${PROD_PASSWORD}", max_rows=3, mask=["customers.phone"]))
        + '[sources.prod.notes.orders]\ndescription = "销售订单"\nsynonyms = ["deals"]\n'
        + section("sources.dev", sqlite.options(permission_mode="full"))
        + section("sources.dead", postgres.options(port=free_port()))
    ), f"PROD_PASSWORD={postgres.engine.password}\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_several_sources(two, start, tmp_path, encoding):
    for name, text in zip(["anydb.toml", ".env"], two, strict=True):
        (tmp_path / name).write_text(text, encoding=encoding, newline="\n" if encoding == "utf-8" else "\r\n")
    client = start("--config=anydb.toml", home=tmp_path)
    with pytest.raises(ToolError, match="prod, dev, dead"):
        client.query("SELECT 1")
    with pytest.raises(ToolError, match="refused"):
        client.query("SELECT 1", source="dead")
    assert client.rows("SELECT phone FROM customers", source="prod") == [["******"]] * 3
    assert client.value("SELECT phone FROM customers WHERE id = 1", source="dev") == "13800000001"
    assert client.query("DELETE FROM orders WHERE id = 1", source="DEV")["affectedRows"] == 1
    with pytest.raises(ToolError, match="delete"):
        client.query("DELETE FROM orders WHERE id = 1", source="prod")
    found = client.call("search_schema", query="deals", source="prod")["tables"][0]
    assert (found["name"], found["comment"]) == ("orders", "销售订单")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[sources.a]\ntype = "sqlite"\nmax_rws = 3\n', ["line 3", "max_rws"]),
        ('[sources.a]\ntype = "postgres"\npassword = "${UNSET_ONE}"\n', ["UNSET_ONE", "not set"]),
        ('[sources.a]\npassword = "hush-hush\n', ["line 2"]),
        ('[sources.a]\nhost = "h"\n', ["needs a type"]),
        ("[sources.a]\ntype = “sqlite”\n", ["line 2", "U+201C"]),
        ('[sources.a]\ntype = "sqlite"\n[sources.A]\ntype = "sqlite"\n', ["two sources", "Rename"]),
        ('[sources.a]\ntype = "sqlite"\ntables = "${UNSET_ONE:-}"\n', ["line 3", "no table"]),
    ],
)
def test_a_wrong_file_is_explained(tmp_path, text, words):
    (tmp_path / "anydb.toml").write_text(text)
    done = run_anydb(f"--config={tmp_path / 'anydb.toml'}")
    assert done.returncode == 1 and all(word in done.stderr for word in words), done.stderr
    assert "hush-hush" not in done.stderr


def test_variables_meant_for_something_else_are_left_alone(engine, start, tmp_path):
    shop = engine("postgres").shop.via("odbc")
    (tmp_path / "anydb.toml").write_text(
        section("sources.prod", shop.options()) + section("sources.dev", shop.options(database="${DB_NAME}"))
    )
    picked = start("--config=anydb.toml", "--source=prod", env={"DB_NAME": "postgres"}, home=tmp_path)
    assert picked.value("SELECT current_database()") == "shop"
    others = {"DB_URL": "jdbc:h2:mem:", "MCP_SCHEMA": "absent", "ANYDB_PORT": "tcp://127.0.0.1:3000"}
    assert start(*shop.flags(), env=others).value("SELECT COUNT(*) FROM orders") == 400


def test_the_demo_needs_nothing_of_the_users_file(tmp_path):
    (tmp_path / "anydb").mkdir()
    (tmp_path / "anydb/anydb.toml").write_text('[sources.a]\npassword = "${UNSET_ONE}"\n')
    done = run_anydb("doctor", "--demo", "--via=odbc", "--tools=voice", env={"XDG_CONFIG_HOME": str(tmp_path)})
    assert done.returncode == 0, done.stderr


def test_profile_folders_are_read_from_the_same_variables_by_every_command(tmp_path):
    (tmp_path / "acme.toml").write_text('name = "acme"\nextends = "postgres"\n')
    assert "acme" in run_anydb("profiles", env={"ANYDB_PROFILE_DIR": f"{tmp_path}:{tmp_path}"}).stdout


def test_a_chinese_path_with_no_locale(engine, start, tmp_path):
    folder = tmp_path / "驱动"
    folder.mkdir()
    jar = shutil.copy(system_jar("postgresql.jar"), folder)
    bare = dict.fromkeys(["LANG", "LC_ALL", "LC_CTYPE"])
    assert start(*engine("postgres").shop.via("jdbc").flags(jar=jar), env=bare).value("SELECT 7") == 7


def login(engine):
    postgres = engine("postgres")
    return {
        "type": "postgres",
        "host": postgres.host,
        "port": postgres.port,
        "user": postgres.user,
        "password": postgres.password,
        "database": postgres.shop.name,
    }


def test_connect_database_stays_within_the_operators_permissions(engine, start):
    client = start("--via=odbc")
    assert client.call("get_connection_status")["connected"] is False
    with pytest.raises(ToolError, match="connect_database"):
        client.query("SELECT 1")
    assert (
        client.call("connect_database", **login(engine), permissionMode="full")["connection"]["permissionMode"]
        == "safe"
    )
    assert client.value("SELECT COUNT(*) FROM orders") == 400
    with pytest.raises(ToolError, match="delete"):
        client.query("DELETE FROM orders WHERE id = 1")
    for key, value in [("database", "shop?socketFactory=x"), ("host", "127.0.0.1;Driver=x"), ("host", "127.0.0.1:1/x")]:
        with pytest.raises(ToolError, match=f"`{key}`"):
            client.call("connect_database", **{**login(engine), key: value})
    assert [client.call("disconnect_database")["success"] for _ in range(2)] == [True, True]


def test_hosts_and_folders_can_be_restricted(engine, start, tmp_path):
    file = engine("sqlite").shop.via("odbc").options()["file"]
    (tmp_path / "link.db").symlink_to(file)
    inside, audit = shutil.copy(file, tmp_path / "inside.db"), tmp_path / "audit.jsonl"
    # A file that a server's profile cannot use must not lead to the usual port either.
    usual_port = f'name = "postgres"\nextends = "postgres"\ndefault_port = {engine("postgres").port}\n'
    (tmp_path / "postgres.toml").write_text(usual_port)
    allowed = [f"--allow-dir={tmp_path}", f"--allow-host=127.0.0.1:{free_port()}"]
    client = start("--via=odbc", *allowed, f"--audit-log={audit}", f"--profile-dir={tmp_path}")
    for extra in [{}, {"filePath": str(inside)}]:
        with pytest.raises(ToolError, match="--allow-host"):
            client.call("connect_database", **login(engine), **extra)
    assert [json.loads(line)["verdict"] for line in audit.read_text().splitlines()] == ["refused"] * 2
    for path in [file, tmp_path, tmp_path / "link.db", tmp_path / "absent/../../other.db", ":memory:"]:
        with pytest.raises(ToolError, match="--allow-dir"):
            client.call("connect_database", type="sqlite", filePath=str(path))
    with pytest.raises(ToolError, match="`password`"):
        client.call("connect_database", type="access", filePath=str(inside), password="a;DBQ=other.mdb")
    client.call("connect_database", type="sqlite", filePath=str(inside))
    assert client.value("SELECT COUNT(*) FROM orders") == 400
    assert "connect_database" not in json.dumps(start("--demo").request("tools/list"))


def test_a_database_in_memory(start, tmp_path):
    client = start("--via=odbc")
    client.call("connect_database", type="sqlite", filePath=":memory:")
    assert client.value("SELECT 7") == 7
    (tmp_path / "anydb.toml").write_text('[sources.a]\ntype = "sqlite"\nvia = "odbc"\nfile = ":memory:"\n')
    assert start(f"--config={tmp_path / 'anydb.toml'}").value("SELECT 7") == 7
    assert '":memory:"' in run_anydb("client-config", "cursor", "--type=sqlite", "--file=:memory:").stdout


def test_client_config_carries_the_environment_and_names_what_it_cannot(two, tmp_path):
    (tmp_path / "anydb.toml").write_text(two[0], encoding="utf-8")
    env = {"DB_CONFIG": str(tmp_path / "anydb.toml"), "PROD_PASSWORD": "hush", "DB_HOST": "h", "DB_ALLOW_HOST": "db"}
    done = run_anydb("client-config", "cursor", env=env)
    assert json.loads(done.stdout)["mcpServers"]["anydb"]["args"] == [
        "--config",
        env["DB_CONFIG"],
        "--allow-host",
        "db",
    ]
    assert "PROD_PASSWORD" in done.stderr and "hush" not in done.stdout + done.stderr


@pytest.mark.parametrize("name", ["claude", "claude-code", "cursor", "vscode", "codex", "cherry-studio"])
def test_client_config_gives_an_entry_that_works(engine, name):
    done = run_anydb("client-config", name, *engine("postgres").shop.via("odbc").flags(), "--audit-log=audit.jsonl")
    [servers] = (tomllib.loads if name == "codex" else json.loads)(done.stdout).values()
    entry = servers["anydb"]
    assert entry["command"].startswith("/") and entry["args"][-1].startswith("/") and done.stderr
    assert engine("postgres").password not in " ".join(entry["args"])
    with Client(*entry["args"][:-2], env=entry["env"]) as client:
        assert client.value("SELECT COUNT(*) FROM orders") == 400


def test_client_config_keeps_what_a_variable_would_lose(engine, tmp_path):
    shop = engine("postgres").shop.via("odbc")
    sources = "".join(section(f"sources.{name}", shop.options(password=None)) for name in "ab")
    (tmp_path / "anydb.toml").write_text(sources)

    def entry(*flags, **env):
        return json.loads(run_anydb("client-config", "cursor", *flags, env=env).stdout)["mcpServers"]["anydb"]

    picked = entry(f"--config={tmp_path / 'anydb.toml'}", "--source=a", f"--password={shop.engine.password}")
    with Client(*picked["args"], env=picked.get("env")) as client:
        assert client.value("SELECT COUNT(*) FROM orders") == 400
    odd = entry("--type=dm", "--param=sslKeystorePass=a b", "--odbc-driver=bin/libdodbc.so", LD_LIBRARY_PATH="/opt/dm")
    assert "sslKeystorePass=a b" in odd["args"] and odd["args"][-1].startswith("/")
    assert odd["env"]["LD_LIBRARY_PATH"] == "/opt/dm"


def test_the_demo_does_not_stand_in_for_a_named_database():
    done = run_anydb("query", "SELECT 1", "--demo", "--type=postgres")
    assert done.returncode == 1 and "--type" in done.stderr


@pytest.mark.parametrize(("form", "lines"), [("csv", 3), ("markdown", 4)])
def test_a_query_prints_only_its_rows_on_stdout(form, lines):
    done = run_anydb("query", "SELECT id FROM orders", "--demo", "--via=odbc", f"--format={form}", "--max-rows=2")
    assert len(done.stdout.splitlines()) == lines and "Truncated" in done.stderr


MASKED = "SELECT phone, email FROM customers WHERE id = 1"


@pytest.mark.parametrize(
    ("text", "env"),
    [
        ("DB_MASK=customers.phone\nDB_MASK=customers.email\n", {}),
        ("DB_MASKS=customers.phone\nanydb_mask=*.email\n", {}),
        ("export DB_MASK=customers.phone\n", {"DB_MASK": "customers.email"}),
        ("DB_MASK=phone,email\n", {"DB_MASK": ""}),
        ("DB_MASK=customers.phone，customers.email\n", {}),
        ("DB_MASK=customers.phone;customers.email;\n", {}),
        ("DB_MASK=phone、email\n", {}),
        ("DB_MASK=customers.phone|customers.email\n", {}),
        ("DB_MASK=[customers].[phone],customers.[email]\n", {}),
        ("DB_MASK=“customers.phone”,‘＊．email\u200b’\n", {}),
        ("DB_MASK='customers.phone customers.email'\n", {}),
        ('DB_MASK="customers.phone\ncustomers.email"\n', {}),
    ],
)
def test_masks_as_people_write_them(engine, start, tmp_path, text, env):
    (tmp_path / ".env").write_text(text, encoding="utf-8")
    client = start(*engine("sqlite").shop.via("odbc").flags(), env=env, home=tmp_path)
    assert client.rows(MASKED) == [["******", "******"]]


@pytest.mark.parametrize(
    "line",
    [
        "set DB_MASK=phone",
        'SET "DB_MASK=phone"',
        '$env:DB_MASK="phone"',
        "setx DB_MASK phone",
        "- DB_MASK=phone",
        "DB_MASK: phone",
        "DB_MASK＝phone",
        "\u200bDB_MASK=phone",
        "DB_MASK=email\nDB_MASK=phone, name",
        "DB_MASK=email\nOTHER='open\nDB_MASK=phone",
        "DB_MASK_COLUMNS=phone",
        "DB_MASK=email,\n  phone",
        "DB_MASK=email,\\\n  phone",
        "DB_MASK=\nphone",
        "DB_MASK=email,${NOT_SET_ANYWHERE}",
        "ＤＢ_MASK=phone",
    ],
)
def test_a_mask_that_cannot_be_read_is_refused_by_name(start, tmp_path, line):
    (tmp_path / ".env").write_text(f"# set DB_MASK=x\n{line}\n", encoding="utf-8")
    client = start("--demo", home=tmp_path, handshake=False)
    assert client.close() == 1 and "DB_MASK" in client.stderr()


@pytest.mark.parametrize("several", [False, True])
def test_a_mask_that_matches_nothing_is_logged(engine, start, tmp_path, several):
    options = engine("sqlite").shop.via("odbc").options(mask=["customers.phone", "customers.emial"])
    (tmp_path / "anydb.toml").write_text("".join(section(f"sources.{name}", options) for name in "ab"[: 1 + several]))
    client = start("--config=anydb.toml", home=tmp_path)
    client.query("SELECT 1", source="a")
    wait_until(lambda: '"customers.emial" matches no' in client.stderr(), "the warning", 20)
    assert "phone" not in client.stderr()
