//! Converts between regular expressions, GLOB patterns and SQL Server's LIKE.

const MAX_ALTERNATIVES: usize = 32;

pub fn glob_as_regexp(glob: &str) -> String {
    let (mut regexp, mut in_class) = (String::from("^"), false);
    for next in glob.chars() {
        match next {
            '[' | ']' => {
                in_class = next == '[';
                regexp.push(next);
            }
            _ if in_class => regexp.push(next),
            '*' => regexp.push_str(".*"),
            '?' => regexp.push('.'),
            _ if ".+()|^${}\\".contains(next) => regexp.extend(['\\', next]),
            _ => regexp.push(next),
        }
    }
    regexp + "$"
}

/// The same pattern for SQL Server's LIKE, which cannot have `]` in a set.
pub(super) fn glob_as_like(glob: &str) -> Option<String> {
    if glob.contains("[]") || glob.contains("[^]") {
        return None;
    }
    let (mut like, mut in_set) = (String::new(), false);
    for next in glob.chars() {
        match next {
            '[' | ']' => {
                in_set = next == '[';
                like.push(next);
            }
            _ if in_set => like.push(next),
            '*' => like.push('%'),
            '?' => like.push('_'),
            '%' | '_' => like.extend(['[', next, ']']),
            _ => like.push(next),
        }
    }
    Some(like)
}

/// The same regular expression for a POSIX engine that matches bytes, and reads `\d` as `d`.
pub(super) fn for_bytes(pattern: &str) -> Option<String> {
    let (mut result, mut rest) = (String::new(), pattern);
    while let Some(next) = rest.chars().next() {
        rest = &rest[next.len_utf8()..];
        let atom = match next {
            '\\' => {
                let (escaped, after) = rest.split_at_checked(1)?;
                rest = after;
                match escaped.chars().next()? {
                    'd' => "[0-9]".to_owned(),
                    sign if sign.is_ascii_punctuation() => format!("\\{sign}"),
                    _ => return None,
                }
            }
            '[' => {
                let (set, after) = rest.split_once(']')?;
                rest = after;
                let set = set.replace("\\d", "0-9");
                if matches!(&*set, "" | "^") || !set.is_ascii() || set.contains(['[', '\\']) {
                    return None;
                }
                format!("[{set}]")
            }
            _ if next.is_ascii() => next.to_string(),
            _ if next.is_lowercase() || next.is_uppercase() => return None,
            _ => format!("({next})"),
        };
        // These take one byte of a character, which does only where their number does not matter.
        let takes_any = |text: &str| text.starts_with('.') || text.starts_with("[^");
        let is_uncounted = rest.is_empty()
            || rest.starts_with('*')
            || rest.strip_prefix('+').is_some_and(|then| !takes_any(then));
        if takes_any(&atom) && !is_uncounted {
            return None;
        }
        result.push_str(&atom);
    }
    Some(result)
}

/// SQL Server's LIKE, which has sets of characters. Engines disagree on some signs within a set.
pub fn like_as_regexp(pattern: &str) -> Option<String> {
    let (mut glob, mut rest) = (String::new(), pattern);
    while let Some(next) = rest.chars().next() {
        rest = &rest[next.len_utf8()..];
        match next {
            '[' => {
                let (set, after) = rest.split_once(']')?;
                if matches!(set, "" | "^") || set.contains(['[', '\\', '&', ':']) {
                    return None;
                }
                glob.push_str(&format!("[{set}]"));
                rest = after;
            }
            '%' => glob.push('*'),
            '_' => glob.push('?'),
            '*' | '?' => glob.extend(['[', next, ']']),
            _ => glob.push(next),
        }
    }
    // Open ends need no anchor, and `.` would stop at a line's end.
    let regexp = glob_as_regexp(&glob);
    let regexp = regexp.strip_prefix("^.*").unwrap_or(&regexp);
    Some(regexp.strip_suffix(".*$").unwrap_or(regexp).to_owned())
}

/// GLOB patterns of which one matches exactly where the regular expression does.
pub fn regexp_as_globs(pattern: &str) -> Option<Vec<String>> {
    let pattern = pattern
        .replace("\\d", "[0-9]")
        .replace("\\w", "[0-9A-Za-z_]");
    let tree = regex_syntax::ParserBuilder::new()
        .dot_matches_new_line(true)
        .build()
        .parse(&pattern)
        .ok()?;
    let finish = |glob: String| {
        let glob = glob.strip_prefix(START).map_or_else(
            || format!("*{}", glob.replace(LOOSE_START, "")),
            str::to_owned,
        );
        let glob = glob.strip_suffix(END).map_or_else(
            || format!("{}*", glob.trim_end_matches(LOOSE_END)),
            str::to_owned,
        );
        if glob.contains([START, END, LOOSE_START, LOOSE_END]) {
            return None;
        }
        Some(glob.replace("**", "*"))
    };
    let loose_inside = |glob: &String| glob.rfind(LOOSE_START).is_some_and(|at| at > 0);
    let globs = alternatives(&tree, true)?;
    globs
        .into_iter()
        .map(|glob| {
            if loose_inside(&glob) {
                None
            } else {
                finish(glob)
            }
        })
        .collect()
}

const START: char = '\u{1}';
const END: char = '\u{2}';
/// These stand for "any more of the same", which changes nothing at an end that has no anchor.
const LOOSE_START: char = '\u{3}';
const LOOSE_END: char = '\u{4}';

fn alternatives(tree: &regex_syntax::hir::Hir, leads: bool) -> Option<Vec<String>> {
    use regex_syntax::hir::{Class, HirKind, Look};
    let one = |text: String| Some(vec![text]);
    let product = |parts: Vec<Vec<String>>| {
        parts
            .into_iter()
            .try_fold(vec![String::new()], |heads, tails| {
                let joined = heads
                    .iter()
                    .flat_map(|head| tails.iter().map(move |tail| format!("{head}{tail}")));
                if heads.len() * tails.len() > MAX_ALTERNATIVES {
                    return None;
                }
                Some(joined.collect())
            })
    };
    match tree.kind() {
        HirKind::Empty => one(String::new()),
        HirKind::Look(Look::Start) => one(START.into()),
        HirKind::Look(Look::End) => one(END.into()),
        HirKind::Literal(text) => {
            let quoted = |c: char| {
                if "*?[%_".contains(c) {
                    format!("[{c}]")
                } else {
                    c.into()
                }
            };
            one(str::from_utf8(&text.0).ok()?.chars().map(quoted).collect())
        }
        HirKind::Class(Class::Unicode(class)) => {
            let (mut class, mut text) = (class.clone(), String::from("["));
            if class.ranges().last()?.end() == char::MAX {
                class.negate();
                text.push('^');
            }
            for range in class.ranges() {
                let is_special = |c: char| "]^-".contains(c) || c.is_control();
                if is_special(range.start()) || is_special(range.end()) {
                    return None;
                }
                text.push(range.start());
                if range.end() > range.start() {
                    text.extend(['-', range.end()]);
                }
            }
            one(if class.ranges().is_empty() {
                "?".into()
            } else {
                text + "]"
            })
        }
        HirKind::Capture(group) => alternatives(&group.sub, leads),
        HirKind::Concat(parts) => product(
            parts
                .iter()
                .enumerate()
                .map(|(at, part)| alternatives(part, leads && at == 0))
                .collect::<Option<_>>()?,
        ),
        HirKind::Alternation(parts) => {
            let all: Vec<_> = parts
                .iter()
                .map(|part| alternatives(part, leads))
                .collect::<Option<_>>()?;
            Some(all.concat()).filter(|all| all.len() <= MAX_ALTERNATIVES)
        }
        HirKind::Repetition(repeat) if repeat.min <= 64 => {
            let unit = alternatives(&repeat.sub, false)?;
            let mut parts = vec![unit.clone(); repeat.min as usize];
            match repeat.max {
                None if unit == ["?"] => parts.push(vec!["*".into()]),
                None if leads => parts.insert(0, vec![LOOSE_START.into()]),
                None => parts.push(vec![LOOSE_END.into()]),
                Some(most) => parts.extend(
                    (repeat.min..most)
                        .take(8)
                        .map(|_| [unit.clone(), vec![String::new()]].concat()),
                ),
            }
            product(parts).filter(|all: &Vec<String>| all.iter().all(|glob| glob.len() < 1000))
        }
        _ => None,
    }
}
