//! Reads the names of tables and columns as words.

/// A name's words in lower case, split at punctuation and at the humps of `camelCase`.
pub(crate) fn words(name: &str) -> Vec<String> {
    let mut words = Vec::<String>::new();
    let mut previous = '_';
    for character in name.chars() {
        let starts_word =
            !previous.is_alphanumeric() || (previous.is_lowercase() && character.is_uppercase());
        previous = character;
        if !character.is_alphanumeric() {
            continue;
        }
        match words.last_mut() {
            Some(word) if !starts_word => word.extend(character.to_lowercase()),
            _ => words.push(character.to_lowercase().collect()),
        }
    }
    words
}

/// Only the letters and digits, in lower case.
pub(crate) fn squeeze(name: &str) -> String {
    let kept = name.chars().filter(|character| character.is_alphanumeric());
    kept.flat_map(char::to_lowercase).collect()
}

/// A form that a noun shares with its plural. It need not be a word: `cities` and `city` give `citi`.
pub(super) fn singular(word: &str) -> String {
    let mut stem = word;
    for ending in ['s', 'e', 's'] {
        if stem.len() > 3 {
            stem = stem.strip_suffix(ending).unwrap_or(stem);
        }
    }
    match stem.strip_suffix('y') {
        Some(start) => format!("{start}i"),
        None => stem.trim_end_matches('s').to_owned(),
    }
}

pub(crate) fn is_number(type_name: &str) -> bool {
    let name = type_name.to_lowercase();
    ["int", "num", "dec", "serial", "double", "float", "real"]
        .iter()
        .any(|word| name.contains(word))
}
