//! Pinyin: Chinese schemas name their tables by the sounds or the initials of Chinese words.

use std::collections::HashSet;
use std::sync::LazyLock;

use pinyin::ToPinyinMulti;

/// A character's rarer readings only add noise.
const READINGS: usize = 2;
const MOST_SPELLINGS: usize = 4;
const LONGEST_SYLLABLE: usize = 6;
/// Longer text is a sentence, which nobody abbreviates.
const LONGEST_ABBREVIATED: usize = 16;

static SYLLABLES: LazyLock<HashSet<String>> = LazyLock::new(|| {
    let spoken: HashSet<_> = ('\u{4e00}'..='\u{9fa5}').flat_map(readings).collect();
    let is_word =
        |syllable: &&str| syllable.len() > 1 && syllable.contains(['a', 'e', 'i', 'o', 'u', 'ü']);
    spoken.into_iter().filter(is_word).map(typed).collect()
});

fn readings(character: char) -> impl Iterator<Item = &'static str> {
    character
        .to_pinyin_multi()
        .into_iter()
        .flatten()
        .take(READINGS)
        .map(|reading| reading.plain())
}

fn typed(syllable: &str) -> String {
    syllable.replace("üe", "ue").replace('ü', "v")
}

/// Each way to write the characters, the likeliest first.
fn spellings(run: &[char], write: impl Fn(&str) -> String) -> Vec<String> {
    run.iter().fold(vec![String::new()], |starts, character| {
        let mut ends: Vec<_> = readings(*character).map(&write).collect();
        ends.dedup();
        let whole = ends
            .iter()
            .flat_map(|end| starts.iter().map(move |start| format!("{start}{end}")));
        whole.take(MOST_SPELLINGS).collect()
    })
}

pub fn in_full(run: &[char]) -> Vec<String> {
    spellings(run, typed)
}

pub fn initials(run: &[char]) -> Vec<String> {
    match run.len() {
        2..=LONGEST_ABBREVIATED => spellings(run, |reading| reading.chars().take(1).collect()),
        _ => Vec::new(),
    }
}

/// The fewest syllables that spell the word, if it is pinyin at all.
pub fn syllables(word: &str) -> Option<Vec<&str>> {
    if !word.is_ascii() || word.len() > LONGEST_ABBREVIATED * LONGEST_SYLLABLE {
        return None;
    }
    let mut best: Vec<Option<Vec<&str>>> = vec![None; word.len() + 1];
    best[0] = Some(Vec::new());
    for end in 1..=word.len() {
        let ways = (end.saturating_sub(LONGEST_SYLLABLE)..end).filter_map(|start| {
            let (before, last) = (best[start].as_ref()?, &word[start..end]);
            SYLLABLES
                .contains(last)
                .then(|| [before.as_slice(), &[last]].concat())
        });
        best[end] = ways.min_by_key(Vec::len);
    }
    best.pop().flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn characters_with_two_readings_give_both() {
        assert!(initials(&['银', '行']).contains(&"yh".to_owned()));
        assert!(in_full(&['汇', '率']).contains(&"huilv".to_owned()));
        assert_eq!(
            syllables("xiaoshoudingdan").unwrap(),
            ["xiao", "shou", "ding", "dan"]
        );
        assert_eq!(syllables("orders"), None);
    }
}
