//! The labels that a dictionary gives a column's codes, as fields of an answer.

use serde_json::{Map, Value};

use crate::model::{TableColumn, TableName};
use crate::source::Tables;
use crate::source::knowledge::dictionaries::Dictionaries;

const MOST_LABELS: usize = 100;

/// Adds `labels` and `dictionary` to a column's object, for each code and label that `is_wanted`. Gives a
/// warning if the operator has named a dictionary that does not exist.
pub(super) fn add_labels(
    object: &mut Value,
    (tables, dictionaries): (&Tables<'_>, &Dictionaries),
    (table, column): (&TableName, &TableColumn),
    is_wanted: impl Fn(&str, &str) -> bool,
) -> Option<String> {
    if tables.masks_column(table, &column.name) {
        return None;
    }
    let link = match dictionaries.link(tables, table, &column.name, column.comment.as_deref()) {
        Ok(link) => link?,
        Err(error) => {
            return Some(
                [&[error.message][..], &dictionaries.warnings]
                    .concat()
                    .join(" "),
            );
        }
    };
    let wanted = || {
        link.dictionary
            .labels
            .iter()
            .filter(|(code, label)| is_wanted(code, label))
    };
    let shown = wanted()
        .take(MOST_LABELS)
        .map(|(code, label)| (code.clone(), label.as_str().into()));
    object["labels"] = shown.collect::<Map<_, _>>().into();
    object["dictionary"] = link.dictionary.name.as_str().into();
    if link.is_guessed {
        object["dictionaryGuessed"] = true.into();
    }
    if wanted().count() > MOST_LABELS {
        object["omittedLabels"] = (wanted().count() - MOST_LABELS).into();
    }
    None
}
