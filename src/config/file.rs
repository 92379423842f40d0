//! `anydb.toml`.

use std::collections::HashSet;
use std::path::Path;

use clap::Args;
use indexmap::IndexMap;
use serde::Deserialize;
use toml::{Spanned, Value};

use super::layer::{self, Layer};
use super::{ApiKey, Environment, ServerFlags, SourceFlags, TableNote};
use crate::model::{Error, Permissions, Result};
use crate::platform::folders;
use crate::profile::{line_at, parse_toml, read_text};

type Keys = IndexMap<Spanned<String>, Value>;
const NOTES: &str = "notes";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Written {
    server: Keys,
    defaults: Keys,
    sources: IndexMap<String, Keys>,
    keys: IndexMap<String, WrittenKey>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenKey {
    key: Spanned<String>,
    sources: Option<Vec<String>>,
    permissions: Option<Vec<String>>,
    permission_mode: Option<String>,
}

#[derive(Default)]
pub(super) struct ConfigFile {
    pub server: Layer,
    pub defaults: Layer,
    pub keys: Vec<ApiKey>,
    /// The variables that it takes values from.
    pub variables: Vec<String>,
    sources: Vec<SourceEntry>,
}

pub(super) struct SourceEntry {
    pub name: String,
    pub layer: Layer,
    pub notes: IndexMap<String, TableNote>,
}

impl ConfigFile {
    pub fn read(path: &Path, environment: &Environment) -> Result<Self> {
        let text = read_text(path)?;
        let written: Written = parse_toml(&path.display().to_string(), &text)?;
        let reader = Reader {
            path,
            text: &text,
            environment,
        };
        let mut names = HashSet::new();
        if let Some(name) = written
            .sources
            .keys()
            .find(|name| !names.insert(name.trim().to_ascii_lowercase()))
        {
            return Err(Error::setup(format!(
                "{}: two sources are called {name:?}, since names match in any letter case. Rename one.",
                path.display()
            )));
        }
        Ok(Self {
            variables: environment.used_by(&text),
            server: reader.layer::<ServerFlags>(written.server)?,
            defaults: reader.layer::<SourceFlags>(written.defaults)?,
            keys: written
                .keys
                .into_iter()
                .map(|(name, key)| reader.key(name, key))
                .collect::<Result<_>>()?,
            sources: written
                .sources
                .into_iter()
                .map(|(name, keys)| reader.source(name, keys))
                .collect::<Result<_>>()?,
        })
    }

    pub fn source_names(&self) -> Vec<&str> {
        self.sources
            .iter()
            .map(|entry| entry.name.as_str())
            .collect()
    }

    pub fn has_several_sources(&self) -> bool {
        self.sources.len() > 1
    }

    /// The sources of these names, or all for none.
    pub fn pick(&self, names: &[&str]) -> Result<Vec<&SourceEntry>> {
        let is_named =
            |entry: &SourceEntry, name: &str| entry.name.eq_ignore_ascii_case(name.trim());
        if let Some(name) = names
            .iter()
            .find(|name| !self.sources.iter().any(|entry| is_named(entry, name)))
        {
            return Err(Error::setup(match self.sources.is_empty() {
                true => format!(
                    "--source {name}: no file with sources is read. Name one with --config."
                ),
                false => format!(
                    "--source {name}: the configuration file has no such source. It has: {}.",
                    self.source_names().join(", ")
                ),
            }));
        }
        let is_picked = |entry: &&SourceEntry| {
            names.is_empty() || names.iter().any(|name| is_named(entry, name))
        };
        Ok(self.sources.iter().filter(is_picked).collect())
    }
}

struct Reader<'a> {
    path: &'a Path,
    text: &'a str,
    environment: &'a Environment,
}

impl Reader<'_> {
    fn wrong(&self, offset: usize, key: &str, cause: impl std::fmt::Display) -> Error {
        Error::setup(format!(
            "{}, line {}, key `{key}`: {cause}",
            self.path.display(),
            line_at(self.text, offset)
        ))
    }

    fn source(&self, name: String, mut keys: Keys) -> Result<SourceEntry> {
        let position = keys
            .keys()
            .position(|key| key.get_ref().eq_ignore_ascii_case(NOTES));
        let notes = match position.and_then(|position| keys.shift_remove_index(position)) {
            Some((key, notes)) => serde_path_to_error::deserialize(notes).map_err(|error| {
                self.wrong(
                    key.span().start,
                    &format!("{NOTES}.{}", error.path()),
                    error.inner().message(),
                )
            })?,
            None => IndexMap::new(),
        };
        Ok(SourceEntry {
            name: name.trim().to_owned(),
            layer: self.layer::<SourceFlags>(keys)?,
            notes,
        })
    }

    fn key(&self, name: String, written: WrittenKey) -> Result<ApiKey> {
        let wrong =
            |cause: String| self.wrong(written.key.span().start, &format!("keys.{name}"), cause);
        let permissions = match (&written.permissions, &written.permission_mode) {
            (Some(names), _) => Permissions::from_names(names),
            (None, Some(mode)) => Permissions::from_mode(mode),
            (None, None) => Ok(Permissions::FULL),
        };
        let secret = self
            .environment
            .expand(written.key.get_ref())
            .map_err(wrong)?
            .trim()
            .to_owned();
        if secret.is_empty() {
            return Err(wrong("the key is empty.".into()));
        }
        let permissions = permissions.map_err(|error| wrong(error.message))?;
        Ok(ApiKey {
            name,
            secret: secret.into(),
            sources: written.sources,
            permissions,
        })
    }

    fn layer<F: Args>(&self, keys: Keys) -> Result<Layer> {
        let flags = layer::command::<F>();
        let mut layer = Layer::default();
        for (key, value) in keys {
            let wrong = |cause: String| self.wrong(key.span().start, key.get_ref(), cause);
            let name = key.get_ref().trim().to_lowercase().replace('_', "-");
            let flag = flags.get_arguments().find(|flag| layer::spellings(flag).any(|known| known == name)).ok_or_else(|| {
                let nearest = flags.get_arguments().map(layer::long).min_by_key(|known| strsim::damerau_levenshtein(known, &name));
                let nearest = nearest.unwrap_or_default().replace('-', "_");
                wrong(format!("this section has no such key; the nearest is `{nearest}`. Keys are the flags' names, with underscores."))
            })?;
            let texts = texts(value).map_err(wrong)?;
            let mut values = texts
                .iter()
                .map(|text| self.environment.expand(text))
                .collect::<Result<Vec<_>, _>>()
                .map_err(wrong)?;
            if layer::long(flag) == "tables"
                && values
                    .iter()
                    .all(|value| value.replace(',', "").trim().is_empty())
            {
                return Err(wrong(
                    "an empty list would allow no table. Name some, or leave the key out.".into(),
                ));
            }
            for path in values
                .iter_mut()
                .filter(|value| layer::is_path(flag, value.trim()))
            {
                *path = self.beside_file(path.trim());
            }
            layer.set::<F>(flag, values).map_err(wrong)?;
        }
        Ok(layer)
    }

    /// Clients start anydb in any folder, so a relative path starts at the file.
    fn beside_file(&self, path: &str) -> String {
        let at_home = path
            .strip_prefix("~/")
            .and_then(|rest| Some(folders::home()?.join(rest)));
        at_home
            .unwrap_or_else(|| self.path.parent().unwrap_or(Path::new("")).join(path))
            .display()
            .to_string()
    }
}

/// A list gives a value for each item, and a table a `KEY=VALUE` for each key.
fn texts(value: Value) -> Result<Vec<String>, String> {
    let scalar = |value: Value| match value {
        Value::String(text) => Ok(text),
        Value::Array(_) | Value::Table(_) => {
            Err("lists and tables cannot be nested here. Quote a key that has dots.".to_owned())
        }
        other => Ok(other.to_string()),
    };
    match value {
        Value::Array(items) => items.into_iter().map(scalar).collect(),
        Value::Table(table) => table
            .into_iter()
            .map(|(key, value)| Ok(format!("{key}={}", scalar(value)?)))
            .collect(),
        other => Ok(vec![scalar(other)?]),
    }
}
