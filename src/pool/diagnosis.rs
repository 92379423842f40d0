//! Sorts a driver's errors by the profile, adds its advice and takes secrets out.

use std::sync::LazyLock;

use regex::Regex;

use crate::config::Endpoint;
use crate::model::{Error, ErrorKind, Reason};
use crate::profile::Profile;
use crate::profile::session::ErrorRule;

const HIDDEN: &str = "***";
const LONGEST_MESSAGE: usize = 2_000;
const SECRET_KEYS: [&str; 5] = ["pwd", "pass", "secret", "token", "key"];

/// A password in a connection string or URL: after a key, or between a user name and `@`.
static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    let keyed =
        r"(?i-u:pwd|passwd|password|secret|token)[ ]*=[ ]*(?:\{((?:[^}]|\}\})*)\}|([^;& \n]+))";
    Regex::new(&format!(
        r"{keyed}|://[^/:@; ]+:([^/ ]+)@|:[^/:@ ]+/([^/@ ][^@ ]*)@"
    ))
    .expect("the pattern is fixed")
});

/// The secrets of one source.
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn of(endpoint: &Endpoint) -> Self {
        let is_secret = |key: &str| {
            SECRET_KEYS
                .iter()
                .any(|word| key.to_lowercase().contains(word))
        };
        let params = endpoint
            .params
            .iter()
            .filter(|(key, value)| is_secret(key) && value.expose().parse::<bool>().is_err());
        let mut secrets: Vec<String> = endpoint
            .password
            .iter()
            .chain(params.map(|(_, value)| value))
            .map(|secret| secret.expose().to_owned())
            .collect();
        for text in endpoint.url.iter().chain(&endpoint.connection_string) {
            let found = CREDENTIAL
                .captures_iter(text.expose())
                .filter_map(|captures| captures.iter().skip(1).flatten().next());
            secrets.extend(found.map(|secret| secret.as_str().to_owned()));
        }
        let spellings: Vec<_> = secrets
            .iter()
            .flat_map(|secret| [secret.replace('}', "}}"), secret.replace("}}", "}")])
            .collect();
        secrets.extend(spellings);
        secrets.retain(|secret| !secret.is_empty());
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Self(secrets)
    }

    /// A short secret is replaced only as a whole word: a password of `a` must not wreck the text.
    pub fn scrub(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| {
            let mut scrubbed = String::new();
            let mut copied = 0;
            for (start, _) in text.match_indices(secret.as_str()) {
                let end = start + secret.len();
                let inside_word = text[..start].ends_with(char::is_alphanumeric)
                    || text[end..].starts_with(char::is_alphanumeric);
                if secret.len() >= 6 || !inside_word {
                    scrubbed.extend([&text[copied..start], HIDDEN]);
                    copied = end;
                }
            }
            scrubbed + &text[copied..]
        })
    }
}

pub(super) fn diagnose(profile: &Profile, secrets: &Secrets, mut error: Error) -> Error {
    let rules = &profile.errors;
    let any = |rules: &[ErrorRule], error: &Error| rules.iter().any(|rule| rule.matches(error));
    let mut advice = None;
    if matches!(
        error.kind,
        ErrorKind::Database | ErrorKind::Connection | ErrorKind::Login
    ) {
        if any(&rules.login, &error) {
            error.kind = ErrorKind::Login;
        } else if any(&rules.lost, &error) {
            error.kind = ErrorKind::Connection;
        }
        let reasons = [
            (&rules.unknown_name, Reason::UnknownName),
            (&rules.needs_autocommit, Reason::NeedsAutocommit),
            (&rules.read_only, Reason::ReadOnly),
            (&rules.denied, Reason::Denied),
            (&rules.syntax, Reason::Syntax),
            (&rules.conversion, Reason::Type),
        ];
        if error.kind == ErrorKind::Database {
            let found = reasons.iter().find(|(rules, _)| any(rules, &error));
            error.reason = found.map(|(_, reason)| *reason);
        }
        let all = [&rules.known, &rules.login, &rules.lost]
            .into_iter()
            .chain(reasons.map(|(rules, _)| rules))
            .flatten();
        advice = all
            .filter(|rule| rule.advice.is_some())
            .find(|rule| rule.matches(&error))
            .and_then(|rule| rule.advice.as_ref());
    }
    error = error.map_text(|text| secrets.scrub(text));
    if error.kind != ErrorKind::Setup
        && let Some((end, _)) = error.cause().char_indices().nth(LONGEST_MESSAGE)
    {
        let shortened = format!("{}…", &error.cause()[..end]);
        error = error.with_cause(shortened);
    }
    advice.into_iter().fold(error, Error::advise)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_found_in_urls_and_connection_strings() {
        for text in [
            "jdbc:x://h/db?user=a&password=s3cret&ssl=true",
            "jdbc:x://a:s3cret@h/db",
            "jdbc:oracle:thin:scott/s3cret@//h:1521/x",
            "Driver=X;PWD={s3cret};UID=a",
        ] {
            let endpoint = Endpoint {
                url: Some(text.to_owned().into()),
                ..Endpoint::default()
            };
            assert_eq!(
                Secrets::of(&endpoint).scrub(text),
                text.replace("s3cret", "***")
            );
        }
    }

    #[test]
    fn a_short_password_leaves_other_words_alone() {
        let endpoint = Endpoint {
            password: Some("a".to_owned().into()),
            ..Endpoint::default()
        };
        assert_eq!(
            Secrets::of(&endpoint).scrub("bad table; PWD=a;"),
            "bad table; PWD=***;"
        );
    }
}
