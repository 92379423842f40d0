//! Reads an address such as `postgres://user:secret@host/shop`, as other tools and hosting consoles write it.
//! No error quotes the address, which may hold a password.

use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use super::{Endpoint, IN_MEMORY};
use crate::model::{Error, Result};
use crate::profile::{Profile, Registry};

const ENCODE: &str = "In a user name or password, write / as %2F, ? as %3F, @ as %40 and % as %25.";

/// The scheme, without SQLAlchemy's `+driver`, and what follows its colon. `None` for a JDBC URL or a DSN's name.
fn split_scheme(url: &str) -> Option<(String, &str)> {
    let (scheme, rest) = url.trim().trim_matches(['"', '\'']).split_once(':')?;
    let is_scheme = scheme.len() > 1
        && scheme
            .chars()
            .all(|c| c.is_alphanumeric() || "+-_".contains(c));
    if !is_scheme || scheme.eq_ignore_ascii_case("jdbc") {
        return None;
    }
    Some((scheme.split('+').next()?.to_lowercase(), rest))
}

/// If `--url` or `--dsn` is such an address, moves its parts into the endpoint. Gives the source's profile:
/// `chosen` if `--type` named one, else the one that the URL's scheme names.
pub(super) fn apply(
    endpoint: &mut Endpoint,
    chosen: Option<Profile>,
    registry: &Registry,
) -> Result<Option<Profile>> {
    let text = match (&endpoint.url, &endpoint.dsn) {
        (Some(url), _) => url.expose().to_owned(),
        (None, Some(dsn)) if dsn.contains("://") || dsn.starts_with("jdbc:") => dsn.clone(),
        _ => return Ok(chosen),
    };
    (endpoint.url, endpoint.dsn) = (None, None);
    let owner = |url: &str| {
        registry
            .for_url(url)
            .map(|name| registry.get(&name))
            .transpose()
    };
    let mut profile = match chosen {
        Some(profile) => Some(profile),
        None => owner(&text)?,
    };
    let Some((scheme, rest)) = split_scheme(&text) else {
        endpoint.url = Some(text.into());
        return Ok(profile);
    };
    if profile.is_none() {
        profile = match registry.get(&scheme) {
            Ok(named) => Some(named),
            Err(_) => owner(&format!("jdbc:{scheme}://"))?,
        };
    }
    match &profile {
        Some(profile) if !takes_plain_urls(profile) => {
            UrlParts::read(rest, profile)?.fill(endpoint)?;
        }
        None if endpoint.jars.is_empty() => {
            return Err(Error::setup(format!(
                "The URL starts with {scheme:?}, which names no kind of database. Add --type; `anydb profiles` lists the kinds."
            )));
        }
        _ => endpoint.url = Some(text.into()),
    }
    Ok(profile)
}

/// Whether the driver's own URLs have no `jdbc:`, as MongoDB's and Redis's do not.
fn takes_plain_urls(profile: &Profile) -> bool {
    profile
        .jdbc
        .url
        .as_ref()
        .is_some_and(|url| !url.starts_with("jdbc:"))
}

/// The URL with its file's path made absolute, if it names a file by a path that starts at `folder`.
pub(super) fn with_absolute_file(url: &str, folder: &Path) -> Option<String> {
    let (scheme, rest) = split_scheme(url)?;
    let (path, query) = rest.split_at(rest.find('?').unwrap_or(rest.len()));
    let path = decoded(
        path.strip_prefix("///")
            .or(path.strip_prefix("//"))
            .unwrap_or(path),
    )
    .ok()?;
    let file = std::path::absolute(folder.join(&path)).ok()?;
    if !path.contains('.') || !file.is_file() {
        return None;
    }
    let file = file.to_str()?.replace('%', "%25").replace('?', "%3F");
    Some(format!("{scheme}:///{file}{query}"))
}

#[derive(Default)]
struct UrlParts {
    host: Option<String>,
    port: Option<u16>,
    user: Option<String>,
    password: Option<String>,
    database: Option<String>,
    schema: Option<String>,
    file: Option<PathBuf>,
    odbc_driver: Option<String>,
    connection_string: Option<String>,
    params: Vec<(String, String)>,
}

impl UrlParts {
    fn read(rest: &str, profile: &Profile) -> Result<Self> {
        let has_blank = |blank: &str| {
            let (jdbc, odbc) = (&profile.jdbc, &profile.odbc);
            let mut templates = jdbc
                .url
                .iter()
                .chain(&jdbc.file.url)
                .chain(jdbc.params.values())
                .chain(odbc.params.values());
            templates.any(|template| template.contains(blank))
        };
        let mut parts = Self::default();
        let (address, query) = rest.split_once('?').unwrap_or((rest, ""));
        let has_host = address.starts_with("//") && !address.starts_with("///");
        if has_blank("{file") && !(has_host && has_blank("{host")) {
            parts.file = Some(file_of(address)?);
        } else {
            let address = address.strip_prefix("//").ok_or_else(|| {
                Error::setup(
                    "The URL needs // after its scheme, as in postgres://user@host/database.",
                )
            })?;
            parts.read_address(address)?;
        }
        parts.read_settings(query, '&')?;
        // DM's URLs name a schema where others name a database.
        if has_blank("{host") && !has_blank("{database") && parts.schema.is_none() {
            parts.schema = parts.database.take();
        }
        Ok(parts)
    }

    fn read_address(&mut self, address: &str) -> Result<()> {
        // SQL Server's URLs put their settings after semicolons, where an `@` starts no host.
        let first_setting = address.find(';').filter(|start| {
            let (before, after) = address.split_at(*start);
            after
                .split('@')
                .next()
                .is_some_and(|setting| setting.contains('='))
                && before.rsplit('@').next().is_some_and(|host| {
                    host_and_port(host.split('/').next().unwrap_or(host)).is_ok()
                })
        });
        let (address, settings) = address.split_at(first_setting.unwrap_or(address.len()));
        let (authority, path) = address.split_once('/').unwrap_or((address, ""));
        if path.contains('@') {
            return Err(Error::setup(format!(
                "The URL has a / before its @. {ENCODE}"
            )));
        }
        let (login, server) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        (self.user, self.password) = (present(user)?, present(password)?);
        let (host, port) = host_and_port(server)?;
        (self.host, self.port) = (present(host)?, port);
        // A path of several parts is a file on the server, as Firebird has.
        self.database = present(path.trim_end_matches('/'))?;
        self.read_settings(settings, ';')
    }

    fn read_settings(&mut self, settings: &str, separator: char) -> Result<()> {
        for setting in settings
            .split(separator)
            .filter(|setting| !setting.is_empty())
        {
            let (key, written) = setting.split_once('=').ok_or_else(|| {
                Error::setup(format!(
                    "A parameter of the URL is not of the form KEY=VALUE. {ENCODE}"
                ))
            })?;
            let (key, value) = (decoded(key)?, present(written)?);
            // SQLAlchemy writes the spaces of these two as plus signs.
            let with_spaces = || present(&written.replace('+', " "));
            match key.to_lowercase().as_str() {
                "host" | "socket" | "unix_socket" | "socketpath" => self.host = value,
                "port" => self.port = port_of(written)?,
                "user" | "username" => self.user = value,
                "password" => self.password = value,
                "database" | "databasename" | "dbname" | "service_name" => {
                    if self.database.is_some() && self.database != value {
                        return Err(Error::setup(format!(
                            "The URL names one database in its path and another in {key}. Remove one."
                        )));
                    }
                    self.database = value;
                }
                "schema" => self.schema = value,
                "driver" => self.odbc_driver = with_spaces()?,
                "odbc_connect" => self.connection_string = with_spaces()?,
                _ => self.params.push((key, value.unwrap_or_default())),
            }
        }
        Ok(())
    }

    fn fill(self, endpoint: &mut Endpoint) -> Result<()> {
        merge("host", &mut endpoint.host, self.host)?;
        merge("port", &mut endpoint.port, self.port)?;
        merge("user", &mut endpoint.user, self.user)?;
        merge(
            "password",
            &mut endpoint.password,
            self.password.map(Into::into),
        )?;
        merge("database", &mut endpoint.database, self.database)?;
        merge("schema", &mut endpoint.schema, self.schema)?;
        merge("file", &mut endpoint.file, self.file)?;
        endpoint.odbc_driver = endpoint.odbc_driver.take().or(self.odbc_driver);
        endpoint.connection_string = self.connection_string.map(Into::into);
        for (key, value) in self.params {
            if !endpoint
                .params
                .iter()
                .any(|(own, _)| own.eq_ignore_ascii_case(&key))
            {
                endpoint.params.push((key, value.into()));
            }
        }
        Ok(())
    }
}

/// A setting may add what the URL lacks. If the two differ, either could be the one that is meant.
fn merge<T: PartialEq>(name: &str, setting: &mut Option<T>, in_url: Option<T>) -> Result<()> {
    let Some(in_url) = in_url else { return Ok(()) };
    if setting.as_ref().is_some_and(|given| *given != in_url) {
        return Err(Error::setup(format!(
            "The URL has one {name}, and --{name} (or its variable or key) has another. Remove one of them."
        )));
    }
    *setting = Some(in_url);
    Ok(())
}

fn host_and_port(server: &str) -> Result<(&str, Option<u16>)> {
    if server.contains(',') {
        return Err(Error::setup(
            "The URL has a comma in its host. For several hosts, give the driver's own URL, which starts with jdbc:.",
        ));
    }
    let (host, port) = match server.rsplit_once(':') {
        Some((host, port)) if !port.ends_with(']') => (host, port),
        _ => (server, ""),
    };
    Ok((host.trim_matches(['[', ']']), port_of(port)?))
}

fn port_of(text: &str) -> Result<Option<u16>> {
    if text.is_empty() {
        return Ok(None);
    }
    let port = text.parse().map_err(|_| {
        Error::setup(format!(
            "The URL's port is not a number up to 65535. {ENCODE}"
        ))
    })?;
    Ok(Some(port))
}

/// After three slashes, SQLAlchemy reads a relative path and most other tools an absolute one.
fn file_of(address: &str) -> Result<PathBuf> {
    let path = decoded(address.strip_prefix("//").unwrap_or(address))?;
    if ["", IN_MEMORY].contains(&path.trim_start_matches('/')) {
        return Ok(IN_MEMORY.into());
    }
    if !address.starts_with("///") {
        return Ok(path.into());
    }
    let after_three = &path[1..];
    let (relative, absolute) = (Path::new(after_three), Path::new(&path));
    if relative.is_absolute() {
        return Ok(relative.into());
    }
    match (relative.exists(), absolute.exists()) {
        (true, true) if relative.canonicalize().ok() != absolute.canonicalize().ok() => {
            Err(Error::setup(format!(
                "The URL could mean ./{after_three} or {path}, and both exist. Name the file with --file."
            )))
        }
        (true, _) => Ok(relative.into()),
        (false, _) => Ok(absolute.into()),
    }
}

fn decoded(text: &str) -> Result<String> {
    match percent_decode_str(text).decode_utf8() {
        Ok(text) if !text.contains('\0') => Ok(text.into_owned()),
        _ => Err(Error::setup(format!(
            "A % in the URL does not encode UTF-8 text. {ENCODE}"
        ))),
    }
}

fn present(text: &str) -> Result<Option<String>> {
    if text.is_empty() {
        return Ok(None);
    }
    decoded(text).map(Some)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(url: &str) -> Result<String> {
        let mut endpoint = Endpoint {
            url: Some(url.to_owned().into()),
            ..Endpoint::default()
        };
        let profile = apply(&mut endpoint, None, &Registry::built_in())?;
        let exposed =
            |secret: Option<crate::model::Secret>| secret.map(|secret| secret.expose().to_owned());
        let mut parts = vec![
            profile.map(|profile| profile.name),
            endpoint.user,
            exposed(endpoint.password),
            endpoint.host,
            endpoint.port.map(|port| port.to_string()),
            endpoint.database,
            endpoint.schema.map(|schema| format!("schema {schema}")),
            endpoint.file.map(|file| file.display().to_string()),
            endpoint.odbc_driver,
            exposed(endpoint.url),
            exposed(endpoint.connection_string),
        ];
        parts.extend(
            endpoint
                .params
                .iter()
                .map(|(key, value)| Some(format!("{key}={}", value.expose()))),
        );
        Ok(parts.into_iter().flatten().collect::<Vec<_>>().join("|"))
    }

    #[test]
    fn addresses_as_other_tools_write_them() {
        for (url, parts) in [
            (
                " 'PostgreSQL+psycopg2://a:p%40s+s@[::1]:5/%E5%BA%93?sslmode=require' ",
                "postgres|a|p@s+s|::1|5|库|sslmode=require",
            ),
            (
                "postgres://a:p@s#s;x:y@h/d?schema=s",
                "postgres|a|p@s#s;x:y|h|d|schema s",
            ),
            (
                "postgresql:///d?host=/run/postgresql&port=6",
                "postgres|/run/postgresql|6|d",
            ),
            (
                "postgresql://%2Frun%2Fpostgresql/d",
                "postgres|/run/postgresql|d",
            ),
            (
                "mysql+pymysql://a@localhost/d?unix_socket=/tmp/s",
                "mysql|a|/tmp/s|d",
            ),
            (
                "oceanbase://a@t#c:100%@h:2883/",
                "oceanbase|a@t#c|100%|h|2883",
            ),
            (
                "sqlserver://h:1;database=d;user=a;password=p@s;encrypt=true",
                "sqlserver|a|p@s|h|1|d|encrypt=true",
            ),
            (
                "mssql+pyodbc://a:p@h/d?driver=ODBC+Driver+18",
                "sqlserver|a|p|h|d|ODBC Driver 18",
            ),
            (
                "mssql+pyodbc:///?odbc_connect=DSN%3Dx%3BA%3Db+c",
                "sqlserver|DSN=x;A=b c",
            ),
            (
                "oracle+oracledb://a:p@h:1/?service_name=s",
                "oracle|a|p|h|1|s",
            ),
            (
                "dm+dmPython://SYSDBA:p@h:5236/ERP",
                "dm|SYSDBA|p|h|5236|schema ERP",
            ),
            ("hive2://h/d", "hive|h|d"),
            ("firebird://h//data/a.fdb", "firebird|h|/data/a.fdb"),
            ("sqlite:////no/such%20file.db", "sqlite|/no/such file.db"),
            ("sqlite:///no/such.db", "sqlite|/no/such.db"),
            ("sqlite:///Cargo.toml", "sqlite|Cargo.toml"),
            ("sqlite:a.db", "sqlite|a.db"),
            ("duckdb:///:memory:", "duckdb|:memory:"),
            ("sqlite://", "sqlite|:memory:"),
            ("redis://h/2", "redis|redis://h/2"),
            ("jdbc:postgresql://h/d", "postgres|jdbc:postgresql://h/d"),
        ] {
            assert_eq!(read(url).unwrap(), parts, "{url}");
        }
    }

    #[test]
    fn a_doubtful_address_is_refused_without_being_shown() {
        for url in [
            "postgres://a:hush/x@h/d",
            "postgres://a:12/hush@h/d",
            "postgres://a:12?hush@h/d",
            "postgres://a:hush?x=y@h/d",
            "postgres://a:hush%ff@h/d",
            "postgres://a:hush@h1:1,h2:2/d",
            "postgres:a:hush@h",
            "acme://a:hush@h/d",
        ] {
            let message = read(url).unwrap_err().message;
            assert!(!message.contains("hush"), "{message}");
        }
    }
}
