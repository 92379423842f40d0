//! Reads `anydb.toml` into layers of settings. An error names its line and key.

use std::collections::HashSet;
use std::path::Path;

use clap::Args;
use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::{Spanned, Value};

use super::key::{Key, keys};
use super::layer::Layer;
use super::pasted_url::with_absolute_file;
use super::{ApiKey, Environment, ServerFlags, SourceKeys, TableNote};
use crate::model::{Error, Permissions, Result};
use crate::platform::folders;
use crate::profile::{line_at, parse_toml, read_text};

type Section = IndexMap<Spanned<String>, Value>;
const NOTES: &str = "notes";
const DICTIONARIES: &str = "dictionaries";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Written {
    server: Section,
    defaults: Section,
    sources: IndexMap<String, Section>,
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
    pub dictionaries: Vec<super::DictionaryTable>,
}

impl ConfigFile {
    pub fn read(path: &Path, environment: &Environment) -> Result<Self> {
        let text = read_text(path)?;
        let written: Written = parse_toml(&path.display().to_string(), &text)?;
        let reader = FileReader {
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
            defaults: reader.layer::<SourceKeys>(written.defaults)?,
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
            if self.sources.is_empty() {
                return Err(Error::setup(format!(
                    "--source {name}: no file with sources is read. Name one with --config."
                )));
            }
            return Err(Error::setup(format!(
                "--source {name}: the configuration file has no such source. It has: {}.",
                self.source_names().join(", ")
            )));
        }
        let is_picked = |entry: &&SourceEntry| {
            names.is_empty() || names.iter().any(|name| is_named(entry, name))
        };
        Ok(self.sources.iter().filter(is_picked).collect())
    }
}

struct FileReader<'a> {
    path: &'a Path,
    text: &'a str,
    environment: &'a Environment,
}

impl FileReader<'_> {
    fn wrong(&self, offset: usize, key: &str, cause: impl std::fmt::Display) -> Error {
        Error::setup(format!(
            "{}, line {}, key `{key}`: {cause}",
            self.path.display(),
            line_at(self.text, offset)
        ))
    }

    fn source(&self, name: String, mut keys: Section) -> Result<SourceEntry> {
        Ok(SourceEntry {
            name: name.trim().to_owned(),
            notes: self.take_section(&mut keys, NOTES)?,
            dictionaries: self.take_section(&mut keys, DICTIONARIES)?,
            layer: self.layer::<SourceKeys>(keys)?,
        })
    }

    /// Takes out a key that is no flag, and has a structure of its own.
    fn take_section<T: DeserializeOwned + Default>(
        &self,
        keys: &mut Section,
        name: &str,
    ) -> Result<T> {
        let position = keys
            .keys()
            .position(|key| key.get_ref().eq_ignore_ascii_case(name));
        let Some((key, value)) = position.and_then(|position| keys.shift_remove_index(position))
        else {
            return Ok(T::default());
        };
        serde_path_to_error::deserialize(value).map_err(|error| {
            self.wrong(
                key.span().start,
                &format!("{name}.{}", error.path()),
                error.inner().message(),
            )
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

    fn layer<F: Args + DeserializeOwned>(&self, section: Section) -> Result<Layer> {
        let known = keys::<F>();
        let mut layer = Layer::default();
        for (name, value) in section {
            let wrong = |cause: String| self.wrong(name.span().start, name.get_ref(), cause);
            let key = find_key(&known, name.get_ref()).map_err(wrong)?;
            let values = self.values(key, value).map_err(wrong)?;
            layer.set::<F>(key, values).map_err(wrong)?;
        }
        Ok(layer)
    }

    /// A key's values, with variables filled in and paths resolved.
    fn values(&self, key: &Key, written: Value) -> Result<Vec<String>, String> {
        let mut values = Vec::new();
        for text in texts(written)? {
            let value = self.environment.expand(&text)?;
            if key.is_path(value.trim()) {
                values.push(self.beside_file(value.trim()));
            } else if key.takes_url()
                && let Some(url) = with_absolute_file(&value, self.folder())
            {
                values.push(url);
            } else {
                values.push(value);
            }
        }
        let is_blank = |value: &String| value.replace(',', "").trim().is_empty();
        if key.name() == "tables" && values.iter().all(is_blank) {
            return Err(
                "an empty list would allow no table. Name some, or leave the key out.".into(),
            );
        }
        Ok(values)
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    /// Clients start anydb in any folder, so a relative path starts at the file.
    fn beside_file(&self, path: &str) -> String {
        let at_home = path
            .strip_prefix("~/")
            .and_then(|rest| Some(folders::home()?.join(rest)));
        at_home
            .unwrap_or_else(|| self.folder().join(path))
            .display()
            .to_string()
    }
}

fn find_key<'a>(known: &'a [Key], written: &str) -> Result<&'a Key, String> {
    let name = written.trim().to_lowercase().replace('_', "-");
    if let Some(key) = known
        .iter()
        .find(|key| key.spellings().any(|spelling| spelling == name))
    {
        return Ok(key);
    }
    let nearest = known
        .iter()
        .map(Key::name)
        .min_by_key(|other| strsim::damerau_levenshtein(other, &name));
    Err(format!(
        "this section has no such key; the nearest is `{}`. Keys are the flags' names, with underscores.",
        nearest.unwrap_or_default().replace('-', "_")
    ))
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
