//! `remember`: keeps a query or a fact that proved right, for later searches.

use serde_json::json;

use super::{Context, Impact, Offer, Param, Reply, Tool};
use crate::bridge::{Fetch, Rows};
use crate::language::without_credentials;
use crate::model::{Error, Result};
use crate::source::Query;
use crate::source::knowledge::memory::Entry;

const LONGEST_QUESTION: usize = 500;
const LONGEST_QUERY: usize = 8_000;
const LONGEST_NOTE: usize = 1_000;

pub struct Remember;

impl Tool for Remember {
    fn name(&self) -> &str {
        "remember"
    }

    fn description(&self, _: &Offer) -> String {
        "Keep a question with the SELECT that answered it, or a fact as `note`. Later searches show it.".into()
    }

    fn params(&self, _: &Offer) -> Vec<Param> {
        vec![
            Param::text("question", "").required(),
            Param::text("query", ""),
            Param::text("note", ""),
        ]
    }

    fn impact(&self, _: &Offer) -> Impact {
        Impact::Adds
    }

    fn reply(&self, context: &Context) -> Result<Reply> {
        let source = context.source()?;
        context.arguments.required_text("question")?;
        let entry = Entry {
            question: bounded(context, "question", LONGEST_QUESTION)?.unwrap_or_default(),
            query: bounded(context, "query", LONGEST_QUERY)?,
            note: bounded(context, "note", LONGEST_NOTE)?,
            author: Some(context.caller.principal().name.clone()),
            time: Some(format!("{:.0}", jiff::Timestamp::now())),
            shared: false,
        };
        match (&entry.query, &entry.note) {
            (Some(text), _) => prove(context, text)?,
            (None, Some(_)) => source.audit_start(&context.work)?,
            (None, None) => {
                return Err(Error::input("There is nothing to remember.")
                    .advise("Give `query`, `note` or both."));
            }
        }
        let memory = &source.knowledge.memory;
        memory.add(entry)?;
        let warning = "This source has no memory file, so it is kept only until anydb ends.";
        Ok(
            json!({ "remembered": true, "warnings": (!memory.is_lasting()).then_some([warning]) })
                .into(),
        )
    }
}

fn bounded(context: &Context, name: &str, longest: usize) -> Result<Option<String>> {
    let text = context
        .arguments
        .text(name)?
        .map(|text| text.trim().to_owned());
    if text
        .as_ref()
        .is_some_and(|text| text.chars().count() > longest)
    {
        return Err(Error::refused(format!(
            "`{name}` is over the limit of {longest} characters."
        ))
        .advise("Shorten it."));
    }
    Ok(text.filter(|text| !text.is_empty()))
}

/// The query must pass the guard as a read, and run.
fn prove(context: &Context, text: &str) -> Result<()> {
    let tables = context.tables()?;
    if without_credentials(Some(&tables.settled.profile), text) != text {
        return Err(Error::refused(
            "The query names a credential, so it is not written to a file.",
        ));
    }
    context.work.trace.lock().writes_file = true;
    let fetch = Fetch {
        max_rows: Some(1),
        max_cell_chars: Some(1),
        timeout: None,
    };
    let query = Query {
        text,
        fetch,
        ..Query::default()
    };
    tables
        .source
        .query(&context.work, &query, &mut Rows::default())
        .map(drop)
}
