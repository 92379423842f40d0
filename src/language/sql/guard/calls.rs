//! Finds the functions, names and driver escapes that do more than read.

use super::super::tokens::{TokenKind, Tokens, fold};
use super::super::words::listed;
use super::verdict::Verdict;
use crate::language::Effect;
use crate::model::{Error, Result};
use crate::profile::Profile;

pub fn check(profile: &Profile, tokens: &Tokens<'_>, verdict: &mut Verdict) -> Result<()> {
    let (guard, syntax) = (&profile.guard, &profile.syntax);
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
            || ((called || (dotted && guard.dotted_calls)) && guard.denied_functions.has(&name));
        if denied && !guard.allowed.has(&name) {
            verdict.need_all(&format!("{name}, which can do more than read tables,"));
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
    Ok(())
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
