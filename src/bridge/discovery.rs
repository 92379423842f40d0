//! What this machine offers for reaching a database. Nothing here starts a JVM or loads a driver.

use super::jdbc::{self, JarSearch};
use super::odbc::{self, Installed};
use crate::config::Endpoint;
use crate::model::{Bridge, Error, Result};
use crate::platform::java::{self, Java};
use crate::profile::Profile;

/// Each error says where anydb looked and what to install.
#[derive(Debug)]
pub struct Survey {
    pub java: Result<Java>,
    pub jars: Result<JarSearch>,
    pub odbc: Result<Installed>,
    /// The ODBC driver that the source would name; empty if its DSN or connection string does that.
    pub odbc_driver: Result<String>,
    pub bridge: Result<Bridge>,
}

pub fn survey(profile: &Profile, endpoint: &Endpoint) -> Survey {
    Survey {
        java: java::find(endpoint.java.home.as_deref()),
        jars: jdbc::search_jars(profile, endpoint),
        odbc: odbc::installed(),
        odbc_driver: odbc::driver_name(profile, endpoint),
        bridge: choose(profile, endpoint),
    }
}

/// The bridge that `connect` would take: the one asked for, else the one whose driver is present.
/// JDBC comes first, since its drivers lose less of a value. The error says where anydb looked and
/// what to install.
pub fn choose(profile: &Profile, endpoint: &Endpoint) -> Result<Bridge> {
    let jdbc = || {
        let jars = jdbc::search_jars(profile, endpoint)?.required(profile);
        match (jars, java::find(endpoint.java.home.as_deref())) {
            (Err(no_jar), Err(no_java)) => Err(no_jar.advise(no_java.message)),
            (jars, java) => jars.and(java).map(|_| Bridge::Jdbc),
        }
    };
    let odbc = || odbc::driver_name(profile, endpoint).map(|_| Bridge::Odbc);
    let has_odbc_address = endpoint.dsn.is_some() || endpoint.connection_string.is_some();
    match endpoint.via {
        Some(Bridge::Jdbc) if has_odbc_address => Err(Error::setup(
            "A DSN or connection string is for ODBC. Drop it, or --via jdbc.",
        )),
        Some(Bridge::Odbc) if endpoint.url.is_some() => Err(Error::setup(
            "This --url is for JDBC. Drop --via odbc, or give a URL without jdbc:.",
        )),
        Some(Bridge::Jdbc) => jdbc(),
        Some(Bridge::Odbc) => odbc(),
        None if endpoint.url.is_some() => jdbc(),
        None if has_odbc_address || endpoint.odbc_driver.is_some() => odbc(),
        None if !endpoint.jars.is_empty() || profile.odbc.drivers.is_empty() => jdbc(),
        None if profile.jdbc.url.is_none() => odbc(),
        // Java reaches a Unix socket only from version 16, and not with every driver.
        None if endpoint.socket().is_some() => {
            odbc().or_else(|no_odbc| jdbc().map_err(|_| no_odbc))
        }
        None => jdbc().or_else(|no_jdbc| {
            odbc().map_err(|no_odbc| {
                Error::setup(format!(
                    "{} needs a JDBC or an ODBC driver; either will do.",
                    profile.title
                ))
                .advise(no_jdbc.message)
                .advise(no_odbc.message)
            })
        }),
    }
}
