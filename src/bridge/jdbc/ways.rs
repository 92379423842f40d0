//! The driver classes, URLs and properties with which to try a connection.

use crate::bridge::address::{Address, IN_MEMORY, Place};
use crate::config::Endpoint;
use crate::model::{Error, Result};
use crate::profile::Profile;
use crate::profile::driver::{Jdbc, Params};

pub struct Way<'a> {
    /// `None` for whichever driver takes the URL.
    pub class: Option<&'a str>,
    pub url: String,
    pub properties: Params,
}

/// The profile's classes, best first. Those made for the operator's URL come before the others.
pub fn classes<'a>(jdbc: &'a Jdbc, endpoint: &Endpoint) -> Vec<&'a str> {
    let mut classes: Vec<_> = jdbc.class.iter().map(String::as_str).collect();
    classes.extend(
        jdbc.fallbacks
            .iter()
            .filter(|class| jdbc.class.as_ref() != Some(*class))
            .map(String::as_str),
    );
    if let Some(url) = &endpoint.url {
        classes.sort_by_key(|class| {
            template(jdbc, Some(class)).map(scheme) != Some(scheme(url.expose()))
        });
    }
    classes
}

pub fn ways<'a>(
    profile: &'a Profile,
    endpoint: &Endpoint,
    read_only: bool,
) -> Result<Vec<Way<'a>>> {
    let jdbc = &profile.jdbc;
    let address = Address::new(profile, endpoint);
    let classes: Vec<_> = classes(jdbc, endpoint).into_iter().map(Some).collect();
    let mut tries = Vec::new();
    if let Some(url) = &endpoint.url {
        let url = url.expose().trim();
        let is_file = jdbc
            .file
            .url_pattern
            .as_ref()
            .is_some_and(|pattern| pattern.matches(url));
        tries.extend(
            classes
                .iter()
                .chain([&None])
                .map(|class| (*class, url.to_owned(), is_file)),
        );
        // Drivers of one family take the same URL under their own prefixes.
        let prefixes = classes
            .iter()
            .filter_map(|class| Some((*class, scheme(template(jdbc, *class)?))));
        if prefixes.clone().any(|(_, prefix)| prefix == scheme(url)) {
            tries.extend(
                prefixes
                    .map(|(class, prefix)| (class, url.replacen(scheme(url), prefix, 1), is_file)),
            );
        }
    } else {
        for class in if classes.is_empty() {
            vec![None]
        } else {
            classes
        } {
            let for_file = jdbc.file.url.as_deref().filter(|_| endpoint.file.is_some());
            let template = for_file.or_else(|| template(jdbc, class)).ok_or_else(|| {
                Error::setup(format!(
                    "The profile {:?} has no JDBC URL. Give --url jdbc:…, or another --type.",
                    profile.name
                ))
            })?;
            let url = address.fill(template, Place::Url)?.unwrap_or_default();
            let is_file = template.contains("{file") && !url.ends_with(IN_MEMORY);
            tries.push((class, url, is_file));
        }
    }

    let way = |(class, url, is_file): (Option<&'a str>, String, bool)| {
        let layers = [
            Some(&jdbc.params),
            class
                .and_then(|class| jdbc.drivers.get(class))
                .map(|driver| &driver.params),
            (is_file && !endpoint.create).then_some(&jdbc.file.params),
            (is_file && read_only).then_some(&jdbc.file.read_only_params),
            read_only.then_some(&profile.read_only.jdbc_params),
        ];
        let mut properties = Params::new();
        for (key, template) in layers
            .into_iter()
            .flatten()
            .flatten()
            .filter(|(key, _)| !sets(&url, key))
        {
            properties.extend(
                address
                    .fill(template, Place::Property)?
                    .map(|value| (key.clone(), value)),
            );
        }
        for (key, value) in &endpoint.params {
            properties.retain(|own, _| !own.eq_ignore_ascii_case(key));
            properties.insert(key.clone(), value.expose().to_owned());
        }
        Ok(Way {
            class,
            url,
            properties,
        })
    };
    tries.into_iter().map(way).collect()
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

/// Whether a URL has its own value for a property, which then wins.
fn sets(url: &str, key: &str) -> bool {
    url.split(['?', '&', ';', ':'])
        .filter_map(|setting| setting.split_once('='))
        .any(|(own, _)| own.eq_ignore_ascii_case(key))
}
