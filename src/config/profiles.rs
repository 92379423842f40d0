//! Which profiles a run knows: the built-in ones, the user's, and those of `--profile-dir`.

use clap::ArgMatches;

use super::layer::Layer;
use super::{Environment, ProfileFlags};
use crate::model::Result;
use crate::platform::folders;
use crate::profile::Registry;

impl ProfileFlags {
    /// For a command that reaches no database, and so has no `Settings`.
    pub fn load(matches: &ArgMatches, environment: &Environment) -> Result<Self> {
        Layer::stack([
            &Layer::from_environment::<Self>(environment)?,
            &Layer::from_matches::<Self>(matches),
        ])
        .parse()
    }

    pub fn registry(&self) -> Result<Registry> {
        let mut registry = Registry::built_in();
        for folder in folders::profiles()
            .filter(|folder| folder.is_dir())
            .iter()
            .chain(&self.profile_dir)
        {
            registry.add_folder(folder)?;
        }
        Ok(registry)
    }
}
