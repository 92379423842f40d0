//! The drivers and DSNs that the driver manager knows.

use std::path::Path;

use crate::model::{Error, Result};
use crate::platform::{odbc, paths};
use crate::profile::Profile;

#[derive(Debug, Clone, Default)]
pub struct Installed {
    pub drivers: Vec<OdbcDriver>,
    pub sources: Vec<DataSource>,
}

#[derive(Debug, Clone)]
pub struct OdbcDriver {
    pub name: String,
    pub library: String,
}

#[derive(Debug, Clone)]
pub struct DataSource {
    pub name: String,
    pub driver: String,
}

/// Fails only if there is no driver manager.
pub fn installed() -> Result<Installed> {
    odbc::load_manager()?;
    let Ok(environment) = odbc_api::Environment::new() else {
        return Ok(Installed::default());
    };
    let drivers = environment
        .drivers()
        .unwrap_or_default()
        .into_iter()
        .map(|driver| {
            let library = driver
                .attributes
                .into_iter()
                .find(|(key, _)| key.eq_ignore_ascii_case("driver"));
            OdbcDriver {
                name: driver.description,
                library: library.unwrap_or_default().1,
            }
        });
    let sources = environment.data_sources().unwrap_or_default().into_iter();
    let sources = sources.map(|source| DataSource {
        name: source.server_name,
        driver: source.driver,
    });
    Ok(Installed {
        drivers: drivers.collect(),
        sources: sources.collect(),
    })
}

impl Installed {
    /// The name of the best registered driver for a profile; of several versions, the newest.
    pub fn driver_for(&self, profile: &Profile) -> Result<&str> {
        let best = |pattern: &String| {
            let fits = |driver: &&OdbcDriver| {
                let file = Path::new(&driver.library)
                    .file_name()
                    .unwrap_or_default()
                    .to_string_lossy();
                paths::fits(pattern, &driver.name) || paths::fits(pattern, &file)
            };
            self.drivers
                .iter()
                .filter(fits)
                .max_by_key(|driver| paths::version(Path::new(&driver.name)))
        };
        let found = profile
            .odbc
            .drivers
            .iter()
            .find_map(best)
            .map(|driver| driver.name.as_str());
        found.ok_or_else(|| {
            let names = Some(profile.odbc.drivers.join(" or ")).filter(|names| !names.is_empty());
            let names = names.map(|names| format!(" ({names})")).unwrap_or_default();
            Error::setup(format!(
                "No ODBC driver for {}{names} was found.",
                profile.title
            ))
            .advise(self.driver_advice(profile))
        })
    }

    pub fn driver_advice(&self, profile: &Profile) -> String {
        format!(
            "Looked in {}, which has: {}.\n{} Or give a driver's name or library with --odbc-driver, or a DSN with --dsn.",
            odbc::drivers_registry(),
            listed(self.drivers.iter().map(|driver| &driver.name)),
            profile
                .odbc
                .install
                .as_deref()
                .unwrap_or("Install the vendor's ODBC driver."),
        )
    }

    pub fn source_advice(&self) -> String {
        format!(
            "Looked in {}, where the DSNs are: {}.\nDefine the DSN there, or connect with --type, --host and --database.",
            odbc::sources_registry(),
            listed(self.sources.iter().map(|source| &source.name)),
        )
    }
}

fn listed<'a>(names: impl Iterator<Item = &'a String>) -> String {
    let names: Vec<_> = names.map(String::as_str).collect();
    if names.is_empty() {
        "none".into()
    } else {
        names.join(", ")
    }
}
