//! Similarity by meaning, from an OpenAI-compatible endpoint. It is sent the names and comments of
//! tables and columns, and the question, and never a value.

use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::background::Gathering;
use crate::config::EmbeddingSettings;
use crate::model::{Error, Result, TableName};
use crate::platform::{folders, tls};
use crate::schema::Outline;
use crate::schema::joins::naming::words;
use crate::source::{Indexed, Tables};

const CACHE_HEADER: &str = "anydb vectors 1";
const BATCH: usize = 32;
const LONGEST_TEXT: usize = 400;
const BATCH_TIME: Duration = Duration::from_secs(60);
const QUESTION_TIME: Duration = Duration::from_secs(3);
const FIRST_WAIT: Duration = Duration::from_secs(3);
const LIFETIME: Duration = Duration::from_secs(300);
const RETRY_AFTER: Duration = Duration::from_secs(20);
/// What the most similar table gains, beside 1 for the best match by words.
const WEIGHT: f32 = 0.4;

#[derive(Default)]
pub(crate) struct Vectors {
    by_table: Vec<(TableName, Vec<f32>)>,
    failure: Option<Error>,
}

#[derive(Deserialize)]
struct Response {
    data: Vec<Embedding>,
}

#[derive(Deserialize)]
struct Embedding {
    index: usize,
    embedding: Vec<f32>,
}

/// Vectors of length one, in the order of the texts.
fn embed(settings: &EmbeddingSettings, texts: &[&str], timeout: Duration) -> Result<Vec<Vec<f32>>> {
    let base = settings
        .url
        .expose()
        .trim()
        .trim_end_matches('/')
        .trim_end_matches("/embeddings");
    let config = ureq::Agent::config_builder()
        .tls_config(tls::for_ureq())
        .timeout_global(Some(timeout));
    let agent = config.max_redirects(0).build().new_agent();
    let mut request = agent
        .post(format!("{base}/embeddings"))
        .content_type("application/json");
    if let Some(key) = &settings.key {
        request = request.header("authorization", format!("Bearer {}", key.expose().trim()));
    }
    let body = json!({ "model": settings.model, "input": texts }).to_string();
    // The URL may hold a secret, and some of ureq's errors would quote it.
    let failed = |error| match error {
        ureq::Error::StatusCode(status) => {
            Error::setup(format!("the endpoint answered with HTTP status {status}"))
        }
        ureq::Error::Timeout(_) => Error::setup("the endpoint did not answer in time"),
        ureq::Error::Io(error) => {
            Error::setup(format!("the endpoint could not be reached ({error})"))
        }
        _ => Error::setup(
            "the endpoint could not be reached, or --embedding-url is no http or https URL",
        ),
    };
    let bytes = request
        .send(body)
        .map_err(failed)?
        .body_mut()
        .read_to_vec()
        .map_err(failed)?;
    let mut data =
        serde_json::from_slice::<Response>(&bytes).map_or(Vec::new(), |response| response.data);
    if data.len() != texts.len() {
        return Err(Error::setup(
            "the endpoint's answer holds no embedding for each text",
        ));
    }
    data.sort_by_key(|item| item.index);
    let normalised = |Embedding { embedding, .. }: Embedding| {
        let length = dot(&embedding, &embedding).sqrt().max(f32::MIN_POSITIVE);
        embedding.iter().map(|part| part / length).collect()
    };
    Ok(data.into_iter().map(normalised).collect())
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn describe(table: &Outline) -> String {
    let phrase = |name: &str, comment: Option<&str>| {
        let start: String = comment.unwrap_or_default().chars().take(40).collect();
        format!("{} {start}", words(name).join(" "))
            .trim()
            .to_owned()
    };
    let columns: Vec<_> = table
        .columns
        .iter()
        .map(|column| phrase(&column.name, column.comment.as_deref()))
        .collect();
    let title = phrase(&table.entry.name.name, table.entry.comment.as_deref());
    format!("{title}: {}", columns.join(", "))
        .chars()
        .take(LONGEST_TEXT)
        .collect()
}

fn digest(text: &str) -> String {
    Sha256::digest(text)
        .iter()
        .take(12)
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// A line for each text's digest and vector. It only saves time, so a fault in it is passed over.
struct Cache(Option<PathBuf>);

impl Cache {
    fn of(settings: &EmbeddingSettings) -> Self {
        let name = digest(&format!(
            "{CACHE_HEADER}\n{}\n{}",
            settings.url.expose(),
            settings.model
        ));
        Self(folders::state().map(|state| state.join("vectors").join(name).with_extension("txt")))
    }

    fn read(&self) -> HashMap<String, Vec<f32>> {
        let text = self
            .0
            .as_ref()
            .and_then(|path| std::fs::read_to_string(path).ok());
        let entry = |line: &str| {
            let (key, encoded) = line.strip_suffix('.')?.split_once(' ')?;
            let bytes = BASE64_STANDARD.decode(encoded).ok()?;
            Some((
                key.to_owned(),
                bytes
                    .as_chunks()
                    .0
                    .iter()
                    .copied()
                    .map(f32::from_le_bytes)
                    .collect(),
            ))
        };
        text.unwrap_or_default().lines().filter_map(entry).collect()
    }

    fn append(&self, key: &str, vector: &[f32]) -> std::io::Result<()> {
        let Some(path) = &self.0 else { return Ok(()) };
        if !path.exists() {
            std::fs::create_dir_all(path.parent().unwrap_or(path))?;
            std::fs::write(path, format!("{CACHE_HEADER}\n"))?;
        }
        let bytes: Vec<_> = vector.iter().flat_map(|part| part.to_le_bytes()).collect();
        // The full stop shows that the line is whole.
        let line = format!("{key} {}.\n", BASE64_STANDARD.encode(bytes));
        std::fs::File::options()
            .append(true)
            .open(path)?
            .write_all(line.as_bytes())
    }
}

fn embed_tables(
    settings: &EmbeddingSettings,
    indexed: &Indexed,
    gathering: &Gathering<Vectors>,
) -> Result<()> {
    let (cache, index) = (Cache::of(settings), &indexed.index);
    let (cached, mut missing) = (cache.read(), Vec::new());
    for (_, table) in index
        .tables
        .iter()
        .enumerate()
        .filter(|(position, _)| index.head_of(*position) == *position)
    {
        let (name, text) = (table.entry.name.clone(), describe(table));
        match cached.get(&digest(&text)) {
            Some(vector) => gathering
                .gathered
                .write()
                .by_table
                .push((name, vector.clone())),
            None => missing.push((name, text)),
        }
    }
    for batch in missing.chunks(BATCH) {
        if gathering.is_stopped() {
            break;
        }
        let texts: Vec<_> = batch.iter().map(|(_, text)| text.as_str()).collect();
        for ((name, text), vector) in batch.iter().zip(embed(settings, &texts, BATCH_TIME)?) {
            if let Err(error) = cache.append(&digest(text), &vector) {
                tracing::debug!("cannot cache a vector: {error}");
            }
            gathering
                .gathered
                .write()
                .by_table
                .push((name.clone(), vector));
        }
    }
    Ok(())
}

/// How much each table gains by being like the question in meaning, and what went wrong.
type Similarities = (Vec<(TableName, f32)>, Option<String>);

impl Tables<'_> {
    pub(crate) fn similar(&self, indexed: &Arc<Indexed>, question: &str) -> Similarities {
        let Some(settings) = &self.source.settings.search.embedding else {
            return (Vec::new(), None);
        };
        self.similar_by(settings, indexed, question)
            .unwrap_or_else(|error| {
                (
                    Vec::new(),
                    Some(format!(
                        "Embeddings were not used, so this search went by words alone: {}.",
                        error.cause()
                    )),
                )
            })
    }

    fn similar_by(
        &self,
        settings: &EmbeddingSettings,
        indexed: &Arc<Indexed>,
        question: &str,
    ) -> Result<Similarities> {
        let (own_settings, own_index) = (settings.clone(), indexed.clone());
        let gather = move |gathering: &Gathering<Vectors>| {
            let failure = embed_tables(&own_settings, &own_index, gathering).err();
            let lifetime = if failure.is_some() {
                RETRY_AFTER
            } else {
                LIFETIME
            };
            gathering.gathered.write().failure = failure;
            lifetime
        };
        let gathering = self
            .source
            .knowledge
            .vectors
            .get_or_start(self.source.catalog.generation(), gather)?;
        let is_complete = gathering.wait(FIRST_WAIT.min(self.call.remaining() / 4));
        if let Some(failure) = &gathering.gathered.read().failure {
            return Err(failure.clone());
        }
        let asked = embed(
            settings,
            &[question],
            QUESTION_TIME.min(self.call.remaining() / 4),
        )?
        .remove(0);
        let vectors = gathering.gathered.read();
        if vectors
            .by_table
            .iter()
            .any(|(_, vector)| vector.len() != asked.len())
        {
            return Err(Error::setup(
                "the model's vectors differ in size from the cached ones; delete anydb's `vectors` folder",
            ));
        }
        let similarities: Vec<_> = vectors
            .by_table
            .iter()
            .map(|(_, vector)| dot(vector, &asked))
            .collect();
        // Models differ in how similar they find unrelated texts, so only the lead over the mean counts.
        let mean = similarities.iter().sum::<f32>() / similarities.len() as f32;
        let best = similarities.iter().copied().fold(f32::MIN, f32::max);
        let leads = vectors
            .by_table
            .iter()
            .zip(similarities)
            .filter(|(_, similarity)| *similarity > mean);
        let gains = leads.map(|((name, _), similarity)| {
            (
                name.clone(),
                WEIGHT * ((similarity - mean) / (best - mean)).powi(2),
            )
        });
        let warning = "Tables are still being embedded, so some were ranked by words alone.";
        Ok((gains.collect(), (!is_complete).then(|| warning.to_owned())))
    }
}
