//! The process's variables, over those of `./.env`.

use std::collections::HashMap;
use std::path::Path;

use crate::model::{Error, Result};
use crate::profile::read_text;

/// A `.env` may belong to another program, so only a line that is ours must be right.
const OUR_PREFIXES: [&str; 3] = ["DB_", "MCP_", "ANYDB_"];
const OUR_NAMES: [&str; 4] = ["API_KEYS", "MODE", "HTTP_HOST", "HTTP_PORT"];

#[derive(Debug, Clone, Default)]
pub struct Environment {
    variables: HashMap<String, String>,
}

impl Environment {
    pub fn load() -> Result<Self> {
        let file = Path::new(".env");
        let mut variables = if file.is_file() {
            parse_dotenv(&read_text(file)?)?
        } else {
            HashMap::new()
        };
        variables.extend(std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        }));
        Ok(Self { variables })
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

fn parse_dotenv(text: &str) -> Result<HashMap<String, String>> {
    // Lines that end in a bare CR would become one value, which an error could then show with its passwords.
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut variables = HashMap::new();
    for entry in dotenvy::from_read_iter(text.as_bytes()) {
        let Ok((name, value)) = entry else { continue };
        variables
            .entry(name.to_uppercase())
            .or_insert_with(|| value.clone());
        variables.insert(name, value);
    }
    for (number, line) in text.lines().enumerate() {
        let (name, value) = line.split_once('=').unwrap_or((line, ""));
        let name = name
            .trim()
            .trim_start_matches("export ")
            .trim()
            .to_uppercase();
        let ours = OUR_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            || OUR_NAMES.contains(&name.as_str());
        // `$word` would be replaced by a variable, which silently changes a password.
        let bare_dollar = !value.trim_start().starts_with('\'')
            && value.replace("${", "").replace("\\$", "").contains('$');
        if ours && line.contains('=') && (bare_dollar || !variables.contains_key(&name)) {
            return Err(Error::setup(format!(
                ".env, line {}: the value of {name} has a space, quote, backslash or `$`. Put it in single quotes.",
                number + 1
            )));
        }
    }
    Ok(variables)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expands_variables_and_defaults() {
        let environment = Environment {
            variables: parse_dotenv("A=1\r db_host = h \r\n").unwrap(),
        };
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
            parse_dotenv("DB_PASSWORD='pa$s w'").unwrap()["DB_PASSWORD"],
            "pa$s w"
        );
    }
}
