//! Sorts a statement by its first words.

use super::super::tokens::{Kind, Tokens};
use super::super::words::listed;
use super::{Verdict, several_statements, verbs};
use crate::language::Effect;
use crate::model::{Error, Permission, Result};
use crate::profile::Profile;

const QUERIES: &str = "select with values table from";
const WRITES: &str = "insert replace upsert update delete merge";
const ROUTINES: &str = "function procedure proc trigger package event rule";
const SCHEMA_OBJECTS: &str =
    "table tables view index sequence schema type domain synonym column constraint";
const OBJECT_MODIFIERS: &str = "or replace alter global local private temp temporary volatile unlogged unique clustered \
    nonclustered columnstore fulltext spatial bitmap hash materialized recursive force cached memory virtual online \
    ignore editionable on";
const TRANSACTION_MODES: &str = "work transaction tran deferred immediate exclusive isolation level serializable \
    repeatable read committed uncommitted write only not deferrable with consistent snapshot ,";
/// Options of EXPLAIN that leave the statement unexecuted.
const PLAN_OPTIONS: &str = "verbose costs settings summary generic_plan format json text xml yaml tree traditional \
    extended partitions query plan for true false on off ( ) , =";

pub fn classify(profile: &Profile, tokens: &Tokens<'_>, verdict: &mut Verdict) -> Result<()> {
    let end = (0..tokens.len())
        .rfind(|at| tokens.key(*at) != ";")
        .map_or(0, |last| last + 1);
    if end == 0 {
        return Err(Error::input("The query is empty. Send one SQL statement."));
    }
    if let Some(semicolon) = (0..end).find(|at| tokens.key(*at) == ";") {
        if !is_one_block(tokens, end) {
            return Err(several_statements(tokens.text(semicolon + 1)));
        }
        verdict.need_all("a block of procedural code");
        if tokens.key(0) == "create" {
            verdict.effect = Effect::Ddl;
        }
        return Ok(());
    }
    let first = (0..end).find(|at| tokens.key(*at) != "(").unwrap_or(0);
    match tokens.key(first) {
        word if listed(QUERIES, word) || listed(WRITES, word) => {
            verbs::scan(profile, tokens, first, verdict)?
        }
        "explain" | "describe" | "desc" | "analyze" => explain(profile, tokens, first, verdict)?,
        "create" | "alter" | "drop" | "rename" | "comment" => {
            definition(tokens, first, verdict);
            if !verdict.opaque {
                verbs::scan(profile, tokens, first, verdict)?;
            }
        }
        "truncate" => {
            verdict.need("TRUNCATE", &[Permission::Delete], Effect::Ddl);
            verbs::scan(profile, tokens, first, verdict)?;
        }
        "pragma" => pragma(profile, tokens, end, verdict),
        word if profile.guard.read_statements.has(word) => {
            // `SHOW CREATE TABLE` is no second statement.
            let rest = if tokens.key(first + 1) == "create" {
                first + 1
            } else {
                first
            };
            verbs::scan(profile, tokens, rest, verdict)?;
        }
        _ => match transaction(tokens, end) {
            Some(effect) => verdict.effect = effect,
            None => unclassified(tokens, first, verdict),
        },
    }
    Ok(())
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

fn explain(
    profile: &Profile,
    tokens: &Tokens<'_>,
    first: usize,
    verdict: &mut Verdict,
) -> Result<()> {
    let starts_statement =
        |at: &usize| listed(QUERIES, tokens.key(*at)) || listed(WRITES, tokens.key(*at));
    let is_option = |at: &usize| {
        listed(PLAN_OPTIONS, tokens.key(*at))
            || listed(
                "analyze analyse buffers timing wal memory serialize performance formatted cost codegen logical \
                distributed type syntax pipeline ast estimate indexes actions using",
                tokens.key(*at),
            )
            || tokens.kind(*at) == Kind::Number
            || (tokens.kind(*at) == Kind::Text && listed("format =", tokens.before(*at)))
    };
    let inner = (first + 1..tokens.len())
        .find(|at| !is_option(at))
        .unwrap_or(tokens.len());
    let analyzes = tokens.key(first) == "analyze";
    if !starts_statement(&inner) || (analyzes && !matches!(tokens.key(inner), "select" | "with")) {
        // What is left is `DESCRIBE table [column]`.
        let names = (first + 1..tokens.len())
            .filter(|at| tokens.key(*at) != "." && tokens.before(*at) != ".");
        let plain = (first + 1..tokens.len())
            .all(|at| tokens.kind(at) != Kind::Symbol || tokens.key(at) == ".");
        let runs = (first + 1..tokens.len())
            .any(|at| listed("analyze analyse execute pragma call", tokens.key(at)));
        if analyzes
            || !plain
            || runs
            || names.count() > 2
            || !profile.guard.read_statements.has("describe")
        {
            unclassified(
                tokens,
                if analyzes || inner == tokens.len() {
                    first
                } else {
                    inner
                },
                verdict,
            );
        }
        return verbs::scan(profile, tokens, first, verdict);
    }
    let only_plans = !analyzes && (first + 1..inner).all(|at| listed(PLAN_OPTIONS, tokens.key(at)));
    verbs::scan(profile, tokens, inner, verdict)?;
    if only_plans && profile.guard.explain_only_plans && verdict.effect == Effect::Write {
        verdict.needs.clear();
        (verdict.effect, verdict.unbounded) = (Effect::Read, None);
    }
    Ok(())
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

fn transaction(tokens: &Tokens<'_>, end: usize) -> Option<Effect> {
    let after_noise = if listed("work transaction tran", tokens.key(1)) {
        2
    } else {
        1
    };
    let names_savepoint = |at: usize| {
        let at = at + usize::from(tokens.key(at) == "savepoint" && at + 1 < end);
        tokens.is_name(at) && at + 1 == end
    };
    let only_modes = (1..end).all(|at| listed(TRANSACTION_MODES, tokens.key(at)));
    match tokens.key(0) {
        "begin" if only_modes => Some(Effect::Begin),
        "start" if only_modes && tokens.key(1) == "transaction" => Some(Effect::Begin),
        "commit" | "end" if after_noise == end => Some(Effect::Commit),
        "rollback" | "abort" if after_noise == end => Some(Effect::Rollback),
        "rollback" if tokens.key(after_noise) == "to" && names_savepoint(after_noise + 1) => {
            Some(Effect::Savepoint)
        }
        "savepoint" | "release" if names_savepoint(1) => Some(Effect::Savepoint),
        "save" if after_noise == 2 && names_savepoint(2) => Some(Effect::Savepoint),
        _ => None,
    }
}
