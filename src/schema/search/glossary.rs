//! Business words that mean the same, in either language, and the things that a measure implies.

use std::collections::HashMap;
use std::sync::LazyLock;

use indexmap::IndexMap;

use super::words::stem;

#[derive(serde::Deserialize)]
struct File {
    same: Vec<String>,
    implies: IndexMap<String, String>,
}

static BUILT_IN: LazyLock<Glossary> = LazyLock::new(|| {
    let file: File = toml::from_str(include_str!("glossary.toml")).expect("the file is built in");
    let mut glossary = Glossary::default();
    for group in &file.same {
        for word in group.split(' ') {
            let others = group.split(' ').filter(|other| *other != word);
            glossary.entry(word).same.extend(others.map(key));
        }
    }
    for (words, implied) in &file.implies {
        for word in words.split(' ') {
            glossary
                .entry(word)
                .implies
                .extend(implied.split(' ').map(key));
        }
    }
    glossary
});

/// Words are known by their stems, in lower case.
#[derive(Debug, Clone, Default)]
pub(crate) struct Glossary {
    entries: HashMap<String, Entry>,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Entry {
    pub same: Vec<String>,
    pub implies: Vec<String>,
    /// What the operator says that it means, which counts as much as the word itself.
    pub means: Vec<String>,
}

fn key(word: &str) -> String {
    stem(&word.trim().to_lowercase())
}

impl Glossary {
    pub fn built_in() -> &'static Self {
        &BUILT_IN
    }

    /// The built-in words, and the operator's, each with the words that it stands for.
    pub fn with_terms(terms: &[(String, Vec<String>)]) -> Self {
        let mut glossary = BUILT_IN.clone();
        for (term, meanings) in terms {
            glossary.entry(term).means.extend(meanings.iter().cloned());
        }
        glossary
    }

    fn entry(&mut self, word: &str) -> &mut Entry {
        self.entries.entry(key(word)).or_default()
    }

    pub(super) fn get(&self, stem: &str) -> Option<&Entry> {
        self.entries.get(stem)
    }

    /// The operator's meanings for the terms that a question holds, of however many words.
    pub(super) fn meanings_in<'a>(&'a self, question: &str) -> Vec<&'a str> {
        let question = question.to_lowercase();
        let starts_word =
            |at: usize| !question[..at].ends_with(|c: char| c.is_ascii_alphanumeric());
        let mut meanings = Vec::new();
        for (term, entry) in self
            .entries
            .iter()
            .filter(|(_, entry)| !entry.means.is_empty())
        {
            // A stem ends in `i` where its word may end in `y`.
            let start = term
                .strip_suffix('i')
                .filter(|start| start.len() > 3)
                .unwrap_or(term);
            if question
                .match_indices(start)
                .any(|(at, _)| !term.is_ascii() || starts_word(at))
            {
                meanings.extend(entry.means.iter().map(String::as_str));
            }
        }
        meanings.sort_unstable();
        meanings
    }
}
