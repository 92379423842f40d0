//! Writes the profile override that mends what `doctor` found.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use toml::{Table, Value};

use super::{Finding, ProbeTarget, Prober, Status, dialect};
use crate::language::sql::{Fault, probes};
use crate::model::{Error, Result};
use crate::profile::Profile;
use crate::profile::commands::Language;

const MOST_OVERRIDES: usize = 99;

/// The new file, or `None` if nothing was found that a profile can mend.
pub(super) fn write_override(
    target: &ProbeTarget,
    findings: &[Finding],
    folder: &Path,
) -> Result<Option<PathBuf>> {
    if !target.speaks_sql() {
        return Ok(None);
    }
    let keys = mending_keys(target, findings)?;
    if keys.is_empty() {
        return Ok(None);
    }
    let (name, server) = (&target.settled.profile.name, &target.settled.server);
    let exactly = |text: &str| format!("^{}$", regex::escape(text));
    let (product, version) = (exactly(&server.product), exactly(&server.version));
    let mut variant = toml::toml! {
        name = "mended by doctor"
        when = { product = product, version = version }
    };
    variant.extend(keys);
    let (name, variants) = (name.as_str(), vec![variant]);
    let profile = toml::toml! {
        name = name
        extends = name
        variants = variants
    };
    let text = format!(
        "# What `anydb doctor --report` found to differ on one version of this server.\n\
         # Each spelling gave the right answers. An empty one has no known form there.\n{profile}"
    );
    create(folder, name, &text).map(Some)
}

fn mending_keys(target: &ProbeTarget, findings: &[Finding]) -> Result<Table> {
    let has_failed = |start: &str| {
        let mut failures = findings.iter().filter(|found| found.status == Status::Fail);
        failures.any(|found| found.check.starts_with(start))
    };
    let registry = &target.source.settings.registry;
    let others: Vec<Profile> = registry
        .all()
        .filter(|other| other.language == Language::Sql)
        .collect();
    let prober = Prober::new(target)?;
    let mut dialect = Table::new();
    if has_failed("smoke") {
        dialect = prober.dialect(&target.settled.profile)?;
    }
    dialect.extend(right_spellings(target, &prober, &others)?);
    let mut keys = Table::from_iter([("dialect".to_owned(), dialect.into())]);
    if has_failed("metadata") {
        keys.insert("metadata".into(), prober.metadata(&others)?.into());
    }
    keys.retain(|_, section| section.as_table().is_some_and(|own| !own.is_empty()));
    Ok(keys)
}

/// The `spell` and `formats` tables that replace the faulty ones.
fn right_spellings(target: &ProbeTarget, prober: &Prober<'_>, others: &[Profile]) -> Result<Table> {
    let (spellings, mut subjects) = dialect::settle_all(target)?;
    subjects.retain(|subject| !matches!(spellings.fault(subject), None | Some(Fault::NoForm)));
    let mut tables = Table::new();
    if subjects.is_empty() {
        return Ok(tables);
    }
    let mut found = prober.spellings(spellings.profile(), others)?;
    for subject in &subjects {
        let [section, key] = probes::profile_key(subject);
        let is_at_fault = !matches!(spellings.fault(subject), Some(Fault::RestsOnAnother));
        // A field that has no format code is computed.
        let no_code = (key != subject && is_at_fault).then(|| Value::from(""));
        if let Some(spelling) = found.remove(subject).or(no_code)
            && let Value::Table(own) = tables.entry(section).or_insert(Table::new().into())
        {
            own.insert(key.to_owned(), spelling);
        }
    }
    Ok(tables)
}

/// Files load in the order of their names, and this one must follow those that it builds on.
fn create(folder: &Path, profile: &str, text: &str) -> Result<PathBuf> {
    for number in 1..=MOST_OVERRIDES {
        let path = folder.join(format!("zz-doctor-{profile}-{number:02}.toml"));
        let file = std::fs::File::create_new(&path);
        match file.and_then(|mut file| file.write_all(text.as_bytes())) {
            Ok(()) => return Ok(path),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            Err(error) => {
                return Err(Error::setup(format!(
                    "Cannot write {}: {error}",
                    path.display()
                )));
            }
        }
    }
    Err(Error::setup(format!(
        "{} already has {MOST_OVERRIDES} overrides from doctor. Merge or remove them.",
        folder.display()
    )))
}
