//! Recognises personal data in samples, by a column's name or comment or by a value's form.

use once_cell::sync::Lazy;
use regex::Regex;

use crate::model::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Personal {
    Secret,
    Phone,
    Email,
    IdNumber,
    Card,
    /// A name or an address.
    Words,
}

/// Runs of words in a column's name, and Chinese terms in its name or comment. The first match wins.
const RULES: [(Personal, &str, &str); 6] = [
    (
        Personal::Secret,
        "password passwd pwd passphrase secret token apikey accesskey privatekey salt mima",
        "密码 口令 密钥 令牌",
    ),
    (Personal::Email, "email mail youxiang dzyx", "邮箱 电子邮件"),
    (
        Personal::Phone,
        "phone mobile tel telephone cellphone fax sjh sjhm lxdh dhhm shouji",
        "手机 电话",
    ),
    (
        Personal::IdNumber,
        "idcard idnumber idno identity citizenid ssn socialsecurity passport sfz sfzh sfzhm zjhm",
        "身份证 证件号 护照",
    ),
    (
        Personal::Card,
        "bankcard creditcard cardnumber cardno accountnumber accountno bankaccount iban yhkh yhzh",
        "银行卡 卡号 银行账号",
    ),
    (
        Personal::Words,
        "address addr realname fullname truename username nickname firstname lastname surname xm xingming",
        "姓名 地址 住址 昵称 用户名",
    ),
];
/// `email_verified` or `address_id` is about personal data without being any.
const HARMLESS_LAST_WORDS: &str =
    "id type kind status count verified confirmed flag enabled at time date length brand model";

fn has(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

/// A name's words in lower case, split at underscores, digits and humps.
fn words(name: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    let mut after_lowercase = false;
    for character in name.chars() {
        if !character.is_alphabetic() || (after_lowercase && character.is_uppercase()) {
            words.push(String::new());
        }
        after_lowercase = character.is_lowercase();
        if let Some(word) = words.last_mut() {
            word.extend(character.to_lowercase().filter(|c| c.is_alphabetic()));
        }
    }
    words.retain(|word| !word.is_empty());
    words
}

impl Personal {
    pub fn of_column(name: &str, comment: Option<&str>) -> Option<Self> {
        let words = words(name);
        let harmless = words
            .last()
            .is_some_and(|word| has(HARMLESS_LAST_WORDS, word));
        // A term may end the name, or stand earlier if what follows is not harmless.
        let ends = (1..=words.len()).filter(|end| *end == words.len() || !harmless);
        let runs: Vec<String> = ends
            .flat_map(|end| (end.saturating_sub(3)..end).map(move |start| start..end))
            .map(|run| words[run].concat())
            .collect();
        let in_chinese = |term: &str| {
            !harmless
                && (name.contains(term) || comment.is_some_and(|comment| comment.contains(term)))
        };
        let found = RULES.iter().find(|(_, latin, chinese)| {
            runs.iter().any(|run| has(latin, run)) || chinese.split(' ').any(in_chinese)
        });
        found.map(|(kind, ..)| *kind)
    }

    /// `is_key` spares long numeric ids, which can pass for card numbers.
    pub fn of_value(value: &Value, is_key: bool) -> Option<Self> {
        let text = value.text()?;
        let text = text.trim();
        let digits = text.bytes().take_while(u8::is_ascii_digit).count();
        let is_email = text.split_once('@').is_some_and(|(user, host)| {
            !user.is_empty() && host.contains('.') && !text.contains(char::is_whitespace)
        });
        match (digits, &text[digits..]) {
            (11, "")
                if ("13".."1:").contains(&&text[..2])
                    && !(is_key && matches!(value, Value::Int(_))) =>
            {
                Some(Self::Phone)
            }
            (18, "") | (17, "X" | "x") if holds_birth_date(text) => Some(Self::IdNumber),
            (16..=19, "") if !is_key && matches!(value, Value::Text(_)) => Some(Self::Card),
            _ => is_email.then_some(Self::Email),
        }
    }

    /// Whether a value is or holds a telephone number, an email address or an identity number.
    pub(crate) fn occurs_in(value: &Value) -> bool {
        static WITHIN: Lazy<Regex> = Lazy::new(|| {
            let phone =
                r"(?:\+?86[- ]?)?1[3-9][0-9][- ]?[0-9]{4}[- ]?[0-9]{4}|\+[0-9][-0-9 ()]{7,18}[0-9]";
            let identity = r"[0-9]{6}(?:19|20)[0-9]{2}[01][0-9][0-3][0-9]{4}[0-9Xx]";
            let email = r"[0-9A-Za-z]@[-0-9A-Za-z]+\.[A-Za-z]";
            Regex::new(&format!(
                "(?:^|[^0-9A-Za-z])(?:{phone}|{identity})(?:$|[^0-9])|{email}"
            ))
            .expect("a valid pattern")
        });
        Self::of_value(value, false).is_some()
            || matches!(value, Value::Text(text) if WITHIN.is_match(text))
    }

    /// Whether a column names the people to contact, or holds keys. Samples of a table show these,
    /// but nothing offers their values unasked.
    pub(crate) fn is_discreet(name: &str, comment: Option<&str>) -> bool {
        const LAST_WORDS: &str = "contact contacts linkman consignee receiver recipient key hash";
        let in_chinese = |term: &str| {
            name.contains(term) || comment.is_some_and(|comment| comment.contains(term))
        };
        let mut words = words(name);
        words.pop_if(|last| matches!(last.as_str(), "name" | "person"));
        words.last().is_some_and(|last| has(LAST_WORDS, last))
            || ["联系人", "收货人", "收件人", "负责人"]
                .into_iter()
                .any(in_chinese)
    }

    pub fn names_key(column: &str) -> bool {
        words(column)
            .last()
            .is_some_and(|word| has("id uid key no sn", word))
    }

    /// NULL, blank text and booleans say nothing about anyone, and pass.
    pub fn mask(self, value: &Value) -> Option<Value> {
        let text = value
            .text()
            .filter(|text| !text.trim().is_empty() && !matches!(value, Value::Bool(_)))?;
        let characters: Vec<char> = text.trim().chars().collect();
        let length = characters.len();
        let keep = |first: usize, stars: usize, last: usize| {
            let (head, tail) = (&characters[..first], &characters[length - last..]);
            head.iter()
                .copied()
                .chain(std::iter::repeat_n('*', stars))
                .chain(tail.iter().copied())
                .collect::<String>()
        };
        Some(Value::Text(match (self, length) {
            (Self::Secret, _) => keep(0, 6, 0),
            (Self::Phone, 11..) => keep(3, 4, 4),
            (Self::Phone, _) | (Self::Card, ..=4) => keep(0, 4, 0),
            (Self::Email, _) => text
                .trim()
                .rsplit_once('@')
                .map_or("***@***".into(), |(user, host)| {
                    format!("{}@{host}", keep(user.len().min(1), 3, 0))
                }),
            (Self::IdNumber, 18..) => keep(3, 11, 4),
            (Self::IdNumber, _) => keep(0, 3, 0),
            (Self::Card, _) => keep(0, 12, 4),
            (Self::Words, 3..) => keep(1, (length - 2).min(6), 1),
            (Self::Words, _) => keep(length - 1, 1, 0),
        }))
    }
}

/// A Chinese ID number has the date of birth at places 7 to 14.
fn holds_birth_date(number: &str) -> bool {
    number[6..14]
        .parse::<jiff::civil::Date>()
        .is_ok_and(|date| (1900..2100).contains(&date.year()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(column: &str, text: &str) -> String {
        let value = Value::Text(text.into());
        let kind = Personal::of_column(column, None)
            .or_else(|| Personal::of_value(&value, Personal::names_key(column)));
        kind.and_then(|kind| kind.mask(&value))
            .unwrap_or(value)
            .text()
            .unwrap()
            .into_owned()
    }

    #[test]
    fn personal_data_is_masked_and_the_rest_is_not() {
        for (column, value, expected) in [
            ("password_hash", "$2a$10$abc", "******"),
            ("API_KEY", "k", "******"),
            ("contactPhone", "13812345678", "138****5678"),
            ("tel", "12345", "****"),
            ("email_address", "ada@example.com", "a***@example.com"),
            ("citizen_id", "11010119900307123X", "110***********123X"),
            ("card_no", "6222020200112233", "************2233"),
            ("真实姓名", "王芳", "王*"),
            ("home_address", "北京市海淀区中关村大街1号", "北******号"),
            ("remark", "13812345678", "138****5678"),
            ("remark", "6222020200112233", "************2233"),
            ("order_id", "1745678901234567890", "1745678901234567890"),
            ("address_id", "17", "17"),
            ("hotel", "Ritz", "Ritz"),
            ("phone", " ", " "),
        ] {
            assert_eq!(shown(column, value), expected, "{column}");
        }
    }
}
