//! Names: other families' quotes, and letter case as the catalog has it.

mod letter_case;
mod quotes;

use self::letter_case::respell;
use self::quotes::{backticks, brackets, double_quoted_names, note_unknown_quoted};
use super::target::Target;
use crate::language::Request;
use crate::model::Result;
use crate::profile::Profile;
use crate::profile::syntax::IdentifierCase;

/// A statement with its names fitted, and the forms of other families that they were written in.
#[derive(Default)]
pub struct Renamed {
    pub text: Option<String>,
    pub forms: Vec<&'static str>,
    pub warnings: Vec<String>,
}

pub fn fit(profile: &Profile, request: &Request<'_>) -> Result<Renamed> {
    let (syntax, mut renamed) = (&profile.syntax, Renamed::default());
    let is_foreign = |known: Option<bool>| {
        known == Some(false)
            || (known.is_none() && (request.repair_names || !profile.dialect.try_first))
    };
    if is_foreign(syntax.backtick_names) && request.text.contains('`') {
        renamed.step(request, "backticks", |text, _| Ok(backticks(text, syntax)))?;
    }
    // Where a list is written in brackets, one is a name only once the engine has rejected it.
    if is_foreign(syntax.bracket_names)
        && request.text.contains('[')
        && (request.repair_names || !profile.dialect.try_first)
    {
        renamed.step(request, "brackets", |text, _| Ok(brackets(text, syntax)))?;
    }
    let requoted = renamed.text.is_some() && syntax.identifier_case != IdentifierCase::Preserve;
    if syntax.double_quoted_strings && request.text.contains('"') {
        renamed.step(request, "double-quoted-names", |text, notes| {
            double_quoted_names(text, syntax, request, notes)
        })?;
    }
    if Target::new(profile, request.repair_names).supports("unknown-names-as-strings")
        && request.text.contains('"')
    {
        renamed.step(request, "", |text, notes| {
            note_unknown_quoted(text, syntax, request, notes).map(|()| None)
        })?;
    }
    if request.repair_names || requoted {
        renamed.step(request, "", |text, notes| {
            respell(text, syntax, request, notes)
        })?;
    }
    Ok(renamed)
}

impl Renamed {
    fn step(
        &mut self,
        request: &Request<'_>,
        form: &'static str,
        change: impl FnOnce(&str, &mut Vec<String>) -> Result<Option<String>>,
    ) -> Result<()> {
        match change(
            self.text.as_deref().unwrap_or(request.text),
            &mut self.warnings,
        ) {
            Ok(Some(text)) => {
                self.text = Some(text);
                if !form.is_empty() {
                    self.forms.push(form);
                }
            }
            Err(error) if error.ends_call() => return Err(error),
            // What cannot be read or looked up goes as it is.
            _ => {}
        }
        Ok(())
    }
}
