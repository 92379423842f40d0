//! Cuts names, comments and questions into the terms that the index holds.
//!
//! English words are stemmed. Chinese is cut into overlapping pairs of characters, which needs no
//! dictionary and so knows every trade's words.

use std::collections::HashSet;
use std::sync::LazyLock;

use rust_stemmers::{Algorithm, Stemmer};

use super::sounds;

/// Starts the term for two syllables of a name written in pinyin.
pub const SOUND: char = '~';
/// Starts the term for the pinyin initials of a run of Chinese.
pub const INITIALS: char = '^';
/// Starts the term for a table's whole name.
pub const WHOLE_NAME: char = '=';

const STOP_WORDS: &str = "a about all along also an and any are as at be been both but by can could did do does each \
    either every find for from get give had has have he her his how i if in into is it its many me much my no not of on only \
    or our please return s she show so some tell than that the their them there these they this those to us was we were \
    what when where whether which who whom whose why will with without would you your";

const FILLERS: [&[char]; 6] = [
    &['表'],
    &['主'],
    &['信', '息'],
    &['基', '本'],
    &['资', '料'],
    &['档', '案'],
];

#[derive(Debug, PartialEq)]
pub enum Piece {
    /// In lower case.
    Word(String),
    Chinese(Vec<char>),
}

#[derive(PartialEq, Clone, Copy)]
enum Class {
    Lower,
    Upper,
    Digit,
    Chinese,
    Other,
}

fn class(character: char) -> Class {
    match character {
        '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}' => {
            Class::Chinese
        }
        _ if character.is_numeric() => Class::Digit,
        _ if character.is_uppercase() => Class::Upper,
        _ if character.is_alphabetic() => Class::Lower,
        _ => Class::Other,
    }
}

/// Splits at punctuation, at a change of script, and inside `snake_case`, `camelCase` and `HTTPServer`.
pub fn pieces(text: &str) -> Vec<Piece> {
    // Chinese keyboards also type full-width letters and digits.
    let narrow = |c: char| {
        char::from_u32((c as u32).wrapping_sub(0xfee0))
            .filter(char::is_ascii_graphic)
            .unwrap_or(c)
    };
    let characters: Vec<_> = text.chars().map(narrow).map(|c| (c, class(c))).collect();
    let mut found = Vec::new();
    let mut start = 0;
    for end in 1..=characters.len() {
        let at = |position: usize| characters.get(position).map(|(_, class)| *class);
        let is_plural = || characters[end + 1].0 == 's' && at(end + 2) != Some(Class::Lower);
        let goes_on = match (characters[end - 1].1, at(end)) {
            (Class::Upper, Some(Class::Upper)) => at(end + 1) != Some(Class::Lower) || is_plural(),
            (Class::Upper, Some(Class::Lower)) => true,
            (this, next) => Some(this) == next,
        };
        if !goes_on {
            let run = characters[start..end]
                .iter()
                .map(|(character, _)| *character);
            match characters[start].1 {
                Class::Other => {}
                Class::Chinese => found.push(Piece::Chinese(run.collect())),
                _ => found.push(Piece::Word(run.flat_map(char::to_lowercase).collect())),
            }
            start = end;
        }
    }
    found
}

pub fn stem(word: &str) -> String {
    let singular = match word {
        "people" => "person",
        "children" => "child",
        "men" => "man",
        "women" => "woman",
        other => other,
    };
    Stemmer::create(Algorithm::English)
        .stem(singular)
        .into_owned()
}

pub fn is_stop_word(word: &str) -> bool {
    static ALL: LazyLock<HashSet<&str>> = LazyLock::new(|| STOP_WORDS.split(' ').collect());
    ALL.contains(word)
}

pub fn pairs(run: &[char]) -> impl Iterator<Item = &[char]> {
    run.windows(2.min(run.len()).max(1))
}

/// 发票信息表 is about 发票 and nothing else.
fn without_filler(run: &[char]) -> &[char] {
    let shorter = FILLERS.iter().find_map(|filler| {
        run.strip_suffix(*filler)
            .filter(|subject| subject.len() >= 2)
    });
    shorter.map_or(run, without_filler)
}

/// The words of a title as a person would say them.
pub fn subjects(title: &str) -> Vec<String> {
    const LONGEST: usize = 8;
    let word = |piece| match piece {
        Piece::Word(word) if word.len() > 2 && !word.starts_with(char::is_numeric) => Some(word),
        Piece::Chinese(run) if run.len() <= LONGEST => Some(without_filler(&run).iter().collect()),
        _ => None,
    };
    pieces(title)
        .into_iter()
        .filter_map(word)
        .filter(|word| !is_stop_word(word))
        .collect()
}

/// A name's or comment's terms, each with the part of the text that it accounts for.
pub fn terms(text: &str) -> Vec<(String, f32)> {
    let mut found = Vec::new();
    let mut length = 0.0;
    let mut syllables: Vec<&str> = Vec::new();
    let pieces = pieces(text);
    for piece in &pieces {
        match piece {
            Piece::Word(word) => {
                let is_filler = pieces.len() > 1 && is_stop_word(word);
                if !is_filler {
                    found.push((stem(word), 1.0));
                    // Numbers and one-letter prefixes say little of what a table is about.
                    length += if word.len() > 1 && !word.starts_with(char::is_numeric) {
                        1.0
                    } else {
                        0.0
                    };
                }
                syllables.extend(sounds::syllables(word).unwrap_or_else(|| vec![""]));
            }
            Piece::Chinese(run) => {
                // A word has two characters, and n characters have n - 1 pairs.
                let subject = without_filler(run);
                let words = (subject.len() as f32 / 2.0).max(1.0);
                let share = |position| {
                    if position < pairs(subject).count() {
                        words / pairs(subject).count() as f32
                    } else {
                        0.1
                    }
                };
                found.extend(
                    pairs(run)
                        .enumerate()
                        .map(|(position, pair)| (pair.iter().collect(), share(position))),
                );
                found.extend(
                    sounds::initials(run)
                        .into_iter()
                        .map(|initials| (format!("{INITIALS}{initials}"), words)),
                );
                length += words;
                syllables.push("");
            }
        }
    }
    let spoken = syllables.windows(2).filter(|pair| !pair.contains(&""));
    let each = length / spoken.clone().count() as f32;
    found.extend(spoken.map(|pair| (format!("{SOUND}{}{}", pair[0], pair[1]), each.min(1.0))));
    for (_, share) in &mut found {
        *share /= length.max(1.0);
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_split_into_words() {
        let words = |text| -> Vec<String> {
            let plain = |piece| match piece {
                Piece::Word(word) => word,
                Piece::Chinese(run) => run.into_iter().collect(),
            };
            pieces(text).into_iter().map(plain).collect()
        };
        assert_eq!(
            words("HTTPServer_userIDs2024"),
            ["http", "server", "user", "ids", "2024"]
        );
        assert_eq!(words("ＶＩＰ客户(已注销)"), ["vip", "客户", "已注销"]);
    }

    #[test]
    fn chinese_gives_pairs_and_initials() {
        let found: Vec<_> = terms("库存明细")
            .into_iter()
            .map(|(term, _)| term)
            .collect();
        assert_eq!(found[..4], ["库存", "存明", "明细", "^kcmx"]);
        assert!(
            terms("kucun_mingxi")
                .iter()
                .any(|(term, _)| term == "~mingxi")
        );
    }
}
