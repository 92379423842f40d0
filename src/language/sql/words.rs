//! Keywords that all engines share.

/// Types whose name before a string makes a literal, as in `DATE '2024-02-29'`.
pub const LITERAL_TYPES: &str =
    "date time timestamp timestamptz datetime json jsonb jsonpath uuid inet cidr bytea numeric";

/// Whether a value, not an operator, comes after this word.
pub fn precedes_value(word: &str) -> bool {
    const WORDS: &str = "all and any as between both by case distinct div else escape first for \
        from glob having ilike in interval is leading like limit mod next not offset on or \
        placing range regexp returning rlike rows select separator set then to top trailing \
        using values when where zone";
    listed(WORDS, word)
}

/// Whether many engines reserve this word, so that as a name it is safer in quotes.
pub fn is_reserved(word: &str) -> bool {
    const WORDS: &str = "add all alter and any as asc between both by case cast check collate \
        column constraint create cross current_date current_time current_timestamp current_user \
        default delete desc distinct drop else end except exists false fetch for foreign from \
        full grant group having in inner insert intersect into is join leading left like limit \
        natural not null offset on or order outer primary references right select session_user \
        set some table then to trailing true union unique update user using values when where \
        window with";
    listed(WORDS, word)
}

/// Whether a list of words, separated by white space, holds this one.
pub fn listed(words: &str, word: &str) -> bool {
    let is_edge = |at: usize| words.as_bytes().get(at).is_none_or(u8::is_ascii_whitespace);
    !word.is_empty()
        && words.contains(word)
        && words
            .match_indices(word)
            .any(|(at, _)| is_edge(at.wrapping_sub(1)) && is_edge(at + word.len()))
}
