//! This run's settings as the arguments and variables with which a client can start anydb from any folder.

use std::path::Path;

use clap::{ArgMatches, Args};
use indexmap::IndexSet;

use super::key::{Key, keys, variable_name};
use super::layer::Layer;
use super::origins::Origins;
use super::pasted_url::with_absolute_file;
use super::{Environment, FileFlags, ServerFlags, SourceKeys};
use crate::model::Result;

#[derive(Default)]
pub struct LaunchArgs {
    pub arguments: Vec<String>,
    /// Secrets given as flags, as the variables that keep them out of the process list.
    pub variables: Vec<(String, String)>,
    /// Variables that the client must set too. They may be secret, so their values are not repeated.
    pub withheld: IndexSet<String>,
    /// With several sources in the file, connection variables are not read.
    has_several_sources: bool,
}

impl LaunchArgs {
    pub fn new(matches: &ArgMatches, environment: &Environment) -> Result<Self> {
        let origins = Origins::read(matches, environment)?;
        let config = match &origins.file_path {
            Some(path) => Layer::of::<FileFlags>(&[("config", &path.to_string_lossy())]),
            None => Layer::default(),
        };
        let server = Layer::from_environment::<ServerFlags>(environment)?;
        let mut launch = Self {
            has_several_sources: origins.file.has_several_sources(),
            ..Self::default()
        };
        launch.add::<FileFlags>(matches, &config);
        launch.add::<SourceKeys>(matches, &origins.variables);
        launch.add::<ServerFlags>(matches, &server);
        launch.withheld.extend(origins.file.variables);
        Ok(launch)
    }

    fn add<F: Args>(&mut self, matches: &ArgMatches, variables: &Layer) {
        let flags = Layer::from_matches::<F>(matches);
        let both = Layer::stack([variables, &flags]);
        for key in keys::<F>().iter().filter(|key| !key.describes_network()) {
            let variable = variable_name("DB_", key.name());
            let mut secrets = Vec::new();
            for given in both.values(key.name()) {
                let absolute = if key.takes_url() {
                    with_absolute_file(given, Path::new(""))
                } else {
                    None
                };
                let value = absolute.as_ref().unwrap_or(given);
                let is_lost_in_variable = self.has_several_sources
                    || (key.takes_words() && value.contains(char::is_whitespace));
                if !is_secret(key, value) {
                    self.arguments.extend(arguments(key, value));
                } else if !flags.values(key.name()).contains(given) {
                    self.withheld.insert(variable.clone());
                } else if is_lost_in_variable {
                    self.arguments.extend(arguments(key, value));
                } else {
                    secrets.push(value.clone());
                }
            }
            if !secrets.is_empty() {
                self.variables.push((variable, secrets.join(" ")));
            }
        }
    }
}

fn is_secret(key: &Key, value: &str) -> bool {
    let holds_login = ["pass", "pwd", "secret", "token", "@"]
        .iter()
        .any(|sign| value.to_lowercase().contains(sign));
    (key.takes_secret() || key.takes_url()) && (key.name() == "password" || holds_login)
}

fn arguments(key: &Key, value: &str) -> Vec<String> {
    let name = key.name();
    let value = match std::path::absolute(value) {
        Ok(path) if key.is_path(value) => path.display().to_string(),
        _ => value.to_owned(),
    };
    if !key.takes_value() {
        vec![format!("--{name}")]
    } else if key.needs_equals() || value.starts_with('-') {
        vec![format!("--{name}={value}")]
    } else {
        vec![format!("--{name}"), value]
    }
}
