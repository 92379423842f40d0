//! What a source lets its callers do.

use std::fmt;

use super::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Permission {
    Read,
    Insert,
    Update,
    Delete,
    Ddl,
}

impl Permission {
    pub const ALL: [Self; 5] = [
        Self::Read,
        Self::Insert,
        Self::Update,
        Self::Delete,
        Self::Ddl,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Insert => "insert",
            Self::Update => "update",
            Self::Delete => "delete",
            Self::Ddl => "ddl",
        }
    }
}

/// A set of permissions. Reading is always in it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Permissions(u8);

impl Permissions {
    pub const READ: Self = Self(1 << Permission::Read as u8);
    pub const READ_WRITE: Self = Self::READ.with(Permission::Insert).with(Permission::Update);
    pub const FULL: Self = Self::READ_WRITE
        .with(Permission::Delete)
        .with(Permission::Ddl);

    #[must_use]
    pub const fn with(self, permission: Permission) -> Self {
        Self(self.0 | 1 << permission as u8)
    }

    #[must_use]
    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[must_use]
    pub fn intersection(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub fn has(self, permission: Permission) -> bool {
        self.with(permission) == self
    }

    pub fn covers(self, needed: Self) -> bool {
        self.union(needed) == self
    }

    pub fn can_write(self) -> bool {
        self != Self::READ
    }

    pub fn iter(self) -> impl Iterator<Item = Permission> {
        Permission::ALL
            .into_iter()
            .filter(move |permission| self.has(*permission))
    }

    /// The `--permission-mode` that gives this set.
    pub fn mode(self) -> &'static str {
        match self {
            Self::READ => "safe",
            Self::READ_WRITE => "readwrite",
            Self::FULL => "full",
            _ => "custom",
        }
    }

    /// `custom` grants nothing by itself: its permissions come as a list.
    pub fn from_mode(mode: &str) -> Result<Self> {
        match mode.trim().to_lowercase().as_str() {
            "safe" | "custom" => Ok(Self::READ),
            "readwrite" => Ok(Self::READ_WRITE),
            "full" => Ok(Self::FULL),
            _ => Err(Error::setup(format!(
                "Unknown permission mode {mode:?}. Use safe, readwrite, full or custom."
            ))),
        }
    }

    pub fn from_names<S: AsRef<str>>(names: &[S]) -> Result<Self> {
        names
            .iter()
            .map(|name| name.as_ref().trim())
            .filter(|name| !name.is_empty())
            .try_fold(Self::READ, |set, name| {
                let known = Permission::ALL
                    .into_iter()
                    .find(|p| p.name().eq_ignore_ascii_case(name));
                known.map(|permission| set.with(permission)).ok_or_else(|| {
                    Error::setup(format!(
                        "Unknown permission {name:?}. Use read, insert, update, delete or ddl."
                    ))
                })
            })
    }
}

impl fmt::Display for Permissions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &self
                .iter()
                .map(Permission::name)
                .collect::<Vec<_>>()
                .join(","),
        )
    }
}
