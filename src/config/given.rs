//! The settings of this run as another run would need them, from any folder.

use std::any::TypeId;

use clap::{Arg, ArgMatches, Args};
use indexmap::IndexSet;

use super::flags::NETWORK;
use super::layer::{Layer, command, is_path, long, takes_words, variable_name};
use super::origins::Origins;
use super::{Environment, FileFlags, ServerFlags, SourceFlags};
use crate::model::{Result, Secret};

#[derive(Default)]
pub struct Given {
    pub arguments: Vec<String>,
    /// Secrets given as flags, as the variables that keep them out of the process list.
    pub variables: Vec<(String, String)>,
    /// Variables that the other run needs and that may be secret, so their values are not repeated.
    pub withheld: IndexSet<String>,
    /// With several sources in the file, connection variables are not read.
    has_several_sources: bool,
}

impl Given {
    pub fn new(matches: &ArgMatches, environment: &Environment) -> Result<Self> {
        let Origins {
            variables,
            file,
            file_path,
            ..
        } = Origins::read(matches, environment)?;
        let config = file_path.map(|path| Layer::of(&[("config", &path.to_string_lossy())]));
        let mut given = Self {
            has_several_sources: file.has_several_sources(),
            ..Self::default()
        };
        given.add::<FileFlags>(matches, &config.unwrap_or_default());
        given.add::<SourceFlags>(matches, &variables);
        given.add::<ServerFlags>(
            matches,
            &Layer::from_environment::<ServerFlags>(environment)?,
        );
        given.withheld.extend(file.variables);
        Ok(given)
    }

    fn add<F: Args>(&mut self, matches: &ArgMatches, variables: &Layer) {
        let flags = Layer::from_matches::<F>(matches);
        let both = Layer::stack([variables, &flags]);
        for flag in command::<F>()
            .get_arguments()
            .filter(|flag| flag.get_help_heading() != Some(NETWORK))
        {
            let (name, mut secrets) = (long(flag), Vec::new());
            let variable = variable_name("DB_", name);
            for value in both.values(name) {
                let would_be_lost = self.has_several_sources
                    || (takes_words(flag) && value.contains(char::is_whitespace));
                match is_secret(flag, value) {
                    true if !flags.values(name).contains(value) => {
                        self.withheld.insert(variable.clone());
                    }
                    true if !would_be_lost => secrets.push(value.as_str()),
                    _ => self.arguments.extend(arguments(flag, value)),
                }
            }
            self.variables
                .extend((!secrets.is_empty()).then(|| (variable, secrets.join(" "))));
        }
    }
}

fn is_secret(flag: &Arg, value: &str) -> bool {
    let holds_login = ["pass", "pwd", "secret", "token", "@"]
        .iter()
        .any(|sign| value.to_lowercase().contains(sign));
    flag.get_value_parser().type_id() == TypeId::of::<Secret>()
        && (long(flag) == "password" || holds_login)
}

fn arguments(flag: &Arg, value: &str) -> Vec<String> {
    let absolute = std::path::absolute(value)
        .ok()
        .filter(|_| is_path(flag, value));
    let (name, value) = (
        long(flag),
        absolute.map_or_else(|| value.to_owned(), |path| path.display().to_string()),
    );
    if !flag.get_action().takes_values() {
        vec![format!("--{name}")]
    } else if flag.is_require_equals_set() || value.starts_with('-') {
        vec![format!("--{name}={value}")]
    } else {
        vec![format!("--{name}"), value]
    }
}
