//! Names and strings as the engine must be given them.

use super::words;
use crate::profile::syntax::{IdentifierCase, Quote, Syntax};

/// A stored name in the engine's quotes.
pub fn quote_name(syntax: &Syntax, name: &str) -> String {
    let mut name = across_quotes(syntax, name);
    if syntax.backslash_in_names {
        name = name.replace('\\', "\\\\");
    }
    match syntax.quote {
        Quote::None if is_plain(&name) => name,
        Quote::Double | Quote::None => format!("\"{}\"", name.replace('"', "\"\"")),
        Quote::Backtick => format!("`{}`", name.replace('`', "``")),
        Quote::Bracket => format!("[{}]", name.replace(']', "]]")),
    }
}

/// The stored name for what stands in quotes, and the other way round.
pub(super) fn across_quotes(syntax: &Syntax, name: &str) -> String {
    let has = |is_in_case: fn(&u8) -> bool| name.as_bytes().iter().any(is_in_case);
    if !syntax.quotes_swap_case {
        name.to_owned()
    } else if !has(u8::is_ascii_lowercase) {
        name.to_ascii_lowercase()
    } else if !has(u8::is_ascii_uppercase) {
        name.to_ascii_uppercase()
    } else {
        name.to_owned()
    }
}

/// A stored name as it must be written in SQL: bare if that finds it, else quoted.
pub fn show_name(syntax: &Syntax, name: &str) -> String {
    if is_plain(name)
        && stored_name(syntax, name) == name
        && !is_reserved(syntax, &name.to_lowercase())
    {
        name.to_owned()
    } else {
        quote_name(syntax, name)
    }
}

/// A string literal that the engine reads as `text`. Where its escapes are unknown, backslashes are
/// doubled, so that the literal ends in the same place either way.
pub fn quote_text(syntax: &Syntax, text: &str) -> String {
    let text = if syntax.backslash_escapes == Some(false) {
        text.to_owned()
    } else {
        text.replace('\\', "\\\\")
    };
    let prefix = if syntax.national_strings && !text.is_ascii() {
        "N"
    } else {
        ""
    };
    let quote = if syntax.backslash_quotes { "\\'" } else { "''" };
    format!("{prefix}'{}'", text.replace('\'', quote))
}

/// What the engine makes of a name without quotes.
pub fn stored_name(syntax: &Syntax, bare: &str) -> String {
    match syntax.identifier_case {
        IdentifierCase::Upper => bare.to_uppercase(),
        IdentifierCase::Lower => bare.to_ascii_lowercase(),
        IdentifierCase::Preserve => bare.to_owned(),
    }
}

pub fn is_reserved(syntax: &Syntax, word: &str) -> bool {
    words::is_reserved(word) || words::listed(&syntax.reserved, word)
}

pub fn is_plain(name: &str) -> bool {
    let is_letter =
        |c: char| c == '_' || (c.is_alphanumeric() && !('\u{ff01}'..='\u{ff5e}').contains(&c));
    name.starts_with(|c: char| c.is_alphabetic() || c == '_') && name.chars().all(is_letter)
}

/// A string's value where a backslash escapes the next character.
pub fn unescape(text: &str) -> String {
    let (mut value, mut characters) = (String::new(), text.chars());
    while let Some(next) = characters.next() {
        if next != '\\' {
            value.push(next);
            continue;
        }
        match characters.next() {
            Some('n') => value.push('\n'),
            Some('t') => value.push('\t'),
            Some('r') => value.push('\r'),
            Some(wildcard @ ('%' | '_')) => value.extend(['\\', wildcard]),
            Some(other) => value.push(other),
            None => value.push(next),
        }
    }
    value
}
