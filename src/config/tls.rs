//! One set of TLS settings for every database. A profile says what each means to its drivers.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use clap::Args;
use serde::Deserialize;

use super::Environment;
use super::key::{CONNECTION, Key, keys};
use super::value::{self, de};
use crate::model::{Error, Result, Secret};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum TlsMode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl TlsMode {
    /// Takes PostgreSQL's, MySQL's and MariaDB's words.
    pub fn named(text: &str) -> Option<Self> {
        Some(match plain(text).as_str() {
            "disable" | "disabled" => Self::Disable,
            "prefer" | "preferred" => Self::Prefer,
            "require" | "required" | "trust" => Self::Require,
            "verifyca" => Self::VerifyCa,
            "verifyfull" | "verifyidentity" => Self::VerifyFull,
            _ => return None,
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Disable => "disable",
            Self::Prefer => "prefer",
            Self::Require => "require",
            Self::VerifyCa => "verify-ca",
            Self::VerifyFull => "verify-full",
        }
    }
}

#[derive(Debug, Default, Args, Deserialize)]
#[serde(default)]
pub(crate) struct TlsFlags {
    /// TLS to the database: disable, prefer, require, verify-ca or verify-full [default: the driver's]
    #[arg(long, alias = "sslmode", value_name = "MODE", value_parser = value::tls_mode, help_heading = CONNECTION)]
    #[serde(deserialize_with = "de::tls_mode")]
    ssl_mode: Option<TlsMode>,
    /// Trust the authorities in this PEM file; without --ssl-mode, it implies verify-full
    #[arg(long, aliases = ["sslrootcert", "ssl-root-cert"], value_name = "FILE", help_heading = CONNECTION)]
    ssl_ca: Option<PathBuf>,
    /// A PEM certificate to present to the database
    #[arg(long, value_name = "FILE", help_heading = CONNECTION)]
    ssl_cert: Option<PathBuf>,
    /// The unencrypted PEM key of --ssl-cert
    #[arg(long, value_name = "FILE", help_heading = CONNECTION)]
    ssl_key: Option<PathBuf>,
}

// `Endpoint` carries the flags among its driver parameters, under names that no driver has.
const MODE: &str = "--ssl-mode";
const CA: &str = "--ssl-ca";
const CERT: &str = "--ssl-cert";
const KEY: &str = "--ssl-key";

impl TlsFlags {
    pub(super) fn as_params(&self) -> Result<Vec<(String, Secret)>> {
        if self.ssl_cert.is_some() != self.ssl_key.is_some() {
            return Err(Error::setup(
                "--ssl-cert and --ssl-key go together. Give both.",
            ));
        }
        let mode = match (self.ssl_mode, &self.ssl_ca, &self.ssl_cert) {
            (Some(mode), ..) => Some(mode),
            (None, Some(_), _) => Some(TlsMode::VerifyFull),
            (None, None, Some(_)) => Some(TlsMode::Require),
            (None, None, None) => None,
        };
        let mut params = Vec::new();
        if let Some(mode) = mode {
            params.push((MODE.to_owned(), mode.name().to_owned().into()));
        }
        for (flag, file) in [
            (CA, &self.ssl_ca),
            (CERT, &self.ssl_cert),
            (KEY, &self.ssl_key),
        ] {
            let Some(file) = file else { continue };
            check_pem(file)
                .map_err(|cause| Error::setup(format!("{flag} {}: {cause}", file.display())))?;
            params.push((flag.to_owned(), file.display().to_string().into()));
        }
        Ok(params)
    }
}

/// Variables that seem to ask for TLS but are not anydb's, such as `DB_SSL`. Whoever set one believes that it is in force.
pub(crate) fn unread_tls_variables(environment: &Environment) -> BTreeSet<String> {
    let known: Vec<_> = keys::<TlsFlags>().iter().flat_map(Key::variables).collect();
    let is_about_tls = |name: &str| {
        let name = plain(name);
        let is_ours = name.starts_with("db") || name.starts_with("anydb");
        name.ends_with("sslmode") || (is_ours && (name.contains("ssl") || name.contains("tls")))
    };
    environment
        .iter()
        .filter(|(name, value)| is_about_tls(name) && !value.is_empty())
        .map(|(name, _)| name.to_uppercase())
        .filter(|name| !known.contains(name))
        .collect()
}

fn check_pem(file: &Path) -> Result<(), String> {
    let text = crate::profile::read_text(file).map_err(|error| error.message)?;
    if !text.contains("-----BEGIN ") {
        return Err("the file is not in PEM form. Convert it with openssl.".into());
    }
    Ok(())
}

fn plain(text: &str) -> String {
    text.trim().to_lowercase().replace(['-', '_'], "")
}

/// What the operator asks of TLS, by the flags or by a parameter that means the same to most drivers.
#[derive(Debug, Default)]
pub(crate) struct TlsSettings {
    pub mode: Option<TlsMode>,
    pub ca: Option<PathBuf>,
    /// The client's certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
    /// Whether a flag gave any of it. A parameter can still go as it is to a driver that the profile does not know.
    pub has_flag: bool,
}

impl TlsSettings {
    /// Takes the TLS settings out of driver parameters, and leaves the rest. A parameter whose
    /// value only one driver understands, such as a key in DER form, stays that driver's own.
    pub fn take(params: &mut Vec<(String, Secret)>) -> Result<Self> {
        let has_flag = params.iter().any(|(key, _)| key.starts_with("--ssl-"));
        let is_pem = |value: &str| check_pem(Path::new(value)).is_ok();
        let has_pem = |name: &str| {
            params
                .iter()
                .any(|(key, value)| plain(key) == name && is_pem(value.expose()))
        };
        let has_identity = has_pem("sslcert") && has_pem("sslkey");
        let (mut mode, mut ca, mut cert, mut private_key) = (None, None, None, None);
        let mut others = Vec::new();
        for (key, secret) in params.drain(..) {
            let value = secret.expose().trim();
            let file = || std::path::absolute(value).unwrap_or_else(|_| value.into());
            let agrees = match plain(&key).as_str() {
                "sslmode" | "ssl" if let Some(named) = TlsMode::named(value) => {
                    set_once(&mut mode, named)
                }
                "sslca" | "sslrootcert" if is_pem(value) => set_once(&mut ca, file()),
                "sslcert" if has_identity => set_once(&mut cert, file()),
                "sslkey" if has_identity => set_once(&mut private_key, file()),
                _ => {
                    others.push((key, secret));
                    continue;
                }
            };
            if !agrees {
                return Err(Error::setup(format!(
                    "{key} contradicts another TLS setting, from --param or the URL. Give each setting once."
                )));
            }
        }
        *params = others;
        // libpq then checks the certificate, and other drivers would ignore the authority.
        if mode == Some(TlsMode::Require) && ca.is_some() {
            mode = Some(TlsMode::VerifyCa);
        }
        Ok(Self {
            mode,
            ca,
            identity: cert.zip(private_key),
            has_flag,
        })
    }
}

/// False if the setting already has another value.
fn set_once<T: PartialEq>(setting: &mut Option<T>, value: T) -> bool {
    if setting.as_ref().is_some_and(|earlier| *earlier != value) {
        return false;
    }
    *setting = Some(value);
    true
}
