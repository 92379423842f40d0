//! Reads `--mask` and `--tables` as people type and paste them. A name that is misread protects nothing.

const SEPARATORS: [char; 7] = [',', ';', '，', '；', '、', '\n', '\r'];
const QUOTES: [char; 7] = ['\'', '“', '”', '‘', '’', '「', '」'];
const INVISIBLE: [char; 5] = ['\u{200b}', '\u{200c}', '\u{200d}', '\u{2060}', '\u{feff}'];

/// Each dotted name, in ASCII punctuation and without the quotes around it.
pub(super) fn names(items: &[String]) -> Vec<String> {
    let mut names = Vec::new();
    for item in items.iter().flat_map(|list| list.split(SEPARATORS)) {
        let item = item
            .replace(INVISIBLE, "")
            .replace(['．', '。'], ".")
            .replace('＊', "*");
        let is_padding = |c: char| c.is_whitespace() || QUOTES.contains(&c);
        let parts: Vec<_> = item
            .split('.')
            .map(|part| part.trim_matches(is_padding))
            .collect();
        if parts != [""] {
            names.push(parts.join("."));
        }
    }
    names
}

/// `a.b c.d` or `a.b|c.d` can be two masks, or the column `d` of one table. `[a]` can be a quoted name, or a
/// pattern. Every reading applies.
pub(super) fn masks(items: &[String]) -> Vec<String> {
    let mut masks = Vec::new();
    for name in names(items) {
        let words: Vec<_> = name
            .replace('|', " ")
            .split_whitespace()
            .map(str::to_owned)
            .collect();
        if words.len() == 1 || !words.iter().all(|word| word.contains('.')) {
            masks.push(name);
            continue;
        }
        masks.extend(names(&words));
        if name.split('.').count() <= 3 {
            masks.push(name);
        }
    }
    let unquoted: Vec<_> = masks
        .iter()
        .filter_map(|mask| without_brackets(mask))
        .collect();
    masks.extend(unquoted);
    masks
}

/// `None` if no part of the name is quoted as on SQL Server.
fn without_brackets(name: &str) -> Option<String> {
    let parts = name.split('.').map(|part| {
        let inner = part
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'));
        inner
            .filter(|inner| !inner.contains(['[', ']']))
            .unwrap_or(part)
    });
    Some(parts.collect::<Vec<_>>().join(".")).filter(|unquoted| unquoted != name)
}
