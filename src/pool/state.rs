//! What a session has on its connection, and what it is told when that is gone.

use super::call::OUTCOME_UNKNOWN;
use crate::model::{Error, Reason};

/// The state that ties a connection to its session.
#[derive(Debug, Clone, Copy, Default)]
pub struct SessionState {
    pub transaction: bool,
    /// Temporary tables or settings.
    pub settings: bool,
    /// A statement of the transaction failed.
    pub failed: bool,
    /// The transaction changed the schema.
    pub changed_schema: bool,
}

impl SessionState {
    pub fn is_anything(self) -> bool {
        self.transaction || self.settings
    }

    /// Whether the session may see another catalog than other sessions do.
    pub(crate) fn has_own_catalog(self) -> bool {
        self.changed_schema || self.settings
    }

    pub(super) fn without_transaction(self) -> Self {
        Self {
            settings: self.settings,
            ..Self::default()
        }
    }

    /// A sentence that says what `cause` cost the session.
    pub fn lost(self, cause: &str) -> String {
        let cost = match (self.transaction, self.settings) {
            (true, true) => {
                "its transaction was rolled back, and its temporary tables and settings are gone"
            }
            (true, false) => "its transaction was rolled back",
            (false, _) => "its temporary tables and settings are gone",
        };
        format!("{cause}: {cost}.")
    }
}

/// State that went away while its session still counted on it.
#[derive(Debug, Clone)]
pub(crate) struct Loss {
    pub account: String,
    /// A lost transaction fails every statement until ROLLBACK or BEGIN. Lost settings fail one.
    pub transaction: bool,
}

impl Loss {
    pub(super) fn of(state: SessionState, cause: &str) -> Option<Self> {
        state.is_anything().then(|| Self {
            account: state.lost(cause),
            transaction: state.transaction,
        })
    }

    pub(super) fn of_transaction(account: impl Into<String>) -> Self {
        Self {
            account: account.into(),
            transaction: true,
        }
    }

    pub(super) fn during_commit() -> Self {
        Self::of_transaction(format!(
            "The session's connection was lost during COMMIT. {OUTCOME_UNKNOWN}"
        ))
    }

    pub fn next_step(&self) -> &'static str {
        if self.transaction {
            "Every statement fails until you send ROLLBACK, or start again from BEGIN."
        } else {
            "Set them up again."
        }
    }

    /// What a later statement is answered with.
    pub(super) fn refusal(&self) -> Error {
        Error::refused(format!("{} This statement was not run.", self.account))
            .because(Reason::StateLost)
            .advise(self.next_step())
    }
}
