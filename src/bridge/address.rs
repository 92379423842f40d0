//! Fills the blanks of a profile's URL or parameters, so that a name can never add a parameter.

use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::config::Endpoint;
use crate::model::{Error, Result};
use crate::profile::Profile;

const BLANKS: [&str; 8] = [
    "host", "port", "database", "schema", "file", "user", "password", "zone",
];
pub const IN_MEMORY: &str = ":memory:";

/// Where filled text goes, which decides the characters that a value may hold.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Url,
    ConnectionString,
    /// A JDBC property, which is handed over apart from any other text.
    Property,
}

pub struct Socket {
    pub file: PathBuf,
    /// The folder and the port, on an engine whose sockets are named after their port.
    folder_and_port: Option<(PathBuf, u16)>,
}

pub struct Address<'a> {
    profile: &'a Profile,
    endpoint: &'a Endpoint,
    /// A DSN, connection string or URL names the database, so only what the operator adds counts.
    is_whole: bool,
}

impl<'a> Address<'a> {
    pub fn new(profile: &'a Profile, endpoint: &'a Endpoint) -> Self {
        let is_whole = endpoint.url.is_some()
            || endpoint.dsn.is_some()
            || endpoint.connection_string.is_some();
        Self {
            profile,
            endpoint,
            is_whole,
        }
    }

    /// `None` if a blank has no value, except in a URL, where it is then empty.
    pub fn fill(&self, template: &str, place: Place) -> Result<Option<String>> {
        let mut pieces = template.split('{');
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (blank, rest) = piece.split_once('}').unwrap_or_default();
            let (name, encoded) = blank
                .strip_suffix(":encoded")
                .map_or((blank, false), |name| (name, true));
            if !BLANKS.contains(&name) {
                filled.extend(["{", piece]);
                continue;
            }
            let value = match self.value(name, place)? {
                Some(value) => value,
                None if place == Place::Url => String::new(),
                None => return Ok(None),
            };
            filled.push_str(&if encoded {
                percent_encoded(&value)
            } else {
                checked(name, value, place)?
            });
            filled.push_str(rest);
        }
        Ok(Some(filled))
    }

    /// The Unix socket that `--host` names, if it is a path.
    pub fn socket(&self) -> Result<Option<Socket>> {
        let Some(path) = self.endpoint.socket() else {
            return Ok(None);
        };
        let socket = match self
            .profile
            .jdbc
            .socket_file
            .as_deref()
            .and_then(|name| name.split_once("{port}"))
        {
            Some((before, after)) => {
                let port_in_name = || {
                    let name = path.file_name()?.to_str()?;
                    let port = name
                        .strip_prefix(before)?
                        .strip_suffix(after)?
                        .parse()
                        .ok()?;
                    Some((path.parent()?, port))
                };
                let port = self
                    .endpoint
                    .port
                    .or(self.profile.default_port)
                    .unwrap_or_default();
                let (folder, port) = port_in_name().unwrap_or((path, port));
                Socket {
                    file: folder.join(format!("{before}{port}{after}")),
                    folder_and_port: Some((folder.into(), port)),
                }
            }
            None => Socket {
                file: path.into(),
                folder_and_port: None,
            },
        };
        if !socket.file.exists() || socket.file.is_dir() {
            return Err(Error::setup(format!(
                "There is no Unix socket at {}.",
                socket.file.display()
            ))
            .advise("Check that the server is running, and check --host and --port."));
        }
        Ok(Some(socket))
    }

    fn value(&self, name: &str, place: Place) -> Result<Option<String>> {
        if ["host", "port"].contains(&name)
            && let Some((folder, port)) = self.socket()?.and_then(|socket| socket.folder_and_port)
        {
            return Ok(Some(if name == "host" {
                folder.display().to_string()
            } else {
                port.to_string()
            }));
        }
        let (endpoint, profile) = (self.endpoint, self.profile);
        let or_default = |given: Option<String>, default| {
            if self.is_whole {
                given
            } else {
                given.or(default)
            }
        };
        Ok(match name {
            "host" => or_default(endpoint.host.clone(), Some("localhost".into())).map(|host| {
                let is_bare_ipv6 =
                    place == Place::Url && host.parse::<std::net::Ipv6Addr>().is_ok();
                if is_bare_ipv6 {
                    format!("[{host}]")
                } else {
                    host
                }
            }),
            "port" => {
                let text = |port: Option<u16>| port.map(|port| port.to_string());
                let port = or_default(text(endpoint.port), text(profile.default_port));
                if port.is_none() && place == Place::Url {
                    return Err(Error::setup(format!(
                        "{} has no usual port. Give --port.",
                        profile.title
                    )));
                }
                port
            }
            "database" => or_default(endpoint.database.clone(), profile.default_database.clone()),
            "schema" => endpoint.schema.clone(),
            "zone" => jiff::tz::TimeZone::system().iana_name().map(str::to_owned),
            "user" => endpoint.user.clone(),
            "password" => endpoint
                .password
                .as_ref()
                .map(|password| password.expose().to_owned()),
            _ if self.is_whole && endpoint.file.is_none() => None,
            _ => Some(self.file()?),
        })
    }

    /// The absolute path of the database's file, without an ending that the engine adds itself.
    fn file(&self) -> Result<String> {
        let given = self
            .endpoint
            .file
            .as_deref()
            .or_else(|| self.endpoint.database.as_deref().map(Path::new));
        let given = given
            .ok_or_else(|| Error::setup(format!("{} needs --file PATH.", self.profile.title)))?;
        if given == Path::new(IN_MEMORY) {
            return Ok(IN_MEMORY.into());
        }
        let path = std::path::absolute(given)
            .unwrap_or_else(|_| given.into())
            .to_string_lossy()
            .into_owned();
        let suffixes = &self.profile.jdbc.file.suffixes;
        let stem = suffixes
            .iter()
            .find_map(|suffix| path.strip_suffix(suffix))
            .unwrap_or(&path);
        let exists = Path::new(&path).exists()
            || suffixes
                .iter()
                .any(|suffix| PathBuf::from([stem, suffix].concat()).exists());
        if !exists && !self.endpoint.create {
            return Err(Error::setup(format!(
                "The database file {path} does not exist. Check --file."
            )));
        }
        Ok(stem.into())
    }
}

fn checked(name: &str, value: String, place: Place) -> Result<String> {
    let is_separator = |character: char| match (place, name) {
        (Place::Property, _) | (Place::ConnectionString, "password") => false,
        _ if character.is_control() => true,
        // Drivers differ in the keys whose braces they honour, so only a password may be braced.
        (Place::ConnectionString, _) => {
            character == ';' || (character == '{' && value.trim_start().starts_with('{'))
        }
        (Place::Url, "host") => !character.is_alphanumeric() && !".-_:,[]\\".contains(character),
        (Place::Url, "file") => "?;".contains(character),
        (Place::Url, _) => "?;&=#".contains(character),
    };
    match value.chars().find(|character| is_separator(*character)) {
        None => Ok(value),
        Some(separator) => {
            let whole = if place == Place::Url {
                "--url"
            } else {
                "--dsn or --connection-string"
            };
            Err(Error::setup(format!(
                "The {name} holds {separator:?}, which the driver would take for the start of a setting. \
                 Give settings with --param KEY=VALUE, or the whole address with {whole}."
            )))
        }
    }
}

fn percent_encoded(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'-')
        .remove(b'.')
        .remove(b'_')
        .remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Takes the endpoint's secrets out of a driver's message, which may echo them.
pub fn without_secrets(mut error: Error, endpoint: &Endpoint) -> Error {
    // Starring out a shorter one would garble the message, and so give it away.
    const SHORTEST: usize = 4;
    for secret in [
        &endpoint.url,
        &endpoint.connection_string,
        &endpoint.password,
    ]
    .into_iter()
    .flatten()
    {
        if secret.expose().len() >= SHORTEST {
            error = error.map_text(|text| text.replace(secret.expose(), "***"));
        }
    }
    error
}
