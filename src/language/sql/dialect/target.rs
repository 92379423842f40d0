//! What the engine takes as written.

use super::vocabulary::{self, IDIOMS};
use crate::profile::Profile;
use crate::profile::dialect::Dialect;
use crate::profile::syntax::Syntax;

/// A `form` is a key of `[forms]` in idioms.toml; a `key` is that of any idiom there.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub dialect: &'a Dialect,
    pub syntax: &'a Syntax,
    /// Whether the engine has rejected the statement once.
    pub is_retry: bool,
}

impl<'a> Target<'a> {
    pub fn new(profile: &'a Profile, is_retry: bool) -> Self {
        Self {
            dialect: &profile.dialect,
            syntax: &profile.syntax,
            is_retry,
        }
    }

    /// Whether the engine is known to have a form.
    pub fn supports(&self, form: &str) -> bool {
        vocabulary::has(self.dialect, form, IDIOMS.forms[form])
    }

    /// Whether the profile says that the engine rejects an idiom, or reads it in another sense.
    pub fn lacks(&self, key: &str) -> bool {
        vocabulary::lacks(self.dialect, key)
    }

    /// Whether an idiom that the engine is not known to take goes as written for now.
    pub fn tries_first(&self, key: &str) -> bool {
        self.dialect.try_first && !self.is_retry && !self.lacks(key)
    }

    /// Whether a form would go as written.
    pub fn accepts(&self, form: &str) -> bool {
        self.supports(form) || self.tries_first(form)
    }

    /// Whether the engine runs an idiom that it lacks without an error, but in another sense.
    pub fn misreads(&self, key: &str) -> bool {
        let family = IDIOMS
            .misread
            .get(vocabulary::family_name(self.dialect.family));
        family.is_some_and(|keys| vocabulary::names(keys, key))
    }
}
