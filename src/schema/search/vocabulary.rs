//! The index's terms, and the ways to find them from a word that is not quite one of them.

use std::collections::HashMap;

use indexmap::IndexSet;

use super::sounds;
use super::words::{INITIALS, SOUND, WHOLE_NAME, stem};

pub type TermId = u32;

/// Longer letter runs are no words, and have too many edits to try.
const LONGEST_TYPO: usize = 24;

#[derive(Default)]
pub struct Vocabulary {
    terms: IndexSet<Box<str>>,
    /// Pairs of Chinese characters by how they sound.
    by_sound: HashMap<String, Vec<TermId>>,
    words: Lines,
    initials: Lines,
}

/// Terms end to end, so that one pass finds all that contain some letters.
#[derive(Default)]
struct Lines {
    text: String,
    starts: Vec<(usize, TermId)>,
}

impl Lines {
    fn push(&mut self, term: &str, id: TermId) {
        self.starts.push((self.text.len(), id));
        self.text.extend([term, "\n"]);
    }

    fn containing<'a>(&'a self, part: &'a str) -> impl Iterator<Item = TermId> + 'a {
        let line_at =
            |offset| self.starts[self.starts.partition_point(|(start, _)| *start <= offset) - 1].1;
        memchr::memmem::find_iter(self.text.as_bytes(), part).map(line_at)
    }
}

impl Vocabulary {
    pub fn add(&mut self, term: &str) -> TermId {
        if let Some(id) = self.id(term) {
            return id;
        }
        let id = self.terms.insert_full(term.into()).0 as TermId;
        match term.chars().collect::<Vec<_>>().as_slice() {
            [SOUND | WHOLE_NAME, ..] => {}
            [INITIALS, ..] => self.initials.push(&term[1..], id),
            _ if term.is_ascii() => self.words.push(term, id),
            pair @ [_, _] => {
                for sound in sounds::in_full(pair) {
                    self.by_sound.entry(sound).or_default().push(id);
                }
            }
            _ => {}
        }
        id
    }

    pub fn id(&self, term: &str) -> Option<TermId> {
        self.terms.get_index_of(term).map(|id| id as TermId)
    }

    pub fn term(&self, id: TermId) -> &str {
        &self.terms[id as usize]
    }

    pub fn pairs_that_sound(&self, sound: &str) -> impl Iterator<Item = TermId> {
        self.by_sound.get(sound).into_iter().flatten().copied()
    }

    pub fn words_containing<'a>(&'a self, part: &'a str) -> impl Iterator<Item = TermId> + 'a {
        self.words.containing(part)
    }

    pub fn initials_containing<'a>(&'a self, part: &'a str) -> impl Iterator<Item = TermId> + 'a {
        self.initials.containing(part)
    }

    /// The words that one slip of the finger would turn into this one. Terms are stems, so each edit is stemmed.
    pub fn one_edit_from(&self, word: &str) -> Vec<TermId> {
        let mut found = Vec::new();
        if !word.is_ascii() || word.len() > LONGEST_TYPO {
            return found;
        }
        for position in 0..=word.len() {
            let (before, rest) = word.split_at(position);
            let after = rest.get(1..).unwrap_or_default();
            let swapped = rest
                .get(..2)
                .map(|two| format!("{before}{}{}{}", &two[1..], &two[..1], &rest[2..]));
            let letters = ('a'..='z')
                .flat_map(|letter| [rest, after].map(|end| format!("{before}{letter}{end}")));
            let edits = letters.chain(swapped).chain([format!("{before}{after}")]);
            found.extend(edits.filter_map(|edit| self.id(&stem(&edit))));
        }
        found.sort_unstable();
        found.dedup();
        found
    }
}
