//! The driver classes and URLs with which a connection could be made, best first.

use crate::bridge::address::{Address, IN_MEMORY, Place};
use crate::config::Endpoint;
use crate::model::{Error, Result};
use crate::profile::Profile;
use crate::profile::driver::Jdbc;

pub struct Candidate<'a> {
    /// `None` for whichever driver takes the URL.
    pub class: Option<&'a str>,
    pub url: String,
    pub is_file: bool,
}

/// The profile's classes, best first. Those made for the operator's URL come before the others.
pub fn classes<'a>(jdbc: &'a Jdbc, endpoint: &Endpoint) -> Vec<&'a str> {
    let mut classes: Vec<_> = jdbc.class.iter().map(String::as_str).collect();
    for fallback in &jdbc.fallbacks {
        if jdbc.class.as_ref() != Some(fallback) {
            classes.push(fallback);
        }
    }
    if let Some(url) = &endpoint.url {
        classes.sort_by_key(|class| {
            template(jdbc, Some(class)).map(scheme) != Some(scheme(url.expose()))
        });
    }
    if endpoint.socket().is_some() {
        classes.sort_by_key(|class| jdbc.socket_params(Some(class)).is_none());
    }
    classes
}

pub fn list<'a>(
    profile: &'a Profile,
    endpoint: &Endpoint,
    classes: &[&'a str],
) -> Result<Vec<Candidate<'a>>> {
    match &endpoint.url {
        Some(url) => Ok(for_url(&profile.jdbc, classes, url.expose().trim())),
        None if classes.is_empty() => Ok(vec![from_template(profile, endpoint, None)?]),
        None => classes
            .iter()
            .map(|class| from_template(profile, endpoint, Some(class)))
            .collect(),
    }
}

fn for_url<'a>(jdbc: &'a Jdbc, classes: &[&'a str], url: &str) -> Vec<Candidate<'a>> {
    let is_file = jdbc
        .file
        .url_pattern
        .as_ref()
        .is_some_and(|pattern| pattern.matches(url));
    let candidate = |class, url| Candidate {
        class,
        url,
        is_file,
    };
    let mut candidates: Vec<_> = classes
        .iter()
        .map(|class| candidate(Some(*class), url.to_owned()))
        .collect();
    candidates.push(candidate(None, url.to_owned()));
    // Drivers of one family take the same URL under their own prefixes.
    let prefixes: Vec<_> = classes
        .iter()
        .filter_map(|class| Some((*class, scheme(template(jdbc, Some(class))?))))
        .collect();
    if prefixes.iter().any(|(_, prefix)| *prefix == scheme(url)) {
        for (class, prefix) in prefixes {
            candidates.push(candidate(Some(class), url.replacen(scheme(url), prefix, 1)));
        }
    }
    candidates
}

fn from_template<'a>(
    profile: &Profile,
    endpoint: &Endpoint,
    class: Option<&'a str>,
) -> Result<Candidate<'a>> {
    let template = match (&endpoint.file, &profile.jdbc.file.url) {
        (Some(_), Some(for_file)) => for_file,
        _ => template(&profile.jdbc, class).ok_or_else(|| {
            Error::setup(format!(
                "The profile {:?} has no JDBC URL. Give --url jdbc:…, or another --type.",
                profile.name
            ))
        })?,
    };
    let url = Address::new(profile, endpoint)
        .fill(template, Place::Url)?
        .unwrap_or_default();
    let is_file = template.contains("{file") && !url.ends_with(IN_MEMORY);
    Ok(Candidate {
        class,
        url,
        is_file,
    })
}

fn template<'a>(jdbc: &'a Jdbc, class: Option<&str>) -> Option<&'a str> {
    let fallback = class.filter(|class| jdbc.class.as_deref() != Some(*class));
    fallback
        .and_then(|class| jdbc.drivers.get(class)?.url.as_deref())
        .or(jdbc.url.as_deref())
}

/// A URL's start, such as `jdbc:mysql`, which holds no secret.
pub fn scheme(url: &str) -> &str {
    let url = url.trim_start();
    let ends =
        url.match_indices(|character: char| !character.is_alphanumeric() && character != '-');
    &url[..ends.map(|(end, _)| end).nth(1).unwrap_or(url.len())]
}
