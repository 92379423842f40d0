"""The TLS settings, through each driver, against servers with a good certificate, a wrong one and none."""

import re
import shutil
import subprocess
from contextlib import ExitStack

import pytest

from support import ENGINES, ToolError, listed_jar, run_anydb
from support.machine import mysql_odbc_driver
from test_config import section

# The server's certificate names the first of these addresses, and it listens on both.
NAMED, UNNAMED = "127.0.0.1", "127.0.0.2"
DRIVERS = {
    "postgres-jdbc": dict,
    "postgres-odbc": dict,
    "mariadb-jdbc": dict,
    "mariadb-jdbc-current": lambda: {"jar": listed_jar("mariadb-java-client")},
    "mysql-jdbc": lambda: {"jar": listed_jar("mysql-connector-j")},
    "mariadb-odbc": dict,
    "mysql-odbc": lambda: {"odbc_driver": mysql_odbc_driver()},
}


def issue(folder, name, signed_by=None):
    """Writes NAME.pem and NAME.key: an authority's, or else ones that it has signed."""
    request = ["req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-subj", f"/CN={name}"]
    if signed_by:
        request += ["-CA", f"{signed_by}.pem", "-CAkey", f"{signed_by}.key", "-addext", "basicConstraints=CA:FALSE"]
        request += ["-addext", f"subjectAltName=IP:{NAMED}"]
    files = ["-keyout", f"{name}.key", "-out", f"{name}.pem"]
    subprocess.run(["openssl", *request, *files], cwd=folder, check=True, capture_output=True)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("with a space")
    for name, authority in [("ca", None), ("other-ca", None), ("server", "ca"), ("certified", "ca")]:
        issue(folder, name, authority)
    return folder


@pytest.fixture(scope="module")
def secure(files):
    """A database on each engine with TLS. The account `certified` must present its certificate."""

    class Postgres(ENGINES["postgres"]):
        def install(self):
            super().install()
            data = self.folder / "data"
            for name in ["ca.pem", "server.pem", "server.key"]:
                (data / name).write_bytes((files / name).read_bytes())
                (data / name).chmod(0o600)
                shutil.chown(data / name, data.stat().st_uid)
            rules = ["hostssl all certified all cert", "host all shop_owner all scram-sha-256"]
            (data / "pg_hba.conf").write_text("\n".join(rules))

        def command(self):
            tls = ["--ssl=on", "--ssl_ca_file=ca.pem", "--ssl_cert_file=server.pem", "--ssl_key_file=server.key"]
            return [*super().command(), *tls, f"--listen_addresses={NAMED},{UNNAMED}"]

    class WithTls:
        def command(self):
            tls = [f"--ssl-ca={files}/ca.pem", f"--ssl-cert={files}/server.pem", f"--ssl-key={files}/server.key"]
            return [*super().command(), *tls, f"--bind-address={NAMED},{UNNAMED}"]

    class MariaDb(WithTls, ENGINES["mariadb"]):
        pass

    class MySql(WithTls, ENGINES["mysql"]):
        pass

    certified = f"CREATE USER certified IDENTIFIED BY '{MariaDb.password}' REQUIRE X509; GRANT ALL ON *.* TO certified"
    accounts = {Postgres: "CREATE USER certified SUPERUSER", MariaDb: certified, MySql: certified}
    with ExitStack() as cleanup:
        databases = {}
        for kind, account in accounts.items():
            server = kind()
            cleanup.callback(server.close)
            server.open()
            databases[kind.name] = server.fresh()
            databases[kind.name].run(account)
        yield databases


@pytest.mark.parametrize("driver", DRIVERS)
def test_each_setting_holds_or_the_connection_fails(driver, secure, engine, files, start, tmp_path):
    name, bridge, *_ = driver.split("-")
    with_tls = secure[name].via(bridge)
    # MySQL makes itself a certificate, so MariaDB is its server without one.
    without = engine(name.replace("mysql", "mariadb")).shop.via(bridge)
    ca, other_ca = files / "ca.pem", files / "other-ca.pem"
    identity = {"ssl_cert": files / "certified.pem", "ssl_key": files / "certified.key"}
    encrypted, plain, refused = 1, 0, "refused"
    cases = {
        "good": (with_tls, {"ssl_mode": "verify-full", "ssl_ca": ca}, encrypted),
        "good_by_params": (with_tls, {"param": ["sslMode=VERIFY_IDENTITY", f"sslrootcert={ca}"]}, encrypted),
        "wrong_authority": (with_tls, {"ssl_mode": "verify-full", "ssl_ca": other_ca}, refused),
        "wrong_authority_for_verify_ca": (with_tls, {"ssl_mode": "verify-ca", "ssl_ca": other_ca}, refused),
        "unknown_authority": (with_tls, {"ssl_mode": "verify-full"}, refused),
        "wrong_name": (with_tls, {"ssl_ca": ca, "host": UNNAMED}, refused),
        "any_name": (
            with_tls,
            {"ssl_mode": "verify-ca", "ssl_ca": ca, "host": UNNAMED},
            refused if driver == "mariadb-odbc" else encrypted,
        ),
        "required": (with_tls, {"ssl_mode": "require", "host": UNNAMED}, encrypted),
        "disabled": (with_tls, {"ssl_mode": "disable"}, plain),
        "client_certificate": (with_tls, {"user": "certified", "ssl_ca": ca, **identity}, encrypted),
        "no_client_certificate": (with_tls, {"user": "certified", "ssl_ca": ca}, refused),
        "no_tls_for_require": (without, {"ssl_mode": "require"}, refused),
        "no_tls_for_verify_ca": (without, {"ssl_mode": "verify-ca", "ssl_ca": ca}, refused),
        "no_tls_for_verify_full": (without, {"param": "ssl-mode=verify-full"}, refused),
        "no_tls_for_ssl_require": (without, {"param": "ssl=require"}, refused),
        "wrong_authority_for_require": (with_tls, {"ssl_mode": "require", "ssl_ca": other_ca}, refused),
        "another_drivers_parameter": (without, {"param": "sslConnection=true"}, refused),
        "contradiction": (with_tls, {"ssl_mode": "require", "param": "sslmode=disable"}, refused),
    }
    sources = {case: target.options(**DRIVERS[driver](), **settings) for case, (target, settings, _) in cases.items()}
    (tmp_path / "anydb.toml").write_text("".join(section(f"sources.{case}", sources[case]) for case in cases))
    client = start(f"--config={tmp_path / 'anydb.toml'}")
    errors = {}

    def outcome(case):
        try:
            if name == "postgres":
                return client.value("SELECT ssl::int FROM pg_stat_ssl WHERE pid = pg_backend_pid()", source=case)
            return int(client.rows("SHOW STATUS LIKE 'Ssl_cipher'", source=case)[0][1] != "")
        except ToolError as error:
            errors[case] = str(error)
            assert re.search("(?i)ssl|tls|certificate|hostname|denied", errors[case]), errors[case]
            return refused

    wrong = {case: errors.get(case, got) for case in cases if (got := outcome(case)) != cases[case][2]}
    assert not wrong, "\n".join(map(str, wrong.items()))


@pytest.mark.parametrize(
    ("kind", "artifact"), [("kingbase", "kingbase8"), ("opengauss", "opengauss-jdbc"), ("highgo", "HgdbJdbc")]
)
def test_forks_of_pgjdbc_refuse_a_stand_in_without_tls(kind, artifact, engine):
    flags = engine("postgres").shop.via("jdbc").flags(type=kind, jar=listed_jar(artifact), ssl_mode="require")
    done = run_anydb("query", "SELECT 1", *flags)
    assert done.returncode == 1 and "does not support SSL" in done.stderr


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--type=h2", "--database=x", "--ssl-mode=require"], "does not know how to set up TLS"),
        (["--type=mariadb", "--via=jdbc", "--ssl-mode=prefer"], "disable, require, verify-ca, verify-full"),
        (["--url=jdbc:postgresql://127.0.0.1:1/x?sslmode=disable", "--ssl-mode=require"], "contradicts"),
        (["--type=postgres", "--connection-string=Driver={PostgreSQL Unicode};sslrootcert=a"], "ignore the parameter"),
        (["--type=postgres", "--ssl-ca=absent.pem"], "absent.pem"),
        (["--type=postgres", "--ssl-cert=a.pem"], "go together"),
    ],
)
def test_what_cannot_be_put_in_force_is_refused_before_connecting(flags, words):
    done = run_anydb("query", "SELECT 1", "--port=1", *flags)
    assert done.returncode == 1 and words in done.stderr, done.stderr


@pytest.mark.targets("postgres")
def test_another_tools_tls_variable_is_logged(target):
    variables = {"DB_SSL": "true", "DB_USE_TLS": "1", "PGSSLMODE": "disable", "DB_SSL_MODE": "disable", "DB_TLS": ""}
    done = run_anydb("query", "SELECT 1", *target.flags(), env=variables)
    assert done.returncode == 0
    assert re.findall(r"the variable (\w+) is not", done.stderr) == ["DB_SSL", "DB_USE_TLS", "PGSSLMODE"]


@pytest.mark.targets("postgres")
def test_ssl_on_is_never_plain_text(target):
    for word in ["1", "on", "Yes"]:
        done = run_anydb("query", "SELECT 1", *target.flags(param=f"ssl={word}"))
        assert done.returncode == 1 and "ssl" in done.stderr.lower(), word


@pytest.mark.targets("postgres", "mariadb", "mysql-jdbc", "sqlite")
def test_a_parameter_that_the_driver_ignores_is_logged(target):
    known = {"jdbc": "connectTimeout=9000", "odbc": "Conn_Timeout=9"}[target.bridge]
    if target.type == "postgres" and target.bridge == "odbc":
        known = "Fetch=9"
    if target.type == "sqlite":
        known = {"jdbc": "busy_timeout=9", "odbc": "timeout=9"}[target.bridge]
    done = run_anydb("query", "SELECT 1", *target.flags(param=[known, "colour=hush"]))
    [warning] = done.stderr.splitlines()
    assert done.returncode == 0 and "ignores the parameter colour" in warning and "hush" not in warning
