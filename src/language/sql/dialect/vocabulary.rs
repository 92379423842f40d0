//! The idioms that anydb recognises and the operations that they become, read from the files beside
//! this one.

use std::collections::HashMap;
use std::sync::LazyLock;

use indexmap::IndexMap;
use serde::Deserialize;

use super::super::words::listed;
use crate::profile::dialect::{Dialect, Family};
use crate::profile::guard::Words;

pub static IDIOMS: LazyLock<Idioms> = LazyLock::new(|| {
    toml::from_str(include_str!("idioms.toml")).expect("idioms.toml is read by every dialect test")
});

/// For each operation its signature, then pairs of a probe and its answer.
pub static OPERATIONS: LazyLock<IndexMap<String, Vec<String>>> = LazyLock::new(|| {
    toml::from_str(include_str!("operations.toml"))
        .expect("operations.toml is read by every dialect test")
});

#[derive(Deserialize)]
pub struct Idioms {
    pub forms: HashMap<String, Families>,
    pub misread: HashMap<String, Words>,
    pub types: HashMap<String, (Families, String)>,
    pub unit_arguments: HashMap<String, usize>,
    units: HashMap<String, String>,
    pub functions: HashMap<String, Meanings>,
    pub cautions: HashMap<String, Caution>,
    pub helpers: HashMap<String, (String, String)>,
    pub fields: IndexMap<String, String>,
    pub results: HashMap<String, String>,
}

impl Idioms {
    /// The usual name of a unit as `function` reads it.
    pub fn unit(&self, function: &str, written: &str) -> String {
        let find = |word: &str| {
            self.units
                .iter()
                .find(|(_, names)| listed(names, word))
                .map(|(unit, _)| unit.clone())
        };
        let written = written.trim().to_lowercase();
        find(&format!("{function}:{written}"))
            .or_else(|| find(&written))
            .unwrap_or(written)
    }
}

#[derive(Deserialize)]
pub struct Caution {
    pub text: String,
    #[serde(default)]
    pub nullable: bool,
    pub only: Option<Families>,
}

#[derive(Deserialize)]
#[serde(from = "Vec<String>")]
pub struct Meanings(pub Vec<(Families, String)>);

impl From<Vec<String>> for Meanings {
    fn from(list: Vec<String>) -> Self {
        Self(
            list.chunks_exact(2)
                .map(|pair| (pair[0].clone().into(), pair[1].clone()))
                .collect(),
        )
    }
}

const NAMES: [&str; 6] = ["standard", "mysql", "postgres", "oracle", "tsql", "sqlite"];

pub fn family_name(family: Family) -> &'static str {
    NAMES[family as usize]
}

/// A set of families.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(from = "String")]
pub struct Families(u8);

impl From<String> for Families {
    fn from(names: String) -> Self {
        Self(
            NAMES
                .iter()
                .enumerate()
                .filter(|(_, name)| listed(&names, name))
                .map(|(bit, _)| 1 << bit)
                .sum(),
        )
    }
}

impl Families {
    pub const NONE: Self = Self(0);
    /// Those that a model writes in: nobody writes the bare standard.
    pub const WRITTEN: Self = Self(0b11_1110);

    pub fn has(self, family: Family) -> bool {
        self.0 & (1 << family as u8) != 0
    }

    pub fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn names(self) -> impl Iterator<Item = &'static str> {
        NAMES
            .into_iter()
            .enumerate()
            .filter(move |(bit, _)| self.0 & (1 << bit) != 0)
            .map(|(_, name)| name)
    }
}

/// Whether a profile's list has this key, or its name without the count.
pub fn names(list: &Words, key: &str) -> bool {
    list.has(key) || key.split_once('/').is_some_and(|(name, _)| list.has(name))
}

pub fn lacks(dialect: &Dialect, key: &str) -> bool {
    names(&dialect.lacks, key)
}

/// Whether the engine is known to take an idiom of these families as they mean it.
pub fn has(dialect: &Dialect, key: &str, families: Families) -> bool {
    (families.has(dialect.family) || names(&dialect.also, key)) && !lacks(dialect, key)
}

/// Which of an idiom's meanings the engine is known to give it.
pub fn own_meaning(dialect: &Dialect, key: &str, meanings: &Meanings) -> Option<usize> {
    if let [(families, _)] = meanings.0.as_slice() {
        return if has(dialect, key, *families) {
            Some(0)
        } else {
            None
        };
    }
    if lacks(dialect, key) {
        return None;
    }
    let name = key.split('/').next().unwrap_or(key);
    let chosen = |family: &str| {
        [key, name]
            .iter()
            .any(|key| dialect.also.has(&format!("{key}:{family}")))
    };
    let position = |test: &dyn Fn(Families) -> bool| {
        meanings.0.iter().position(|(families, _)| test(*families))
    };
    let own = position(&|families| families.names().any(chosen))
        .or_else(|| position(&|families| families.has(dialect.family)));
    if own.is_none() && names(&dialect.also, key) {
        return Some(0);
    }
    own
}
