//! Which ODBC driver a source will load, and what the profile knows of that one.

use std::path::Path;

use super::installed::installed;
use crate::platform::paths;
use crate::profile::driver::{Odbc, OdbcDriverTraits, Params, Tls};

pub struct ChosenDriver<'a> {
    /// Its registered name or its library, for messages.
    pub name: String,
    odbc: &'a Odbc,
    traits: Vec<&'a OdbcDriverTraits>,
}

impl<'a> ChosenDriver<'a> {
    /// `settings` are those of the connection string, where the first `Driver` or `DSN` decides.
    pub fn new(odbc: &'a Odbc, settings: &[(String, String)]) -> Self {
        let is = |key: &str, name: &str| key.eq_ignore_ascii_case(name);
        let installed = installed().unwrap_or_default();
        let name = match settings
            .iter()
            .find(|(key, _)| is(key, "driver") || is(key, "dsn"))
        {
            Some((key, value)) if is(key, "driver") => unbraced(value),
            Some((_, dsn)) => {
                let source = installed
                    .sources
                    .iter()
                    .find(|source| is(&source.name, unbraced(dsn)));
                source.map_or(dsn.as_str(), |source| &source.driver)
            }
            None => "",
        };
        let registered = installed
            .drivers
            .iter()
            .find(|driver| is(&driver.name, name));
        let library = Path::new(registered.map_or(name, |driver| &driver.library));
        let file = library.file_name().unwrap_or_default().to_string_lossy();
        let fits = |pattern: &String| paths::fits(pattern, name) || paths::fits(pattern, &file);
        let traits = odbc
            .by_driver
            .values()
            .filter(|traits| traits.matches.iter().any(fits));
        Self {
            name: name.to_owned(),
            odbc,
            traits: traits.collect(),
        }
    }

    pub fn tls(&self) -> Option<&'a Tls> {
        self.traits
            .iter()
            .find_map(|traits| traits.tls.as_ref())
            .or(self.odbc.tls.as_ref())
    }

    pub fn params(&self) -> impl Iterator<Item = &'a Params> {
        self.traits.iter().map(|traits| &traits.params)
    }

    pub fn is_narrow(&self) -> bool {
        self.traits.iter().any(|traits| traits.narrow)
    }

    pub fn fetches_blocks(&self) -> bool {
        self.traits.iter().any(|traits| traits.block_cursors)
    }

    /// The keys that it reads, if the profile lists them.
    pub fn keys(&self) -> Option<&'a crate::profile::guard::Words> {
        self.traits.iter().find_map(|traits| traits.keys.as_ref())
    }
}

/// A driver's name, without the braces that a connection string may put around it.
pub fn unbraced(name: &str) -> &str {
    name.strip_prefix('{')
        .and_then(|name| name.strip_suffix('}'))
        .unwrap_or(name)
}
