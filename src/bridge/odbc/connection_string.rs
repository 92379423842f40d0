//! Joins the operator's settings and the profile's keys into a connection string.

use crate::bridge::address::{Address, Place};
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

/// `driver` is used unless the endpoint has a DSN or a connection string.
pub fn build(
    profile: &Profile,
    endpoint: &Endpoint,
    driver: &str,
    read_only: bool,
) -> Result<String> {
    let mut settings = match (&endpoint.connection_string, &endpoint.dsn) {
        (Some(whole), _) => split(whole.expose())?,
        (None, Some(dsn)) => vec![("DSN".into(), plain("--dsn", dsn)?.into())],
        (None, None) => vec![(
            "Driver".into(),
            format!("{{{}}}", plain("--odbc-driver", unbraced(driver))?),
        )],
    };
    for (key, value) in &endpoint.params {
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
    let address = Address::new(profile, endpoint);
    let layers = [
        read_only.then_some(&profile.read_only.odbc_params),
        (!endpoint.create).then_some(&profile.odbc.file_params),
        Some(&profile.odbc.params),
        settings
            .iter()
            .all(|(key, _)| !is_same_key(key, "dsn"))
            .then_some(&profile.odbc.direct_params),
    ];
    for (key, template) in layers.into_iter().flatten().flatten() {
        if !settings.iter().any(|(own, _)| is_same_key(own, key))
            && let Some(value) = address.fill(template, Place::ConnectionString)?
        {
            let is_password = template.contains("{password}");
            settings.push((
                key.clone(),
                if is_password {
                    braced_if_needed("pwd", &value)
                } else {
                    value
                },
            ));
        }
    }
    Ok(settings
        .iter()
        .map(|(key, value)| format!("{key}={value};"))
        .collect())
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

fn unbraced(name: &str) -> &str {
    name.strip_prefix('{')
        .and_then(|name| name.strip_suffix('}'))
        .unwrap_or(name)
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
        let end = match rest.starts_with('{') {
            true => rest.replace("}}", "__").find('}').ok_or_else(wrong)? + 1,
            false => rest.find(';').unwrap_or(rest.len()),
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
