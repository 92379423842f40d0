//! Finds the functions, names and driver escapes that do more than read.

use super::super::facts::Facts;
use super::super::tokens::{TokenKind, Tokens, fold};
use super::super::words::listed;
use super::system_calls::SystemCalls;
use super::verdict::Verdict;
use crate::language::Effect;
use crate::model::{Error, Result};

pub fn check(facts: &Facts<'_>, verdict: &mut Verdict) -> Result<()> {
    let (guard, syntax, tokens) = (&facts.profile.guard, &facts.profile.syntax, facts.tokens);
    let mut system = SystemCalls::new(facts);
    let writes = matches!(
        verdict.effect,
        Effect::Write | Effect::Ddl | Effect::TemporaryDdl
    );
    // A driver rearranges what is inside its escapes, so there any name may end up being called.
    let mut escaped = false;
    for at in 0..tokens.len() {
        let (key, before) = (tokens.key(at), tokens.before(at));
        let has_sigil =
            key.starts_with(['$', '@', ':', '#']) || (key.starts_with('?') && key.len() > 1);
        if syntax.sigil_parameters && has_sigil {
            return Err(Error::input(format!(
                "Syntax error near `{}`: this database takes it for a parameter, and it has no \
                 value in `params`.",
                tokens
                    .slice(at..tokens.len().min(at + 2))
                    .chars()
                    .take(30)
                    .collect::<String>()
            )));
        }
        let name = match tokens.kind(at) {
            TokenKind::Word | TokenKind::QuotedName => tokens.folded(at),
            TokenKind::Variable | TokenKind::Marker => {
                fold(key.trim_start_matches(['@', ':'])).into()
            }
            TokenKind::Text if key.starts_with('"') && tokens.key(at + 1) == "(" => {
                tokens.folded(at)
            }
            TokenKind::Text if syntax.strings_as_names && listed("from join in . , (", before) => {
                tokens.folded(at)
            }
            TokenKind::Symbol if key == "{" => {
                escaped = true;
                if !is_harmless_escape(tokens, at) {
                    verdict.need_all("this {…} escape, which the driver turns into other SQL,");
                }
                continue;
            }
            TokenKind::Symbol if key == "}" && escaped => {
                let glued =
                    tokens.touches_previous(at + 1) && !listed(", ) } ] ::", tokens.key(at + 1));
                if glued || tokens.key(at + 1) == "(" {
                    verdict.need_all("a {…} escape that runs into the text after it");
                }
                continue;
            }
            _ => continue,
        };
        let next = tokens.key(at + 1);
        let dotted = before == ".";
        let called = next == "(" || (next == "]" && tokens.key(at + 2) == "(") || escaped;
        let denied = guard.denied_names.has(&name)
            || (guard.locking_hints.has(&name) && may_be_hint(tokens, at))
            || ((called || (dotted && guard.dotted_calls)) && guard.denied_functions.has(&name));
        let is_package = next == "." && guard.system_packages.has(&name);
        if guard.allowed.has(&name) || (is_package && system.allows_member(at)) {
            // The operator or the profile vouches for it.
        } else if denied {
            verdict.need_function(&name, "which can do more than read tables");
        } else if is_package {
            system.check_member(at, verdict)?;
        } else if called && guard.system_functions.has(&name) {
            system.check_function(at, &name, verdict)?;
        }
        let advances = ((called || dotted || next == "for") && guard.sequence_functions.has(&name))
            || (key == "next" && tokens.are(at + 1, &["value", "for"]));
        if advances && !writes {
            verdict.need_all(&format!(
                "{}, which advances a sequence,",
                if key == "next" { "NEXT VALUE" } else { &name }
            ));
        }
    }
    check_text(facts, verdict);
    Ok(())
}

/// Refuses a function whose strings would make it do more than read. The strings are also read
/// as one, since `||` can join them.
fn check_text(facts: &Facts<'_>, verdict: &mut Verdict) {
    let (guard, tokens) = (&facts.profile.guard, facts.tokens);
    let text_at = |at: usize| match tokens.kind(at) {
        TokenKind::Text => Some(tokens.unquoted(at)),
        TokenKind::Marker => facts.param(at)?.text(),
        _ => None,
    };
    for rule in &guard.denied_text {
        let mut names = (0..tokens.len())
            .filter(|at| tokens.is_name(*at))
            .map(|at| tokens.folded(at));
        let Some(name) = names.find(|name| rule.functions.has(name) && !guard.allowed.has(name))
        else {
            continue;
        };
        let texts: Vec<_> = (0..tokens.len()).filter_map(text_at).collect();
        if rule.matches.matches(&texts.join(" ")) || rule.matches.matches(&texts.concat()) {
            verdict.need_function(&name, &format!("with a string that {}", rule.effect));
        }
    }
}

/// Whether the word is in a list in parentheses that may follow a table, as in `t (NOLOCK, XLOCK)`.
fn may_be_hint(tokens: &Tokens<'_>, at: usize) -> bool {
    const LONGEST_HINT_LIST: usize = 200;
    const BEFORE_VALUES: &str = "select where and or not on by in when then else having";
    if tokens.before(at) == "." {
        return false;
    }
    let mut depth = 0;
    for earlier in (at.saturating_sub(LONGEST_HINT_LIST)..at).rev() {
        match tokens.key(earlier) {
            ")" => depth += 1,
            "(" if depth > 0 => depth -= 1,
            "(" => {
                let opener = tokens.before(earlier);
                let is_value = listed("count sum min max avg isnull coalesce cast", opener);
                return !is_value
                    && !listed(BEFORE_VALUES, opener)
                    && !listed("( , = < > + -", opener);
            }
            "select" if depth == 0 => return false,
            _ => {}
        }
    }
    true
}

/// Literals, scalar functions and outer joins, set apart from the text before them; or a map.
fn is_harmless_escape(tokens: &Tokens<'_>, open: usize) -> bool {
    let apart =
        !tokens.touches_previous(open) || listed("( , = < > <= >= <> [", tokens.before(open));
    let closes = |at: usize| tokens.key(at) == "}";
    apart
        && match tokens.key(open + 1) {
            "d" | "t" | "ts" | "escape" => {
                tokens.key(open + 2).starts_with('\'')
                    && !tokens.key(open + 2).contains('\\')
                    && closes(open + 3)
            }
            "fn" => {
                tokens.kind(open + 2) == TokenKind::Word
                    && tokens.key(open + 3) == "("
                    && closes(tokens.skip(open + 3))
            }
            "oj" => tokens.is_name(open + 2),
            "}" => true,
            _ => tokens.kind(open + 1) == TokenKind::Text,
        }
}
