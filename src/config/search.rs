//! The settings of what a search knows beyond the catalog.

use std::path::PathBuf;

use serde::Deserialize;

use super::flags::SearchFlags;
use crate::model::{Error, Result, Secret};

#[derive(Debug, Clone, Default)]
pub struct SearchSettings {
    /// Whether anydb may read samples of tables by itself.
    pub samples_values: bool,
    /// The operator's business terms, each with the words that it stands for.
    pub terms: Vec<(String, Vec<String>)>,
    pub dictionaries: Vec<DictionaryTable>,
    pub memory: Option<PathBuf>,
    pub embedding: Option<EmbeddingSettings>,
}

/// A table that gives codes their labels.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DictionaryTable {
    pub table: String,
    /// The column that names each dictionary. Without it, the table is one dictionary of its own name.
    pub group: Option<String>,
    pub code: String,
    pub label: String,
}

#[derive(Debug, Clone)]
pub struct EmbeddingSettings {
    pub url: Secret,
    pub model: String,
    pub key: Option<Secret>,
}

impl SearchSettings {
    pub(super) fn new(flags: SearchFlags) -> Result<Self> {
        let terms = flags.term.iter().map(|text| term(text));
        Ok(Self {
            samples_values: flags.no_value_search != Some(true),
            terms: terms.collect::<Result<_>>()?,
            dictionaries: Vec::new(),
            memory: flags.memory,
            embedding: embedding(
                flags.embedding_url,
                flags.embedding_model,
                flags.embedding_key,
            )?,
        })
    }
}

/// Reads `WORD=MEANING,MEANING`, with the punctuation of either keyboard.
fn term(text: &str) -> Result<(String, Vec<String>)> {
    let (word, meanings) = text.split_once(['=', '＝']).unwrap_or((text, ""));
    let meanings = meanings.split([',', '，', '、']).map(str::trim);
    let meanings: Vec<_> = meanings
        .filter(|meaning| !meaning.is_empty())
        .map(str::to_owned)
        .collect();
    if word.trim().is_empty() || meanings.is_empty() {
        return Err(
            Error::setup(format!("--term {text:?} names no word, or no meaning."))
                .advise("Write WORD=MEANING,MEANING, such as ARPU=orders,users."),
        );
    }
    Ok((word.trim().to_owned(), meanings))
}

fn embedding(
    url: Option<Secret>,
    model: Option<String>,
    key: Option<Secret>,
) -> Result<Option<EmbeddingSettings>> {
    match (url, model) {
        (Some(url), Some(model)) => Ok(Some(EmbeddingSettings {
            url,
            model: model.trim().to_owned(),
            key,
        })),
        (None, None) if key.is_none() => Ok(None),
        _ => Err(
            Error::setup("Embeddings need both --embedding-url and --embedding-model.")
                .advise("For Ollama, the URL is http://localhost:11434/v1."),
        ),
    }
}
