//! The permissions that each kind of statement needs.

use super::super::facts::{Facts, StatementKind};
use super::super::tokens::{TokenKind, Tokens};
use super::super::words::listed;
use super::verdict::{Verdict, several_statements};
use super::writes;
use crate::language::Effect;
use crate::model::{Error, Permission, Result};
use crate::profile::Profile;

const ROUTINES: &str = "function procedure proc trigger package event rule";
const SCHEMA_OBJECTS: &str =
    "table tables view index sequence schema type domain synonym column constraint";
const OBJECT_MODIFIERS: &str = "or replace alter global local private temp temporary volatile \
    unlogged unique clustered nonclustered columnstore fulltext spatial bitmap hash materialized \
    recursive force cached memory virtual online ignore editionable on";

pub fn classify(facts: &Facts<'_>, verdict: &mut Verdict) -> Result<()> {
    let (tokens, verb) = (facts.tokens, facts.verb);
    match facts.kind {
        StatementKind::Empty => {
            return Err(Error::input("The query is empty. Send one SQL statement."));
        }
        StatementKind::Compound { semicolon } => {
            if !is_one_block(tokens, facts.end) {
                return Err(several_statements(tokens.text(semicolon + 1)));
            }
            verdict.need_all("a block of procedural code");
            if tokens.key(0) == "create" {
                verdict.effect = Effect::Ddl;
            }
        }
        StatementKind::Query | StatementKind::Write => writes::find(facts, verb, verdict)?,
        StatementKind::Explain {
            subject,
            only_plans,
        } => {
            writes::find(facts, subject, verdict)?;
            let is_unexecuted = only_plans && facts.profile.guard.explain_only_plans;
            if is_unexecuted && verdict.effect == Effect::Write {
                verdict.forget_writes();
            }
        }
        StatementKind::Describe { subject } => {
            describe(facts, subject, verdict);
            writes::find(facts, verb, verdict)?;
        }
        StatementKind::Definition => {
            definition(tokens, verb, verdict);
            if !verdict.opaque {
                writes::find(facts, verb, verdict)?;
            }
        }
        StatementKind::Truncate => {
            verdict.need("TRUNCATE", &[Permission::Delete], Effect::Ddl);
            verdict.need_confirm("TRUNCATE deletes every row. If that is meant");
            writes::find(facts, verb, verdict)?;
        }
        StatementKind::Pragma => pragma(facts.profile, tokens, facts.end, verdict),
        // `SHOW CREATE TABLE` is no second statement.
        StatementKind::Show if tokens.key(verb + 1) == "create" => {
            writes::find(facts, verb + 1, verdict)?;
        }
        StatementKind::Show => writes::find(facts, verb, verdict)?,
        StatementKind::Transaction(effect) => verdict.effect = effect,
        StatementKind::Unknown if turns_autocommit_off(tokens, verb) => {
            let cause =
                "Refused: anydb commits each write by itself, whatever `autocommit` is set to.";
            return Err(Error::refused(cause).advise("Send BEGIN to open a transaction."));
        }
        StatementKind::Unknown => unclassified(tokens, verb, verdict),
    }
    Ok(())
}

fn turns_autocommit_off(tokens: &Tokens<'_>, verb: usize) -> bool {
    let is_turned_off = |at: usize| {
        let value = at + 1 + usize::from(listed("= := to", tokens.key(at + 1)));
        let name = tokens.key(at).rsplit(['.', '@']).next().unwrap_or_default();
        name.eq_ignore_ascii_case("autocommit")
            && listed("0 off false", &tokens.unquoted(value).to_lowercase())
    };
    tokens.key(verb) == "set" && (verb..tokens.len().saturating_sub(2)).any(is_turned_off)
}

fn unclassified(tokens: &Tokens<'_>, first: usize, verdict: &mut Verdict) {
    let word: String = tokens.text(first).chars().take(30).collect();
    verdict.need_all(&format!(
        "a statement that starts with {}, which is not known to only read,",
        word.to_uppercase()
    ));
}

/// Whether all semicolons lie inside one routine or anonymous block.
fn is_one_block(tokens: &Tokens<'_>, end: usize) -> bool {
    let is_routine =
        tokens.key(0) == "create" && listed(ROUTINES, tokens.key(object_kind(tokens, 0)));
    let is_block = matches!(tokens.key(0), "begin" | "declare")
        && !matches!(
            tokens.key(1),
            ";" | "work" | "transaction" | "tran" | "isolation" | "deferred" | "immediate"
        );
    if !(is_routine || is_block)
        || !(tokens.key(end - 1) == "end" || tokens.before(end - 1) == "end")
    {
        return false;
    }
    let (mut depth, mut opened) = (0_usize, false);
    let holds_several = (0..8).any(|at| tokens.key(at) == "package");
    (0..end).all(|at| {
        match tokens.key(at) {
            "begin" => (depth, opened) = (depth + 1, true),
            "case" if tokens.before(at) != "end" => depth += 1,
            "end" if !listed("if loop while repeat for", tokens.key(at + 1)) => {
                depth = depth.saturating_sub(1)
            }
            ";" => return depth > 0 || !opened || holds_several,
            _ => {}
        }
        true
    })
}

/// The position of the word that says what is created, altered or dropped.
fn object_kind(tokens: &Tokens<'_>, first: usize) -> usize {
    let mut at = first + 1;
    loop {
        at += match tokens.key(at) {
            "definer" if tokens.key(at + 3) == "@" => 5,
            "algorithm" | "definer" | "sql" => 3,
            word if listed(OBJECT_MODIFIERS, word) => 1,
            _ => return at,
        };
    }
}

fn definition(tokens: &Tokens<'_>, first: usize, verdict: &mut Verdict) {
    let kind = object_kind(tokens, first);
    let (verb, object) = (tokens.key(first), tokens.key(kind));
    let what = format!("{verb} {}", object.chars().take(30).collect::<String>()).to_uppercase();
    let temporary = (first..kind).any(|at| listed("temp temporary volatile", tokens.key(at)))
        || tokens.key(kind + 1).starts_with('#')
        || (kind..kind + 5)
            .any(|at| listed("temp pg_temp", &tokens.folded(at)) && tokens.key(at + 1) == ".");
    if listed(SCHEMA_OBJECTS, object)
        || (listed(ROUTINES, object) && matches!(verb, "drop" | "comment"))
    {
        let effect = if temporary && verb == "create" {
            Effect::TemporaryDdl
        } else {
            Effect::Ddl
        };
        verdict.need(&what, &[Permission::Ddl], effect);
    } else {
        verdict.need_all(&what);
        if listed(ROUTINES, object) && !temporary {
            verdict.effect = Effect::Ddl;
        }
    }
}

/// Only `DESCRIBE table [column]` is known to read.
fn describe(facts: &Facts<'_>, subject: usize, verdict: &mut Verdict) {
    let (tokens, verb) = (facts.tokens, facts.verb);
    let rest = || verb + 1..tokens.len();
    let analyzes = tokens.key(verb) == "analyze";
    let names = rest().filter(|at| tokens.key(*at) != "." && tokens.before(*at) != ".");
    let only_names = rest().all(|at| tokens.kind(at) != TokenKind::Symbol || tokens.key(at) == ".");
    let runs = rest().any(|at| listed("analyze analyse execute pragma call", tokens.key(at)));
    let is_known = facts.profile.guard.read_statements.has("describe");
    if is_known && only_names && names.count() <= 2 && !runs && !analyzes {
        return;
    }
    if analyzes || subject == tokens.len() {
        unclassified(tokens, verb, verdict);
    } else {
        unclassified(tokens, subject, verdict);
    }
}

fn pragma(profile: &Profile, tokens: &Tokens<'_>, end: usize, verdict: &mut Verdict) {
    let at = if tokens.key(2) == "." { 3 } else { 1 };
    let (name, guard) = (tokens.folded(at), &profile.guard);
    let one_argument = tokens.key(at + 1) == "(" && tokens.skip(at + 1) == end
        || tokens.key(at + 1) == "=" && at + 3 == end;
    let reads = (guard.read_pragmas.has(&name) && (one_argument || at + 1 == end))
        || (guard.setting_pragmas.has(&name) && at + 1 == end);
    if !reads {
        verdict.need_all("this PRAGMA, which may change the database or the connection,");
    }
}
