//! Turns a question into clues: for each of its words, the terms that may stand for it.

use indexmap::IndexMap;

use super::sounds;
use super::vocabulary::{TermId, Vocabulary};
use super::words::{INITIALS, Piece, SOUND, WHOLE_NAME, is_stop_word, pairs, pieces, stem};

/// Words that mostly say what to compute, and only sometimes name a table or column.
const WEAK_WORDS: &str = "number count total average top order ordered sorted list many most least more less \
    maximum minimum sum distinct different highest lowest largest smallest greatest ascending descending \
    alphabetical alphabetically corresponding information table tables column columns last first one two three";
const WEAK_PAIRS: &str = "多少 哪些 每个 查询 统计 所有 最近 平均 总数 数量 最多 最高 最低 情况 一下 本月 上月 今年 去年 超过";
/// Everyday business words that mean the same. An operator adds a trade's own as synonyms.
const SAME_MEANING: &str = "客户,顾客 商品,产品,货品 员工,职工,人员,雇员 工资,薪资,薪酬,薪水 库存,存货 部门,科室,机构 门店,店铺 \
    用户,账号 地区,区域 价格,单价,售价 收入,营收 费用,开支,支出 电话,手机 地址,住址 学生,学员 教师,老师 患者,病人 医生,医师 \
    公司,企业,单位 日期,时间 类型,类别,分类 付款,支付 审批,审核 销售,销量 采购,进货 快递,物流 成绩,分数";
const WEAK: f32 = 0.3;
/// Initials of up to this many characters are tried as a name.
const LONGEST_INITIALS: usize = 8;

pub struct Clue {
    pub weight: f32,
    /// Each with how well it stands for the word.
    pub terms: Vec<(TermId, f32)>,
}

struct Reader<'a> {
    vocabulary: &'a Vocabulary,
    clues: IndexMap<String, Clue>,
}

pub fn clues(vocabulary: &Vocabulary, question: &str) -> Vec<Clue> {
    let mut reader = Reader {
        vocabulary,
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
    reader.clues.into_values().collect()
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
        let pieces = pieces(text);
        let is_keywords = pieces.len() <= 3;
        for (position, piece) in pieces.iter().enumerate() {
            match piece {
                Piece::Chinese(run) => self.chinese(run, weight),
                Piece::Word(word) => {
                    if let Some(Piece::Word(next)) =
                        pieces.get(position + 1).filter(|_| !is_stop_word(word))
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
                        self.word(word, weight * if is_weak || is_number { WEAK } else { 1.0 });
                    }
                }
            }
        }
    }

    fn word(&mut self, word: &str, weight: f32) {
        let (vocabulary, root) = (self.vocabulary, stem(word));
        let mut terms = Vec::from_iter(self.known(&root, 1.0));
        let is_known = !terms.is_empty();
        if word.bytes().all(|byte| byte.is_ascii_lowercase()) {
            // Schemas shorten words (`emp`) and run them together (`orderitems`).
            terms.extend((3..word.len()).filter_map(|end| self.known(&word[..end], 0.5)));
            let longer = vocabulary
                .words_containing(&root)
                .filter(|_| root.len() >= 3)
                .filter_map(|id| {
                    let starts = vocabulary.term(id).starts_with(&root);
                    (starts || root.len() >= 4).then_some((id, if starts { 0.5 } else { 0.4 }))
                });
            terms.extend(longer);
            if !is_known && word.len() >= 5 {
                terms.extend(
                    vocabulary
                        .one_edit_from(word)
                        .into_iter()
                        .map(|id| (id, 0.7)),
                );
            }
            terms.extend(self.abbreviated(word));
            let syllables = sounds::syllables(word).unwrap_or_default();
            for pair in syllables.windows(2) {
                self.sound(&pair.concat(), weight * if is_known { WEAK } else { 1.0 });
            }
        }
        self.add(root, weight, terms);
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
        for pair in pairs(run) {
            let text: String = pair.iter().collect();
            let mut terms = Vec::from_iter(self.known(&text, 1.0));
            let alike = SAME_MEANING
                .split(' ')
                .filter(|group| group.split(',').any(|word| word == text));
            terms.extend(
                alike
                    .flat_map(|group| group.split(','))
                    .filter_map(|word| self.known(word, 0.7)),
            );
            for sound in sounds::in_full(pair) {
                terms.extend(self.known(&format!("{SOUND}{sound}"), 0.8));
                // A pinyin keyboard's typo is another character of the same sound.
                let is_unknown = self.vocabulary.id(&text).is_none();
                terms.extend(
                    self.vocabulary
                        .pairs_that_sound(&sound)
                        .filter(|_| is_unknown)
                        .map(|id| (id, 0.4)),
                );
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
                terms.extend(
                    self.vocabulary
                        .words_containing(&initials)
                        .filter(|_| length >= 4)
                        .map(|id| (id, 0.6)),
                );
                self.add(format!("{INITIALS}{initials}"), weight * sureness, terms);
            }
        }
    }
}
