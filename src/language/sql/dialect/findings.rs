//! What a walk over a statement found, and has to tell the caller.

use indexmap::IndexSet;

use super::vocabulary::Families;

/// A message names no more idioms than this.
const MAX_NAMED: usize = 5;

/// What the engine would do with an idiom as it is written.
#[derive(Clone, Copy, PartialEq)]
pub enum Reception {
    Accepted,
    /// It would run, in another sense.
    Misread,
    Rejected,
}

pub struct Findings {
    /// The families that have every idiom met so far.
    pub families: Families,
    /// Whether the engine does not take one of them as it is meant.
    pub is_foreign: bool,
    /// Whether it would answer one of them with an error.
    pub is_rejected: bool,
    pub warnings: IndexSet<String>,
    /// Idioms that the engine does not take and that have no faithful form on it.
    pub untranslated: IndexSet<String>,
}

impl Findings {
    pub fn new() -> Self {
        Self {
            families: Families::WRITTEN,
            is_foreign: false,
            is_rejected: false,
            warnings: IndexSet::new(),
            untranslated: IndexSet::new(),
        }
    }

    /// Notes that the statement uses an idiom of these families.
    pub fn note(&mut self, families: Families, reception: Reception) {
        self.families = self.families.and(families);
        self.is_foreign |= reception != Reception::Accepted;
        self.is_rejected |= reception == Reception::Rejected;
    }

    /// Notes something that the engine rejects, and that is no sign of any one family.
    pub fn note_rejected(&mut self) {
        self.note(Families::WRITTEN, Reception::Rejected);
    }

    pub fn warn(&mut self, text: impl Into<String>) {
        self.warnings.insert(text.into());
    }

    pub fn note_untranslated(&mut self, idiom: &str) {
        if self.untranslated.len() < MAX_NAMED {
            self.untranslated.insert(idiom.to_uppercase());
        }
    }

    /// Passes a translation on, and notes the idiom if there is none.
    pub fn or_untranslated<T>(&mut self, idiom: &str, translation: Option<T>) -> Option<T> {
        if translation.is_none() {
            self.note_untranslated(idiom);
        }
        translation
    }
}
