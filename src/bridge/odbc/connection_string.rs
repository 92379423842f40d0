//! Joins the operator's settings and the profile's keys into a connection string.

use super::driver::{ChosenDriver, unbraced};
use crate::bridge::address::{Address, Place};
use crate::bridge::ignored_params;
use crate::bridge::tls::{self, TlsPlan};
use crate::config::Endpoint;
use crate::model::{Error, Result};
use crate::profile::Profile;

/// Keys that drivers take for each other.
const SYNONYMS: [&[&str]; 4] = [
    &["uid", "user", "username"],
    &["pwd", "password"],
    &["server", "servername"],
    &["database", "db"],
];

/// Keys that the driver manager reads, whatever the driver.
const MANAGER_KEYS: [&str; 5] = ["dsn", "driver", "filedsn", "savefile", "description"];

pub struct ConnectionString<'a> {
    pub text: String,
    pub driver: ChosenDriver<'a>,
    pub tls: TlsPlan<'a>,
}

/// `driver` is used unless the endpoint has a DSN or a connection string.
pub fn build<'a>(
    profile: &'a Profile,
    endpoint: &Endpoint,
    driver: &str,
    read_only: bool,
) -> Result<ConnectionString<'a>> {
    let mut settings = match (&endpoint.connection_string, &endpoint.dsn) {
        (Some(whole), _) => split(whole.expose())?,
        (None, Some(dsn)) => vec![("DSN".into(), plain("--dsn", dsn)?.into())],
        (None, None) => vec![(
            "Driver".into(),
            format!("{{{}}}", plain("--odbc-driver", unbraced(driver))?),
        )],
    };
    let driver = ChosenDriver::new(&profile.odbc, &settings);
    let tls = TlsPlan::new(endpoint, driver.tls(), &driver.name)?;
    for (key, value) in &tls.others {
        let value = value.expose();
        let is_braced = value.starts_with('{') && value.ends_with('}');
        let written = if is_braced {
            value.to_owned()
        } else {
            braced_if_needed(key, value)
        };
        settings.retain(|(own, _)| !is_same_key(own, key));
        settings.push((plain("--param", key)?.into(), written));
    }
    for (key, value) in &settings {
        tls.refuse_contradiction(key, value)?;
        let name = key.to_lowercase();
        if let Some(known) = driver.keys()
            && !known.has(&name)
            && !MANAGER_KEYS.contains(&name.as_str())
        {
            ignored_params::report(&driver.name, key, value, known.iter())?;
        }
    }
    add_profile_keys(&mut settings, profile, endpoint, &driver, read_only)?;
    for (key, value) in &tls.params {
        match settings.iter_mut().find(|(own, _)| is_same_key(own, key)) {
            Some((_, own)) => *own = tls::joined(own, value).unwrap_or_else(|| value.clone()),
            None => settings.push((key.clone(), value.clone())),
        }
    }
    let text = settings
        .iter()
        .map(|(key, value)| format!("{key}={value};"))
        .collect();
    Ok(ConnectionString { text, driver, tls })
}

/// Adds each of the profile's keys that the operator has not given.
fn add_profile_keys(
    settings: &mut Vec<(String, String)>,
    profile: &Profile,
    endpoint: &Endpoint,
    driver: &ChosenDriver<'_>,
    read_only: bool,
) -> Result<()> {
    let (odbc, address) = (&profile.odbc, Address::new(profile, endpoint));
    let has = |settings: &[(String, String)], key: &str| {
        settings.iter().any(|(own, _)| is_same_key(own, key))
    };
    // The first layer that has a key decides it.
    let mut layers = Vec::new();
    if address.socket()?.is_some() {
        layers.push(odbc.socket.as_ref().ok_or_else(|| {
            Error::setup(format!(
                "anydb knows no way to reach {} by a Unix socket. Give a host and port.",
                profile.title
            ))
        })?);
    }
    if read_only {
        layers.push(&profile.read_only.odbc_params);
    }
    if !endpoint.create {
        layers.push(&odbc.file_params);
    }
    layers.push(&odbc.params);
    layers.extend(driver.params());
    if !has(settings, "dsn") {
        layers.push(&odbc.direct_params);
    }
    for (key, template) in layers.into_iter().flatten() {
        if !has(settings, key)
            && let Some(mut value) = address.fill(template, Place::ConnectionString)?
        {
            if template.contains("{password}") {
                value = braced_if_needed("pwd", &value);
            }
            settings.push((key.clone(), value));
        }
    }
    Ok(())
}

fn is_same_key(one: &str, other: &str) -> bool {
    let has = |group: &[&str], key: &str| group.iter().any(|name| name.eq_ignore_ascii_case(key));
    one.eq_ignore_ascii_case(other)
        || SYNONYMS
            .iter()
            .any(|group| has(group, one) && has(group, other))
}

/// Not every driver knows braces, so they are used only where a value would be misread without them.
fn braced_if_needed(key: &str, value: &str) -> String {
    // psqlODBC percent-decodes a password that has no braces.
    let is_needed = value.contains([';', '{', '}'])
        || (is_same_key(key, "pwd") && value.contains(['%', '+', '=', ' ']));
    if is_needed {
        format!("{{{}}}", value.replace('}', "}}"))
    } else {
        value.to_owned()
    }
}

fn plain<'a>(flag: &str, name: &'a str) -> Result<&'a str> {
    if name.contains([';', '=', '{', '}']) {
        return Err(Error::setup(format!(
            "The name given to {flag} holds one of ; = {{ }}. Give a whole connection string with --connection-string."
        )));
    }
    Ok(name.trim())
}

/// Each key with its value as written.
fn split(mut text: &str) -> Result<Vec<(String, String)>> {
    let wrong = || {
        Error::setup(
            "--connection-string is not a list of KEY=VALUE; pairs. Put a value that holds ; in { }, and double each } in it.",
        )
    };
    let mut settings = Vec::new();
    loop {
        text = text
            .trim_start_matches(|character: char| character == ';' || character.is_whitespace());
        if text.is_empty() {
            return Ok(settings);
        }
        let (key, rest) = text
            .split_once('=')
            .filter(|(key, _)| !key.contains(';'))
            .ok_or_else(wrong)?;
        let rest = rest.trim_start();
        let end = if rest.starts_with('{') {
            rest.replace("}}", "__").find('}').ok_or_else(wrong)? + 1
        } else {
            rest.find(';').unwrap_or(rest.len())
        };
        settings.push((key.trim().to_owned(), rest[..end].trim_end().to_owned()));
        text = &rest[end..];
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::Registry;

    fn built(endpoint: &Endpoint) -> Result<String> {
        build(
            &Registry::built_in().get("generic").unwrap(),
            endpoint,
            "Acme",
            true,
        )
        .map(|built| built.text)
    }

    #[test]
    fn the_operators_keys_win_and_a_password_stays_one_value() {
        let endpoint = Endpoint {
            connection_string: Some(
                " DSN = shop ; Username={a;b}}}; Timeout=1"
                    .to_owned()
                    .into(),
            ),
            user: Some("other".into()),
            password: Some("p@ss;w}d#%".to_owned().into()),
            params: vec![("timeout".into(), "2".to_owned().into())],
            ..Endpoint::default()
        };
        assert_eq!(
            built(&endpoint).unwrap(),
            "DSN=shop;Username={a;b}}};timeout=2;PWD={p@ss;w}}d#%};"
        );
    }

    #[test]
    fn a_name_cannot_add_a_key() {
        let user = Endpoint {
            user: Some("me;Trace=1".into()),
            ..Endpoint::default()
        };
        let dsn = Endpoint {
            dsn: Some("shop;Trace=1".into()),
            ..Endpoint::default()
        };
        assert!(built(&user).is_err() && built(&dsn).is_err());
    }
}
