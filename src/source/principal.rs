//! Who is calling, and what that caller may do on each source.

use crate::config::{ApiKey, Limits, SourceSettings};
use crate::language::sql::Policy;
use crate::model::Permissions;

#[derive(Debug, Clone)]
pub(crate) struct Principal {
    /// What the audit log calls the caller.
    pub name: String,
    /// The most that the caller may do on any source.
    pub permissions: Permissions,
    /// The configured sources that it may use; `None` for all.
    pub sources: Option<Vec<String>>,
}

/// One principal's policy on one source. Every tool reads its rights from here.
#[derive(Clone, Copy)]
pub(crate) struct Grant<'a> {
    pub permissions: Permissions,
    /// The tables in scope, and the masks.
    pub policy: &'a Policy,
    pub limits: Limits,
}

impl Principal {
    /// A caller with no key, whom only each source's own settings limit.
    pub fn unrestricted(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            permissions: Permissions::FULL,
            sources: None,
        }
    }

    pub fn of_key(key: &ApiKey) -> Self {
        Self {
            name: key.name.clone(),
            permissions: key.permissions,
            sources: key.sources.clone(),
        }
    }

    pub fn may_use(&self, source: &str) -> bool {
        let is_source = |name: &String| name.trim().eq_ignore_ascii_case(source);
        self.sources
            .as_ref()
            .is_none_or(|names| names.iter().any(is_source))
    }

    /// A principal can narrow what a source allows, and never widen it.
    pub fn permissions_on(&self, source: &SourceSettings) -> Permissions {
        source.permissions.intersection(self.permissions)
    }

    pub fn grant<'a>(&self, source: &SourceSettings, policy: &'a Policy) -> Grant<'a> {
        Grant {
            permissions: self.permissions_on(source),
            policy,
            limits: source.limits,
        }
    }
}
