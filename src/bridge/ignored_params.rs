//! Drivers pass over a parameter that they do not know, and say nothing.

use std::collections::BTreeSet;

use parking_lot::Mutex;

use crate::model::{Error, Result};

/// Each connection of a pool would repeat the warning.
static LOGGED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// Warns of a parameter that the driver will ignore. One that asks for encryption fails the connection.
pub(super) fn report<'a>(
    driver: &str,
    key: &str,
    value: &str,
    known: impl Iterator<Item = &'a str>,
) -> Result<()> {
    let name = key.to_lowercase();
    let is_off = ["false", "0", "no", "off", "disable", "disabled"]
        .contains(&value.trim().to_lowercase().as_str());
    if !is_off
        && ["ssl", "tls", "encrypt", "channel_binding"]
            .iter()
            .any(|word| name.contains(word))
    {
        return Err(Error::setup(format!(
            "The driver {driver} would ignore the parameter {key}, and might connect without the protection that it asks for."
        ))
        .advise("Remove it, and set up TLS with --ssl-mode, --ssl-ca, --ssl-cert and --ssl-key, whose files must be in PEM form."));
    }
    let distance = |other: &&str| strsim::damerau_levenshtein(&other.to_lowercase(), &name);
    let hint = match known.min_by_key(distance) {
        Some(nearest) if distance(&nearest) <= 2 => {
            format!("; the nearest that it knows is {nearest}")
        }
        _ => String::new(),
    };
    warn_once(format!(
        "the driver {driver} ignores the parameter {key}{hint}"
    ));
    Ok(())
}

pub(super) fn warn_once(warning: String) {
    if LOGGED.lock().insert(warning.clone()) {
        tracing::warn!("{warning}");
    }
}
