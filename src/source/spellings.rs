//! Has the server try a profile's spellings before they are first used, and remembers its answers.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::tables::Tables;
use crate::bridge::Fetch;
use crate::language::sql::{Policy, Spellings};
use crate::language::{self, Request};
use crate::model::{Error, ErrorKind, Permissions, Reason, Result, Value};
use crate::platform::files;
use crate::pool::Settled;

const FORMAT_VERSION: u32 = 1;
/// A wrong spelling could give any number of rows, of any size.
const PROBE_FETCH: Fetch = Fetch {
    max_rows: Some(2),
    max_cell_chars: Some(200),
    timeout: None,
};

pub(super) struct SpellingCache {
    file: Option<PathBuf>,
    current: Mutex<Option<(Arc<Settled>, Arc<Spellings>)>>,
}

/// The file's content. A changed spelling makes another query, so no answer outlives its spelling.
#[derive(Default, Serialize, Deserialize)]
struct Answers {
    version: u32,
    /// A digest of the server's product, version, driver and modes.
    server: String,
    queries: BTreeMap<String, Answer>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Answer {
    Value(Option<String>),
    Rejected(String),
}

impl SpellingCache {
    pub fn new(file: Option<PathBuf>) -> Self {
        Self {
            file,
            current: Mutex::default(),
        }
    }

    /// Has every spelling tried again.
    pub fn forget(&self) {
        *self.current.lock() = None;
        if let Some(file) = &self.file {
            let _ = std::fs::remove_file(file);
        }
    }

    /// What is known so far of the server that `tables` are on.
    pub fn known(&self, tables: &Tables<'_>) -> Arc<Spellings> {
        let (settled, mut current) = (&tables.settled, self.current.lock());
        current.take_if(|(earlier, _)| !Arc::ptr_eq(earlier, settled));
        let (_, spellings) = current.get_or_insert_with(|| {
            let is_proven = tables.source.settings.registry.is_proven(&settled.profile);
            let spellings = Spellings::new(settled.profile.clone(), is_proven);
            (settled.clone(), Arc::new(spellings))
        });
        spellings.clone()
    }

    /// `known`, with these subjects settled too. No lock is held while the server is asked.
    pub fn settle(
        &self,
        tables: &Tables<'_>,
        known: &Spellings,
        subjects: &[String],
    ) -> Result<Arc<Spellings>> {
        let (mut spellings, mut answers) = (known.clone(), self.load(&tables.settled));
        let remembered = answers.queries.len();
        let mut ask = |query: &str| match answers.queries.get(query) {
            Some(Answer::Value(text)) => Ok(Ok(text.clone().map_or(Value::Null, Value::Text))),
            Some(Answer::Rejected(cause)) => Ok(Err(Error::new(ErrorKind::Database, cause))),
            None => {
                let outcome = tables.probe(query)?;
                let answer = lasting_answer(&outcome);
                answers
                    .queries
                    .extend(answer.map(|answer| (query.to_owned(), answer)));
                Ok(outcome)
            }
        };
        for subject in subjects {
            spellings.settle(subject, &mut ask)?;
        }
        let spellings = Arc::new(spellings);
        // A session's own settings may have shaped the answers.
        if !tables.source.pool.held(tables.call.session).settings {
            *self.current.lock() = Some((tables.settled.clone(), spellings.clone()));
            if answers.queries.len() > remembered {
                self.save(&answers);
            }
        }
        Ok(spellings)
    }

    /// A file that is damaged, newer or about another server only costs the asking.
    fn load(&self, settled: &Settled) -> Answers {
        let server = format!("{:x}", Sha256::digest(format!("{:?}", settled.answers)));
        let bytes = self.file.as_ref().and_then(|file| std::fs::read(file).ok());
        match bytes.and_then(|bytes| serde_json::from_slice::<Answers>(&bytes).ok()) {
            Some(answers) if answers.version == FORMAT_VERSION && answers.server == server => {
                answers
            }
            _ => Answers {
                version: FORMAT_VERSION,
                server,
                ..Answers::default()
            },
        }
    }

    fn save(&self, answers: &Answers) {
        let (Some(file), Ok(bytes)) = (&self.file, serde_json::to_vec_pretty(answers)) else {
            return;
        };
        if let Err(error) = files::replace(file, &bytes) {
            tracing::warn!("cannot write {}: {error}", file.display());
        }
    }
}

/// `None` for an error that may pass, such as a missing grant or a lock.
fn lasting_answer(outcome: &Result<Value>) -> Option<Answer> {
    match outcome {
        Ok(value) => Some(Answer::Value(value.text().map(Into::into))),
        Err(error) if matches!(error.reason, Some(Reason::Syntax | Reason::Type)) => {
            Some(Answer::Rejected(error.cause().to_owned()))
        }
        Err(_) => None,
    }
}

impl Tables<'_> {
    /// The one cell of a query on constants. The inner error is a refusal by the guard or the
    /// database; the outer ends the call.
    pub(crate) fn probe(&self, query: &str) -> Result<Result<Value>> {
        // The one-row table may lie outside the caller's scope.
        let policy = Policy::default();
        let request = Request {
            text: query,
            params: &[],
            permissions: Permissions::READ,
            confirm: false,
            rewrite: false,
            repair_names: false,
            bridge: self.settled.server.bridge,
            max_rows: None,
            policy: &policy,
            names: self,
        };
        let result = language::prepare(&self.settled.profile, &request).and_then(|read| {
            self.source
                .pool
                .read(self.call, &read.runnable, PROBE_FETCH)
        });
        match result {
            Err(error) if error.ends_call() || error.reason == Some(Reason::PoolFull) => Err(error),
            Err(error) => Ok(Err(error)),
            Ok(result) => Ok(match result.rows.as_slice() {
                [row] if row.len() == 1 => Ok(row[0].clone()),
                _ => Err(Error::new(ErrorKind::Database, "It gave no single value.")),
            }),
        }
    }
}
