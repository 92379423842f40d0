//! Decides what a statement does and whether the caller may do it.

mod calls;
mod second_opinion;
mod statement;
#[cfg(test)]
mod tests;
mod verbs;

use super::tokens::Tokens;
use crate::language::Effect;
use crate::model::{Error, Permission, Permissions, Result};
use crate::profile::Profile;

/// What a statement was found to do.
#[derive(Debug)]
pub struct Verdict {
    pub effect: Effect,
    /// Each thing that takes more than reading, and the permissions that it takes.
    needs: Vec<(String, Permissions)>,
    /// An UPDATE or DELETE that has no WHERE.
    unbounded: Option<&'static str>,
    /// Whether it holds code or calls that the guard cannot see through.
    pub opaque: bool,
}

impl Verdict {
    fn need(&mut self, what: &str, permissions: &[Permission], effect: Effect) {
        let permissions = permissions
            .iter()
            .fold(Permissions::READ, |set, permission| set.with(*permission));
        self.record(what, permissions, effect);
    }

    /// For what may do anything.
    fn need_all(&mut self, what: &str) {
        self.opaque = true;
        self.record(what, Permissions::FULL, Effect::Unknown);
    }

    fn record(&mut self, what: &str, permissions: Permissions, effect: Effect) {
        if !self
            .needs
            .iter()
            .any(|(_, earlier)| *earlier == permissions)
        {
            self.needs.push((what.to_owned(), permissions));
        }
        let rank = |effect| match effect {
            Effect::Read => 0,
            Effect::Write => 1,
            Effect::Unknown => 3,
            _ => 2,
        };
        if rank(effect) > rank(self.effect) {
            self.effect = effect;
        }
    }

    pub fn admit(&self, granted: Permissions, confirm: bool) -> Result<()> {
        let controls_transaction = matches!(
            self.effect,
            Effect::Begin | Effect::Commit | Effect::Rollback | Effect::Savepoint
        );
        if controls_transaction && !granted.can_write() {
            return Err(Error::refused(
                "Refused: transaction control needs a write permission, and this source is read-only. Send each query \
                 by itself. The operator can allow it with --permission-mode readwrite.",
            ));
        }
        if let Some((what, _)) = self
            .needs
            .iter()
            .find(|(_, needed)| !granted.covers(*needed))
        {
            return Err(self.refusal(what, granted));
        }
        match self.unbounded {
            Some(verb) if !confirm => Err(Error::refused(format!(
                "Refused: this {verb} has no WHERE clause, so it affects every row. Add one, or if every row is \
                 meant, call again with confirm: true."
            ))),
            _ => Ok(()),
        }
    }

    fn refusal(&self, what: &str, granted: Permissions) -> Error {
        let needed = self
            .needs
            .iter()
            .fold(Permissions::READ, |set, (_, needed)| set.union(*needed));
        let missing: Vec<_> = needed
            .iter()
            .filter(|one| !granted.has(*one))
            .map(Permission::name)
            .collect();
        let lacks = match missing.as_slice() {
            _ if needed == Permissions::FULL => "every permission".to_owned(),
            [one] => format!("the {one} permission"),
            several => format!("the {} permissions", several.join(" and ")),
        };
        let state = if granted.can_write() {
            format!("allows only {granted}")
        } else {
            "is read-only".to_owned()
        };
        let setting = match granted.union(needed) {
            Permissions::FULL => "--permission-mode full".to_owned(),
            all if Permissions::READ_WRITE.covers(all) => {
                format!("--permission-mode readwrite or --permissions {all}")
            }
            all => format!("--permissions {all} or --permission-mode full"),
        };
        Error::refused(format!(
            "Refused: {what} needs {lacks}, and this source {state}. The operator can allow it with {setting}."
        ))
    }
}

/// Refuses what takes more than is granted, in any language.
pub fn require(what: &str, needed: Permissions, granted: Permissions) -> Result<()> {
    let needs = vec![(what.to_owned(), needed)];
    Verdict {
        effect: Effect::Write,
        needs,
        unbounded: None,
        opaque: false,
    }
    .admit(granted, true)
}

/// Fails for text that no permission admits, such as several statements.
pub fn judge(profile: &Profile, tokens: &Tokens<'_>) -> Result<Verdict> {
    let mut verdict = Verdict {
        effect: Effect::Read,
        needs: Vec::new(),
        unbounded: None,
        opaque: false,
    };
    statement::classify(profile, tokens, &mut verdict)?;
    if verdict.effect == Effect::Write
        && verdict.needs.iter().all(|(_, needed)| !needed.can_write())
    {
        verdict.need(
            "a write whose action is not known",
            &[Permission::Insert, Permission::Update, Permission::Delete],
            Effect::Write,
        );
    }
    calls::check(profile, tokens, &mut verdict)?;
    if verdict.effect == Effect::Read && matches!(tokens.key(0), "select" | "with" | "values" | "(")
    {
        second_opinion::check(tokens, &mut verdict);
    }
    Ok(verdict)
}

fn several_statements(second: &str) -> Error {
    let second: String = second.chars().take(30).collect();
    Error::refused(format!(
        "Refused: a call takes one statement, and another starts at `{second}`. Send multiple statements one by one."
    ))
}
