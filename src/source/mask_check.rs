//! Finds masks that match no column. A misspelt one hides nothing, and nothing else would show that.

use std::sync::Arc;

use super::Source;
use crate::language::sql::Policy;
use crate::model::Result;
use crate::pool::{Call, SessionId};
use crate::profile::commands::Language;
use crate::schema::Outline;

impl Source {
    pub(crate) fn unmatched_masks(&self, call: &Call, masks: &[String]) -> Result<Vec<String>> {
        let tables = self.tables(call)?;
        let listing = tables.listing()?;
        let (outlines, _) = self.catalog.outlines(call, &tables.visible(&listing))?;
        let mut unmatched = Vec::new();
        for mask in masks {
            let policy = Policy::new(std::slice::from_ref(mask), &[])?;
            let matches = |table: &Outline| {
                let mut names = listing.sharing_rows(&table.entry.name);
                names.push(table.entry.name.clone());
                table.columns.iter().any(|column| {
                    names
                        .iter()
                        .any(|name| policy.masks_column(name, &column.name))
                })
            };
            if !outlines.iter().any(matches) {
                unmatched.push(mask.clone());
            }
        }
        Ok(unmatched)
    }

    /// Logs them once the source has connected. Reading every table's columns can be slow, so no call waits for it.
    pub(crate) fn log_unmatched_masks(self: &Arc<Self>) {
        // Without SQL, the fields are known only from a sample.
        let has_columns = self
            .pool
            .connector
            .settled()
            .is_some_and(|settled| settled.profile.language == Language::Sql);
        if self.settings.masks.is_empty() || !has_columns || self.masks_checked.set(()).is_err() {
            return;
        }
        let source = self.clone();
        std::thread::spawn(move || {
            let (name, call) = (
                &source.settings.name,
                Call::new(SessionId::fresh(), source.settings.limits.timeout),
            );
            match source.unmatched_masks(&call, &source.settings.masks) {
                Ok(masks) => {
                    for mask in masks {
                        tracing::warn!(
                            "{name}: the mask {mask:?} matches no listed column, so it may hide nothing; check its spelling"
                        );
                    }
                }
                Err(error) => tracing::debug!("{name}: the masks were not checked: {error}"),
            }
        });
    }
}
