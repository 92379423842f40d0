//! Turns a question into clues: for each of its words, the terms that may stand for it.

use indexmap::IndexMap;

use super::glossary::Glossary;
use super::sounds;
use super::vocabulary::{TermId, Vocabulary};
use super::words::{INITIALS, Piece, SOUND, WHOLE_NAME, is_stop_word, pairs, pieces, stem};

/// Words that mostly say what to compute, and only sometimes name a table or column.
const WEAK_WORDS: &str = "number count total average top order ordered sorted list most least more \
    less maximum minimum sum distinct different highest lowest largest smallest greatest ascending \
    descending alphabetical alphabetically corresponding information table tables column columns \
    last first one two three calculate calculated compute determine identify provide display \
    generate report output result results include including includes exclude excluding based using \
    use used among between during within across over under after before through then while both \
    respective respectively overall specific specifically percentage percent ratio proportion \
    difference compare compared rounded decimal places grouped sort ranked rank data dataset value \
    values records record unique following considering consider need want know like help per than \
    same other such should must finally additionally where out up also further least median";
/// They make a sentence a question, and are no part of any name.
const QUESTION_WORDS: &str = "有多少 多少 有哪些 哪些 哪几个 哪个 哪家 哪位 哪种 哪里 哪天 是什么 什么 怎么样 怎么 \
    怎样 如何 请问 一下 有没有 是不是 是否 分别 一共 总共 帮我 给我 告诉我 我们 列出 看看 查查 每个 每位 每家 各个 所有 \
    几个 是谁 吗 呢";
const WEAK_PAIRS: &str = "查询 统计 最近 平均 总数 数量 最多 最高 最低 最少 最大 最好 情况 本月 上月 个月 今年 去年 \
    今天 昨天 本周 上周 超过 没有 目前 现在 当前 每天 每月 排名 记录 信息";
/// The longest word of the glossary, in characters.
const LONGEST_TERM: usize = 4;
/// A question of more words than this is a sentence, in which a near miss counts for less.
const LONGEST_KEYWORDS: usize = 3;
const WEAK: f32 = 0.33;
const SAME_MEANING: f32 = 0.7;
/// Trying every slip of the finger in a word is slow, so only the first unknown words get that.
const MOST_TYPOS: usize = 4;
/// Initials of up to this many characters are tried as a name.
const LONGEST_INITIALS: usize = 8;

/// How much more a word counts for being repeated.
const REPEAT_POWER: f32 = 0.4;
/// What is left of a near miss in a sentence.
const LOOSE_IN_PROSE: f32 = 0.8;
/// How well these stand for a word: its start, a longer word, a slip of the finger, a synonym.
const SHORTER: f32 = 0.67;
const LONGER: f32 = 0.5;
const TYPO: f32 = 0.5;
const SAME_IN_ENGLISH: f32 = 0.5;
/// The weight of what a word implies, as revenue implies orders.
const IMPLIED: f32 = 0.5;

pub struct Clue {
    pub weight: f32,
    /// Each with how well it stands for the word.
    pub terms: Vec<(TermId, f32)>,
}

struct Reader<'a> {
    vocabulary: &'a Vocabulary,
    glossary: &'a Glossary,
    /// How many times each clue has come up.
    repeats: std::collections::HashMap<String, f32>,
    clues: IndexMap<String, Clue>,
    typos_tried: usize,
}

pub fn clues(vocabulary: &Vocabulary, glossary: &Glossary, question: &str) -> Vec<Clue> {
    let mut reader = Reader {
        vocabulary,
        glossary,
        repeats: Default::default(),
        typos_tried: 0,
        clues: IndexMap::new(),
    };
    reader.whole_names(question);
    // Quoted text is usually a value to look for, unless it is all there is.
    let parts: Vec<_> = split_at_quotes(question);
    for (position, part) in parts.iter().enumerate() {
        reader.text(
            part,
            if position % 2 == 1 && !parts[0].trim().is_empty() {
                WEAK
            } else {
                1.0
            },
        );
    }
    for verb in split_verbs(question) {
        reader.text(&verb, 1.0);
    }
    for meaning in glossary.meanings_in(question) {
        reader.text(meaning, 1.0);
    }
    // What a long question keeps coming back to is what it is about.
    for (key, clue) in &mut reader.clues {
        clue.weight *= reader.repeats[key].powf(REPEAT_POWER);
    }
    reader.clues.into_values().collect()
}

/// A Chinese verb of two characters opens around its quantity: 收了多少款 asks about 收款.
fn split_verbs(question: &str) -> impl Iterator<Item = String> {
    let fillers = ["了多少", "过多少", "了几次", "过几次"];
    let found = fillers
        .into_iter()
        .flat_map(|filler| question.match_indices(filler));
    found.filter_map(|(at, filler)| {
        let first = question[..at].chars().next_back()?;
        let mut rest = question[at + filler.len()..].chars();
        let second = rest.next()?;
        // A longer object is a word of its own, as in 新增了多少用户.
        let is_whole = !rest.next().is_some_and(char::is_alphanumeric);
        is_whole.then(|| String::from_iter([first, second]))
    })
}

/// An apostrophe inside a word is no quote.
fn split_at_quotes(question: &str) -> Vec<String> {
    let characters: Vec<_> = question.chars().collect();
    let mut parts = vec![String::new()];
    for (position, character) in characters.iter().enumerate() {
        let follows_letter = position > 0 && characters[position - 1].is_ascii_alphanumeric();
        let is_open = parts.len() % 2 == 0;
        match (character, parts.last_mut()) {
            ('"' | '“' | '”', _) => parts.push(String::new()),
            ('\'', _) if is_open || !follows_letter => parts.push(String::new()),
            (_, Some(part)) => part.push(*character),
            _ => {}
        }
    }
    parts
}

impl Reader<'_> {
    fn add(&mut self, key: String, weight: f32, terms: Vec<(TermId, f32)>) {
        if !terms.is_empty() {
            *self.repeats.entry(key.clone()).or_default() += 1.0;
            let clue = self.clues.entry(key).or_insert(Clue { weight, terms });
            clue.weight = clue.weight.max(weight);
        }
    }

    fn known(&self, term: &str, fit: f32) -> Option<(TermId, f32)> {
        Some((self.vocabulary.id(term)?, fit))
    }

    fn whole_names(&mut self, question: &str) {
        let names = question
            .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .filter(|name| name.contains('_'));
        for name in names.chain([question.trim()]) {
            let term = format!("{WHOLE_NAME}{}", name.to_lowercase());
            self.add(term.clone(), 2.0, Vec::from_iter(self.known(&term, 1.0)));
        }
    }

    fn text(&mut self, text: &str, weight: f32) {
        let mut text = text.to_owned();
        for word in QUESTION_WORDS.split(' ') {
            text = text.replace(word, " ");
        }
        let pieces = pieces(&text);
        let is_keywords = pieces.len() <= LONGEST_KEYWORDS;
        for (position, piece) in pieces.iter().enumerate() {
            match piece {
                Piece::Chinese(run) => self.chinese(run, weight),
                Piece::Word(word) => {
                    if let Some(Piece::Word(next)) = pieces.get(position + 1)
                        && !is_stop_word(word)
                    {
                        let joined = stem(&format!("{word}{next}"));
                        self.add(
                            joined.clone(),
                            weight,
                            Vec::from_iter(self.known(&joined, 1.0)),
                        );
                        if [word, next]
                            .iter()
                            .all(|word| sounds::syllables(word).is_some_and(|all| all.len() == 1))
                        {
                            self.sound(&format!("{word}{next}"), weight);
                        }
                    }
                    if pieces.len() == 1 || !is_stop_word(word) {
                        let is_weak =
                            !is_keywords && WEAK_WORDS.split(' ').any(|weak| weak == word);
                        let is_number = !is_keywords && word.starts_with(char::is_numeric);
                        let looseness = if is_keywords { 1.0 } else { LOOSE_IN_PROSE };
                        self.word(
                            word,
                            weight * if is_weak || is_number { WEAK } else { 1.0 },
                            looseness,
                        );
                    }
                }
            }
        }
    }

    /// `looseness` scales the fit of whatever is not the word itself.
    fn word(&mut self, word: &str, weight: f32, looseness: f32) {
        let (vocabulary, root) = (self.vocabulary, stem(word));
        let mut terms = Vec::from_iter(self.known(&root, 1.0));
        let is_known = !terms.is_empty();
        terms.extend(self.same_as(&root));
        if word.bytes().all(|byte| byte.is_ascii_lowercase()) {
            // Schemas shorten words (`emp`) and run them together (`orderitems`).
            terms.extend(
                (3..word.len()).filter_map(|end| self.known(&word[..end], SHORTER * looseness)),
            );
            if root.len() >= 3 {
                for id in vocabulary.words_containing(&root) {
                    if vocabulary.term(id).starts_with(&root) {
                        terms.push((id, LONGER * looseness));
                    } else if root.len() >= 4 {
                        terms.push((id, LONGER * 0.8 * looseness));
                    }
                }
            }
            if !is_known && word.len() >= 5 && self.typos_tried < MOST_TYPOS {
                self.typos_tried += 1;
                terms.extend(
                    vocabulary
                        .one_edit_from(word)
                        .into_iter()
                        .map(|id| (id, TYPO * looseness)),
                );
            }
            terms.extend(self.abbreviated(word));
            let syllables = sounds::syllables(word).unwrap_or_default();
            for pair in syllables.windows(2) {
                self.sound(&pair.concat(), weight * if is_known { WEAK } else { 1.0 });
            }
        }
        self.implied_by(&root, weight);
        self.add(root, weight, terms);
    }

    /// The terms of a glossary's word: itself, or in Chinese its pairs.
    fn terms_of(&self, word: &str, fit: f32) -> Vec<(TermId, f32)> {
        if word.is_ascii() {
            return Vec::from_iter(self.known(word, fit));
        }
        let run: Vec<_> = word.chars().collect();
        let all: Option<Vec<_>> = pairs(&run)
            .map(|pair| self.known(&String::from_iter(pair), fit))
            .collect();
        all.unwrap_or_default()
    }

    fn same_as(&self, word: &str) -> Vec<(TermId, f32)> {
        let same = self
            .glossary
            .get(word)
            .into_iter()
            .flat_map(|entry| &entry.same);
        same.flat_map(|other| {
            // English has more words that are only nearly the same.
            let fit = if word.is_ascii() && other.is_ascii() {
                SAME_IN_ENGLISH
            } else {
                SAME_MEANING
            };
            self.terms_of(other, fit)
        })
        .collect()
    }

    fn implied_by(&mut self, word: &str, weight: f32) {
        let glossary = self.glossary;
        for implied in glossary
            .get(word)
            .into_iter()
            .flat_map(|entry| &entry.implies)
        {
            let mut terms = self.terms_of(implied, 1.0);
            terms.extend(self.same_as(implied));
            self.add(implied.clone(), weight * IMPLIED, terms);
        }
    }

    /// Chinese text whose initials hold these letters. A few letters could be anything, so they must be all of it.
    fn abbreviated(&self, letters: &str) -> Vec<(TermId, f32)> {
        if letters.len() < 3 {
            return Vec::from_iter(self.known(&format!("{INITIALS}{letters}"), 0.7));
        }
        let fit =
            |id| 0.5 + 0.5 * letters.len() as f32 / (self.vocabulary.term(id).len() - 1) as f32;
        self.vocabulary
            .initials_containing(letters)
            .map(|id| (id, fit(id)))
            .collect()
    }

    /// Two syllables typed in pinyin, as the Chinese that they may mean.
    fn sound(&mut self, sound: &str, weight: f32) {
        let mut terms: Vec<_> = self
            .vocabulary
            .pairs_that_sound(sound)
            .map(|id| (id, 0.9))
            .collect();
        if !terms.is_empty() {
            terms.extend(self.known(&format!("{SOUND}{sound}"), 0.9));
        }
        self.add(format!("{SOUND}{sound}"), weight, terms);
    }

    fn chinese(&mut self, run: &[char], weight: f32) {
        // For each pair, the terms that mean the same as a word that starts there.
        let mut same = vec![Vec::new(); run.len()];
        for length in 2..=LONGEST_TERM {
            for (start, word) in run.windows(length).enumerate() {
                let word = String::from_iter(word);
                same[start].extend(self.same_as(&word));
                self.implied_by(&word, weight);
            }
        }
        for (pair, same) in pairs(run).zip(same) {
            let text: String = pair.iter().collect();
            let mut terms = Vec::from_iter(self.known(&text, 1.0));
            let is_unknown = terms.is_empty();
            terms.extend(same);
            for sound in sounds::in_full(pair) {
                terms.extend(self.known(&format!("{SOUND}{sound}"), 0.8));
                // A pinyin keyboard's typo is another character of the same sound.
                if is_unknown {
                    terms.extend(self.vocabulary.pairs_that_sound(&sound).map(|id| (id, 0.4)));
                }
            }
            let is_weak = run.len() > 2 && WEAK_PAIRS.contains(&text);
            self.add(text, weight * if is_weak { WEAK } else { 1.0 }, terms);
        }
        for character in run.iter().map(char::to_string) {
            self.add(
                character.clone(),
                weight * 0.2,
                Vec::from_iter(self.known(&character, 1.0)),
            );
        }
        for length in 2..=LONGEST_INITIALS.min(run.len()) {
            let sureness = match length {
                _ if length == run.len() => 1.0,
                2 => 0.15,
                3 => 0.4,
                _ => 1.0,
            };
            for initials in run.windows(length).flat_map(sounds::initials) {
                let mut terms = Vec::from_iter(self.known(&stem(&initials), 1.0));
                if length >= 4 {
                    terms.extend(
                        self.vocabulary
                            .words_containing(&initials)
                            .map(|id| (id, 0.6)),
                    );
                }
                self.add(format!("{INITIALS}{initials}"), weight * sureness, terms);
            }
        }
    }
}

/// Whether a text is made only of words that any question has.
pub fn is_function_words(text: &str) -> bool {
    let is_listed = |list: &str, word: &str| list.split(' ').any(|listed| listed == word);
    pieces(text).iter().all(|piece| match piece {
        Piece::Word(word) => {
            is_stop_word(word) || is_listed(WEAK_WORDS, word) || word.starts_with(char::is_numeric)
        }
        Piece::Chinese(run) => {
            let run = String::from_iter(run);
            is_listed(QUESTION_WORDS, &run) || is_listed(WEAK_PAIRS, &run)
        }
    })
}
