//! The drivers and DSNs that the driver manager knows.

use std::path::Path;

use odbc_api::sys::{self, FetchOrientation, HEnv, SqlReturn};
use parking_lot::Mutex;

use super::handle::{environment, succeeded};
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

/// `SQLDrivers` or `SQLDataSources`, which have one signature.
type Lister = unsafe extern "system" fn(
    HEnv,
    FetchOrientation,
    *mut u8,
    i16,
    *mut i16,
    *mut u8,
    i16,
    *mut i16,
) -> SqlReturn;

/// Fails only if there is no driver manager.
pub fn installed() -> Result<Installed> {
    let driver = |(name, attributes): (String, String)| {
        let mut pairs = attributes
            .split('\0')
            .filter_map(|pair| pair.split_once('='));
        let library = pairs.find(|(key, _)| key.trim().eq_ignore_ascii_case("driver"));
        OdbcDriver {
            name,
            library: library.unwrap_or_default().1.trim().to_owned(),
        }
    };
    let source = |(name, driver)| DataSource { name, driver };
    Ok(Installed {
        drivers: list(sys::SQLDrivers)?.into_iter().map(driver).collect(),
        sources: list(sys::SQLDataSources)?.into_iter().map(source).collect(),
    })
}

/// Each entry's name and details. unixODBC writes past a buffer that is just large enough, so
/// these have room to spare.
fn list(lister: Lister) -> Result<Vec<(String, String)>> {
    const ROOM: i16 = 8192;
    // The environment keeps the listing's position.
    static LISTING: Mutex<()> = Mutex::new(());
    let (environment, _listing) = (environment()?.as_henv(), LISTING.lock());
    let (mut entries, mut direction) = (Vec::new(), FetchOrientation::First);
    loop {
        let [mut name, mut details] = [(); 2].map(|()| vec![0; 2 * ROOM as usize]);
        // SAFETY: the environment is live, and the buffers are larger than stated.
        let code = unsafe {
            lister(
                environment,
                direction,
                name.as_mut_ptr(),
                ROOM,
                &mut 0,
                details.as_mut_ptr(),
                ROOM,
                &mut 0,
            )
        };
        if !succeeded(code) {
            return Ok(entries);
        }
        let text = |bytes: &[u8]| {
            let end = memchr::memmem::find(bytes, &[0, 0]).unwrap_or(bytes.len());
            String::from_utf8_lossy(&bytes[..end]).into_owned()
        };
        entries.push((text(&name), text(&details)));
        direction = FetchOrientation::Next;
    }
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
