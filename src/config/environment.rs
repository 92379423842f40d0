//! The process's variables, over those of `./.env`.

use std::collections::HashMap;
use std::path::Path;

use crate::model::{Error, Result};
use crate::profile::read_text;

/// A `.env` may belong to another program, so only a line that is ours must be right.
const OUR_PREFIXES: [&str; 3] = ["DB_", "MCP_", "ANYDB_"];
const OUR_NAMES: [&str; 4] = ["API_KEYS", "MODE", "HTTP_HOST", "HTTP_PORT"];
/// Variables with one of these in their names protect something, so no part of their value may be lost.
const PROTECTIONS: [&str; 5] = ["MASK", "TABLES", "AUDIT", "SSL", "API_KEYS"];
/// What shells and Dockerfiles put before a variable's name, options included.
const ASSIGNING_WORDS: [&str; 9] = [
    "EXPORT", "SET", "SETX", "SETENV", "ENV", "DECLARE", "READONLY", "X", "GX",
];

#[derive(Debug, Clone, Default)]
pub struct Environment {
    variables: HashMap<String, String>,
    /// Every assignment, with its name in upper case, even one that a later one replaces.
    assignments: Vec<(String, String)>,
}

impl Environment {
    pub fn load() -> Result<Self> {
        let file = Path::new(".env");
        let mut environment = if file.is_file() {
            parse_dotenv(&read_text(file)?)?
        } else {
            Self::default()
        };
        for (name, value) in std::env::vars_os() {
            if let (Ok(name), Ok(value)) = (name.into_string(), value.into_string()) {
                environment.assign(name, value);
            }
        }
        Ok(environment)
    }

    fn assign(&mut self, name: String, value: String) {
        self.assignments.push((name.to_uppercase(), value.clone()));
        self.variables.insert(name, value);
    }

    /// The values of every assignment to these names: one that replaced another would uncover a column.
    pub(super) fn masks(&self, names: &[String]) -> Result<Vec<String>> {
        let mut masks = Vec::new();
        for (name, value) in self
            .assignments
            .iter()
            .filter(|(_, value)| !value.trim().is_empty())
        {
            if names.contains(name) {
                masks.push(value.trim().to_owned());
            } else if names.iter().any(|known| name.starts_with(known)) {
                return Err(Error::setup(format!(
                    "The variable {name} is not one that anydb reads, so it would mask nothing. Call it DB_MASK."
                )));
            }
        }
        Ok(masks)
    }

    /// An empty variable counts as unset, since clients' forms send those.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables
            .get(name)
            .map(String::as_str)
            .filter(|value| !value.is_empty())
    }

    pub fn first<'n, S: AsRef<str>>(&self, names: &'n [S]) -> Option<(&'n str, &str)> {
        names
            .iter()
            .find_map(|name| Some((name.as_ref(), self.get(name.as_ref())?)))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &String)> {
        self.variables.iter()
    }

    /// The variables that are set and that `expand` would take for this text.
    pub fn used_by(&self, text: &str) -> Vec<String> {
        let names = text
            .split("${")
            .skip(1)
            .filter_map(|reference| reference.split(['}', ':']).next())
            .map(str::trim);
        names
            .filter(|name| self.get(name).is_some())
            .map(str::to_owned)
            .collect()
    }

    /// Replaces `${VAR}` and `${VAR:-default}`; `$${` stands for `${`.
    pub fn expand(&self, text: &str) -> Result<String, String> {
        let (mut expanded, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                expanded.extend([before, "${"]);
                rest = after;
                continue;
            }
            let (reference, after) = after
                .split_once('}')
                .ok_or("`${` is not closed. Write `$${` for those two characters.")?;
            let (name, default) = reference
                .split_once(":-")
                .map_or((reference, None), |(name, default)| (name, Some(default)));
            let name = name.trim();
            let value = self
                .get(name)
                .or(default)
                .or(self.variables.get(name).map(String::as_str));
            expanded.extend([
                before,
                value.ok_or_else(|| {
                    format!("the variable {name} is not set. Set it, or put it in .env.")
                })?,
            ]);
            rest = after;
        }
        Ok(expanded + rest)
    }
}

fn parse_dotenv(text: &str) -> Result<Environment> {
    // Lines that end in a bare CR would become one value, which an error could then show with its passwords.
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut environment = Environment::default();
    for (name, value) in dotenvy::from_read_iter(text.as_bytes()).flatten() {
        environment
            .variables
            .entry(name.to_uppercase())
            .or_insert_with(|| value.clone());
        environment.assign(name, value);
    }
    // dotenvy skips a line that it cannot read, so each line of ours must have given an assignment.
    let mut unmatched: Vec<_> = environment
        .assignments
        .iter()
        .map(|(name, _)| name)
        .collect();
    let lines: Vec<_> = text.lines().collect();
    for (line, number) in lines.iter().zip(1..) {
        let Some(name) = our_name(line) else { continue };
        let wrong = |cause: String| Err(Error::setup(format!(".env, line {number}: {cause}")));
        let (head, value) = line.split_once('=').unwrap_or((line, ""));
        if !head
            .trim()
            .trim_start_matches("export ")
            .trim()
            .eq_ignore_ascii_case(&name)
        {
            return wrong(format!(
                "anydb cannot read {name} in this form. Write {name}=VALUE, with a plain = and no word before it."
            ));
        }
        if PROTECTIONS.iter().any(|word| name.contains(word))
            && let Some(cause) = lost_part(value.trim(), lines.get(number).copied(), &environment)
        {
            return wrong(format!("the value of {name} {cause}"));
        }
        // `$word` would be replaced by a variable, which silently changes a password.
        let has_bare_dollar = !value.trim_start().starts_with('\'')
            && value.replace("${", "").replace("\\$", "").contains('$');
        match unmatched.iter().position(|assigned| **assigned == name) {
            Some(position) if !has_bare_dollar => {
                unmatched.remove(position);
            }
            None if !line.contains('=') => {}
            _ => {
                return wrong(format!(
                    "the value of {name} has a space, quote, backslash or `$`. Put it in single quotes."
                ));
            }
        }
    }
    Ok(environment)
}

/// Why dotenvy would give less than was meant by this value and the line after it.
fn lost_part(value: &str, next_line: Option<&str>, known: &Environment) -> Option<String> {
    let is_unset = |name: &&str| known.get(name).is_none() && std::env::var_os(name).is_none();
    let references = value.split("${").skip(1);
    let mut names = references.filter_map(|reference| reference.split('}').next());
    if let Some(name) = names.find(is_unset).filter(|_| !value.starts_with('\'')) {
        return Some(format!("uses the variable {name}, which is not set."));
    }
    let next_line = next_line.unwrap_or_default().trim();
    let is_loose = !next_line.is_empty() && !next_line.starts_with('#') && !next_line.contains('=');
    (is_loose && !value.starts_with(['"', '\'']))
        .then(|| "seems to go on in the next line. Put it on one line, or in quotes.".to_owned())
}

/// The variable of anydb's that a line means to set, in whatever shell's notation.
fn our_name(line: &str) -> Option<String> {
    // A Chinese input method types full-width letters.
    let half_width = |c: char| match c {
        '！'..='～' => char::from_u32(c as u32 - 0xFEE0).unwrap_or(c),
        _ => c,
    };
    let line = line
        .trim_start()
        .chars()
        .map(half_width)
        .collect::<String>()
        .to_uppercase();
    let head = line.split(['=', '#']).next()?;
    let mut words = head
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty());
    let name = words.find(|word| !ASSIGNING_WORDS.contains(word))?;
    let is_ours =
        OUR_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) || OUR_NAMES.contains(&name);
    if is_ours { Some(name.to_owned()) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expands_variables_and_defaults() {
        let environment = parse_dotenv("A=1\r db_host = h \r\n").unwrap();
        assert_eq!(
            environment
                .expand("${A}-${B:-x}-$${A}-$A-${DB_HOST}")
                .unwrap(),
            "1-x-${A}-$A-h"
        );
        assert!(
            environment
                .expand("${B}")
                .unwrap_err()
                .contains("B is not set")
        );
    }

    #[test]
    fn a_doubtful_password_is_refused_without_being_shown() {
        for line in ["DB_PASSWORD=pa$sword", "DB_PASSWORD=pa sword"] {
            let message = parse_dotenv(&format!("MODEL=a b\n{line}"))
                .unwrap_err()
                .message;
            assert!(
                message.contains("line 2") && !message.contains("sword"),
                "{message}"
            );
        }
        assert_eq!(
            parse_dotenv("DB_PASSWORD='pa$s w'").unwrap().variables["DB_PASSWORD"],
            "pa$s w"
        );
    }
}
