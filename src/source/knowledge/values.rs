//! Stored values, kept in memory only, and finding those that a question names.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::model::TableName;

/// A question's first words only are looked for, and each in only so many values.
const MOST_SEEDS: usize = 60;
const MOST_OCCURRENCES: usize = 2_000;
/// Part of a value names it if it is this share of it, or this many bytes.
const LEAST_SHARE: f32 = 0.4;
const ENOUGH_BYTES: usize = 12;
/// 深圳 means 深圳市.
const PLACE_SUFFIXES: [&str; 6] = ["自治区", "市", "省", "区", "县", "镇"];

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    pub table: TableName,
    pub column: String,
}

pub(crate) struct Stored {
    pub place: Arc<Place>,
    pub text: Box<str>,
    /// What the column holds, if `text` is a dictionary's label for it.
    pub code: Option<Box<str>>,
    /// Where it starts in `ValueIndex::lines`.
    start: usize,
}

#[derive(Default)]
pub(crate) struct ValueIndex {
    values: Vec<Stored>,
    /// Every value in lower case, a line each, so that one pass finds a word in all of them.
    lines: String,
    /// Columns that turned out to be personal after some of their values were added.
    withdrawn: HashSet<Arc<Place>>,
}

pub(crate) struct Match<'a> {
    pub value: &'a Stored,
    /// The share of the value that the question holds, up to 1.
    pub fit: f32,
    /// The bytes of the question that name it.
    span: (usize, usize),
}

/// Chinese has no spaces, so a word may start or end at any of its characters.
fn is_boundary(text: &str, at: usize) -> bool {
    let is_spaced = |character: char| character.is_alphanumeric() && character < '\u{2e80}';
    !(text[..at].ends_with(is_spaced) && text[at..].starts_with(is_spaced))
}

/// The shortest text from `start` on that is worth looking for: a word, or two Chinese characters.
fn seed(question: &str, start: usize) -> Option<&str> {
    let rest = &question[start..];
    if !is_boundary(question, start) || !rest.starts_with(char::is_alphanumeric) {
        return None;
    }
    let mut ends = rest
        .char_indices()
        .map(|(at, character)| at + character.len_utf8())
        .skip(1);
    Some(&rest[..ends.find(|end| is_boundary(rest, *end))?])
}

impl ValueIndex {
    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn add(&mut self, place: &Arc<Place>, text: &str, code: Option<&str>) {
        self.values.push(Stored {
            place: place.clone(),
            text: text.into(),
            code: code.map(Into::into),
            start: self.lines.len(),
        });
        self.lines
            .push_str(&text.trim().to_lowercase().replace('\n', " "));
        self.lines.push('\n');
    }

    pub fn withdraw(&mut self, place: &Arc<Place>) {
        self.withdrawn.insert(place.clone());
    }

    fn line(&self, position: usize) -> &str {
        let end = self
            .values
            .get(position + 1)
            .map_or(self.lines.len(), |next| next.start);
        &self.lines[self.values[position].start..end - 1]
    }

    /// The values that a question names, the best first. `is_telling` says whether a text that
    /// matches a whole value, or only a part, is more than a word for the schema itself.
    pub fn find(&self, question: &str, is_telling: impl Fn(&str, bool) -> bool) -> Vec<Match<'_>> {
        let question = question.to_lowercase();
        let seeds = question
            .char_indices()
            .filter_map(|(start, _)| Some((start, seed(&question, start)?)));
        let mut best = HashMap::<usize, Match<'_>>::new();
        let mut verdicts = HashMap::new();
        for (start, seed) in seeds.take(MOST_SEEDS) {
            for offset in
                memchr::memmem::find_iter(self.lines.as_bytes(), seed).take(MOST_OCCURRENCES)
            {
                let position = self.values.partition_point(|value| value.start <= offset) - 1;
                let (line, within) = (self.line(position), offset - self.values[position].start);
                let Some(length) = common_length(&question[start..], line, within) else {
                    continue;
                };
                let text = &question[start..start + length];
                let bare = PLACE_SUFFIXES
                    .iter()
                    .find_map(|suffix| line.strip_suffix(suffix));
                let fit = if bare == Some(text) {
                    0.99
                } else {
                    length as f32 / line.len() as f32
                };
                let is_whole = fit >= 0.99;
                if (fit < LEAST_SHARE && length < ENOUGH_BYTES)
                    || best
                        .get(&position)
                        .is_some_and(|earlier| earlier.fit >= fit)
                    || !*verdicts
                        .entry((text, is_whole))
                        .or_insert_with(|| is_telling(text, is_whole))
                {
                    continue;
                }
                best.insert(
                    position,
                    Match {
                        value: &self.values[position],
                        fit,
                        span: (start, start + length),
                    },
                );
            }
        }
        let mut matches: Vec<_> = best.into_values().collect();
        matches.retain(|found| !self.withdrawn.contains(&found.value.place));
        keep_best(&mut matches);
        matches
    }
}

/// Drops the matches that a longer one covers, and puts the best first.
pub(crate) fn keep_best(matches: &mut Vec<Match<'_>>) {
    // "New York" in the question names that value, and neither "York" nor "New York Times".
    let wholes: HashSet<_> = matches
        .iter()
        .filter(|found| found.fit >= 0.99)
        .map(|found| found.span)
        .collect();
    matches.retain(|found| {
        let covers = |whole: &&(usize, usize)| whole.0 <= found.span.0 && found.span.1 <= whole.1;
        wholes
            .iter()
            .filter(covers)
            .all(|whole| *whole == found.span && found.fit >= 0.99)
    });
    matches.sort_by(|a, b| {
        b.fit
            .total_cmp(&a.fit)
            .then(a.value.start.cmp(&b.value.start))
    });
}

/// How many bytes of `asked` match the value from `within` on, in whole words.
fn common_length(asked: &str, line: &str, within: usize) -> Option<usize> {
    if !is_boundary(line, within) {
        return None;
    }
    let pairs = asked.char_indices().zip(line[within..].chars());
    let ends = pairs
        .take_while(|((_, a), b)| a == b)
        .map(|((at, a), _)| (at + a.len_utf8(), a));
    let is_end = |(end, last): &(usize, char)| {
        !last.is_whitespace() && is_boundary(asked, *end) && is_boundary(line, within + end)
    };
    ends.filter(is_end).last().map(|(end, _)| end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_names_whole_values_and_large_parts() {
        let place = Arc::new(Place {
            table: TableName::default(),
            column: String::new(),
        });
        let mut index = ValueIndex::default();
        for value in [
            "深圳市",
            "深圳市南山区科技园路",
            "New York",
            "York",
            "Yorkshire",
            "Apple iPhone 15",
            "São Paulo",
            "art",
        ] {
            index.add(&place, value, None);
        }
        let found = |question| -> Vec<_> {
            let matches = index.find(question, |_, _| true);
            matches
                .iter()
                .map(|found| found.value.text.to_string())
                .collect()
        };
        assert_eq!(found("深圳有多少客户"), ["深圳市"]);
        assert_eq!(found("sales in new york, by quarter"), ["New York"]);
        assert_eq!(found("iPhone 15卖了多少"), ["Apple iPhone 15"]);
        assert_eq!(found("SÃO PAULO"), ["São Paulo"]);
    }
}
