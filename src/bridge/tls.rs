//! Turns the operator's TLS settings into one driver's parameters. What a driver cannot do is refused.

use std::path::{MAIN_SEPARATOR, Path};

use super::{Connection, Fetch, Rows};
use crate::config::{Endpoint, TlsMode, TlsSettings};
use crate::language::Runnable;
use crate::model::{Error, Result, Secret};
use crate::profile::ProfileSql;
use crate::profile::driver::{Params, Tls};

pub(super) struct TlsPlan<'a> {
    pub settings: TlsSettings,
    /// The driver's parameters for those settings. Blanks for Java's key stores are still open.
    pub params: Params,
    /// The operator's other parameters.
    pub others: Vec<(String, Secret)>,
    /// The profile's query that shows whether TLS is on, if it must be.
    check: Option<&'a ProfileSql>,
}

impl<'a> TlsPlan<'a> {
    /// `driver` names the driver in errors, and `mapping` is what the profile knows of it.
    pub fn new(endpoint: &Endpoint, mapping: Option<&'a Tls>, driver: &str) -> Result<Self> {
        let mut others = endpoint.params.clone();
        let settings = TlsSettings::take(&mut others)?;
        let Some(mapping) = mapping else {
            if settings.has_flag {
                return Err(Error::setup(format!(
                    "anydb does not know how to set up TLS for the driver {driver}, so it does not connect."
                ))
                .advise("Give --type if you have not. Otherwise replace the --ssl-* flags with the driver's own parameters, in --param."));
            }
            return Ok(Self {
                settings: TlsSettings::default(),
                params: Params::new(),
                others: endpoint.params.clone(),
                check: None,
            });
        };
        // Drivers whose `ssl` is a Java boolean take any word but "true" for false.
        for (key, value) in &mut others {
            let is_on = ["1", "on", "yes"].contains(&&*value.expose().trim().to_lowercase());
            if key.trim().eq_ignore_ascii_case("ssl") && is_on {
                *value = "true".to_owned().into();
            }
        }
        let unsupported = |flag: &str| {
            Error::setup(format!(
                "The driver {driver} has no setting for {flag}, so anydb does not connect."
            ))
            .advise(format!(
                "It takes these modes: {}.",
                modes(mapping).join(", ")
            ))
        };
        let mut params = Params::new();
        if let Some(mode) = settings.mode {
            let own = params_of(mapping, mode)
                .ok_or_else(|| unsupported(&format!("--ssl-mode {}", mode.name())))?;
            params.extend(own.clone());
        }
        if settings.mode != Some(TlsMode::Disable) {
            if let Some(ca) = &settings.ca {
                for (key, template) in mapping.ca.as_ref().ok_or_else(|| unsupported("--ssl-ca"))? {
                    add(&mut params, key, &with_file(template, "{ca}", ca)?);
                }
            }
            if let Some((cert, private_key)) = &settings.identity {
                for (key, template) in mapping
                    .identity
                    .as_ref()
                    .ok_or_else(|| unsupported("--ssl-cert"))?
                {
                    let value =
                        with_file(&with_file(template, "{cert}", cert)?, "{key}", private_key)?;
                    add(&mut params, key, &value);
                }
            }
        }
        let check = if settings.mode >= Some(TlsMode::Require) {
            mapping.check.as_ref()
        } else {
            None
        };
        Ok(Self {
            settings,
            params,
            others,
            check,
        })
    }

    /// Fails if the operator gives one of the plan's parameters another value, which the driver might prefer.
    pub fn refuse_contradiction(&self, key: &str, value: &str) -> Result<()> {
        let contradicts = |(own_key, own): (&String, &String)| {
            own_key.eq_ignore_ascii_case(key.trim())
                && !own.eq_ignore_ascii_case(value.trim())
                && joined(own, value).is_none()
        };
        if self.params.iter().any(contradicts) {
            return Err(Error::setup(format!(
                "The driver parameter {key} contradicts the TLS settings. Remove it, or them."
            )));
        }
        Ok(())
    }

    /// Some drivers fall back to plain text when the server has no TLS, whatever they are told.
    pub fn confirm(&self, connection: &mut dyn Connection) -> Result<()> {
        let Some(query) = self.check else {
            return Ok(());
        };
        let mut result = Rows::default();
        connection.run(
            &Runnable::from_profile(query),
            Fetch::default(),
            &mut result,
        )?;
        let cipher = result.rows.first().and_then(|row| row.last()?.text());
        if cipher.is_none_or(|cipher| cipher.is_empty()) {
            return Err(Error::setup(
                "TLS is required, but the server does not offer it, so anydb has disconnected.",
            )
            .advise(
                "Turn TLS on in the server, or on a trusted network give --ssl-mode disable.",
            ));
        }
        Ok(())
    }
}

fn params_of(mapping: &Tls, mode: TlsMode) -> Option<&Params> {
    match mode {
        TlsMode::Disable => &mapping.disable,
        TlsMode::Prefer => &mapping.prefer,
        TlsMode::Require => &mapping.require,
        TlsMode::VerifyCa => &mapping.verify_ca,
        TlsMode::VerifyFull => &mapping.verify_full,
    }
    .as_ref()
}

fn modes(mapping: &Tls) -> Vec<&'static str> {
    use TlsMode::{Disable, Prefer, Require, VerifyCa, VerifyFull};
    [Disable, Prefer, Require, VerifyCa, VerifyFull]
        .into_iter()
        .filter(|mode| params_of(mapping, *mode).is_some())
        .map(TlsMode::name)
        .collect()
}

fn with_file(template: &str, blank: &str, file: &Path) -> Result<String> {
    // libpq reads a backslash as an escape, and Windows takes either slash.
    let path = file.to_string_lossy().replace(MAIN_SEPARATOR, "/");
    if template.contains(blank) && path.contains(|c: char| c.is_control() || ";{}'\\".contains(c)) {
        return Err(Error::setup(format!(
            "The path {path} holds one of ; {{ }} ' \\, which the driver would misread. Move the file."
        )));
    }
    Ok(template.replace(blank, &path))
}

fn add(params: &mut Params, key: &str, value: &str) {
    let both = params.get(key).and_then(|earlier| joined(earlier, value));
    params.insert(key.to_owned(), both.unwrap_or_else(|| value.to_owned()));
}

/// Two braced lists of options as one, as psqlODBC's `pqopt` takes them.
pub(super) fn joined(first: &str, second: &str) -> Option<String> {
    let is_list =
        |value: &str| value.starts_with('{') && value.ends_with('}') && value.contains('=');
    if !is_list(first) || !is_list(second) {
        return None;
    }
    Some(format!("{} {}", &first[..first.len() - 1], &second[1..]))
}
