//! Reading the text files that users write.

use std::io::Read;
use std::ops::Range;
use std::path::Path;

use serde::de::DeserializeOwned;

use crate::model::{Error, Result};

const LARGEST_FILE: u64 = 16 << 20;

/// Reads UTF-8, or UTF-16 with a byte order mark, as editors on Windows save it.
pub fn read_text(path: &Path) -> Result<String> {
    let failed = |cause: String| Error::setup(format!("Cannot read {}: {cause}", path.display()));
    let file = std::fs::File::open(path).map_err(|error| failed(error.to_string()))?;
    let mut text = String::new();
    encoding_rs_io::DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(file)
        .take(LARGEST_FILE + 1)
        .read_to_string(&mut text)
        .map_err(|error| failed(format!("{error}. Save it as UTF-8.")))?;
    if text.len() as u64 > LARGEST_FILE {
        return Err(failed("it is over the limit of 16 MB.".into()));
    }
    Ok(text)
}

/// An error names the file, line and key, and never quotes the line, which may hold a secret.
pub fn parse_toml<T: DeserializeOwned>(origin: &str, text: &str) -> Result<T> {
    respell_toml(origin, text.to_owned()).map(|(value, _)| value)
}

/// Parses, accepting keys and choices in another letter case, and gives the text as respelled.
pub(super) fn respell_toml<T: DeserializeOwned>(
    origin: &str,
    mut text: String,
) -> Result<(T, String)> {
    loop {
        let document = toml::Deserializer::parse(&text)
            .map_err(|error| locate(origin, &text, &error, None))?;
        let failure = match serde_path_to_error::deserialize(document) {
            Ok(value) => return Ok((value, text)),
            Err(failure) => failure,
        };
        match respelling(&text, failure.inner()) {
            Some((span, word)) => text.replace_range(span, &word),
            None => {
                return Err(locate(
                    origin,
                    &text,
                    failure.inner(),
                    Some(failure.path().to_string()),
                ));
            }
        }
    }
}

/// Serde's message lists the words that it expected, in backticks, after the one that it met.
fn respelling(text: &str, error: &toml::de::Error) -> Option<(Range<usize>, String)> {
    let plain = |word: &str| word.trim().replace(['-', '_'], "").to_lowercase();
    let mut words = error
        .message()
        .strip_prefix("unknown ")?
        .split('`')
        .skip(1)
        .step_by(2);
    let met = words.next()?;
    let meant = words.find(|word| plain(word) == plain(met))?;
    let span = error.span()?;
    let start = span.start + text.get(span)?.find(met)?;
    Some((start..start + met.len(), meant.to_owned()))
}

fn locate(origin: &str, text: &str, error: &toml::de::Error, key: Option<String>) -> Error {
    let line = line_at(text, error.span().map_or(0, |span| span.start));
    let written = text
        .lines()
        .nth(line - 1)
        .and_then(|line| line.split('\r').next())
        .unwrap_or_default();
    // They come with text pasted from a page or typed on a Chinese keyboard, and look like the real thing.
    let lookalike = written
        .chars()
        .find(|c| "\u{a0}\u{3000}“”‘’＝，［］".contains(*c));
    // With a key, the line has parsed, so the character is part of a value.
    let lookalike = if key.is_none() { lookalike } else { None };
    let hint = lookalike.map(|c| {
        format!(
            ". The line has {c:?} (U+{:04X}); retype it in plain ASCII",
            c as u32
        )
    });
    let key = key.or_else(|| Some(written.split_once('=')?.0.trim().to_owned()));
    let key = key.map(|key| format!(", key `{key}`")).unwrap_or_default();
    Error::setup(format!(
        "{origin}, line {line}{key}: {}{}",
        error.message(),
        hint.unwrap_or_default()
    ))
}

/// The number of the line that holds a byte, from 1.
pub fn line_at(text: &str, offset: usize) -> usize {
    text.bytes()
        .take(offset)
        .filter(|byte| *byte == b'\n')
        .count()
        + 1
}
