//! Statements that ask for a plan.

use super::dialect::probes::from_dual;
use super::policy::plan_could_quote;
use super::words::listed;
use crate::language::Runnable;
use crate::model::{Column, Error, Result, Value};
use crate::profile::Profile;

/// With one of these, an EXPLAIN runs its statement.
const RUNNING_WORDS: &str = "analyze analyse performance profile";
const CANARY_VALUE: i64 = 73_519;

impl Runnable {
    /// This admitted read behind the profile's words for "only plan it".
    pub fn planned(&self, profile: &Profile) -> Result<Self> {
        let Some(prefix) = &profile.explain.prefix else {
            return Err(Error::refused(format!(
                "The profile of {} has no [explain] section, so there is no way to ask for a plan.",
                profile.title
            )));
        };
        let lower = prefix.as_str().to_lowercase();
        let mut words = lower.split(|c: char| !c.is_alphanumeric());
        if let Some(word) = words.find(|word| listed(RUNNING_WORDS, word)) {
            return Err(Error::setup(format!(
                "The profile's explain.prefix has {}, which would run the query. Take it out.",
                word.to_uppercase()
            )));
        }
        // Any other first word could be taken for an option, such as ANALYZE, which runs the
        // statement.
        if !self.traits.is_query || !self.reads_only() {
            return Err(Error::refused(
                "Give explain_query a SELECT, without EXPLAIN before it.",
            ));
        }
        if let Some(column) = &self.traits.masked_in_plan {
            return Err(plan_could_quote(column));
        }
        Ok(behind_prefix(profile, self.text(), self.params()))
    }
}

fn behind_prefix(profile: &Profile, text: &str, params: &[Value]) -> Runnable {
    let prefix = profile.explain.prefix.as_ref();
    let text = format!("{} {text}", prefix.map_or("", |prefix| prefix.as_str()));
    Runnable::new(text.trim_start().to_owned(), params.to_vec(), true)
}

/// A harmless query whose own result cannot be mistaken for its plan.
pub(crate) struct Canary;

impl Canary {
    pub fn planned(profile: &Profile, with_param: bool) -> Runnable {
        // A plan may quote the sum's terms, but only a run gives it as a whole row.
        let query = format!("SELECT {} + 1 AS n{}", CANARY_VALUE - 1, from_dual(profile));
        if with_param {
            let query = format!("SELECT n FROM ({query}) t WHERE n > ?");
            behind_prefix(profile, &query, &[Value::Int(0)])
        } else {
            behind_prefix(profile, &query, &[])
        }
    }

    pub fn has_run(columns: &[Column], rows: &[Vec<Value>]) -> bool {
        let is_value = |cell: &Value| {
            let number = cell.text().and_then(|text| text.trim().parse::<f64>().ok());
            number == Some(CANARY_VALUE as f64)
        };
        columns.len() == 1 && rows.iter().flatten().any(is_value)
    }
}
