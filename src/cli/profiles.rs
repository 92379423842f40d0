//! `anydb profiles`: the kinds of database that anydb knows.

use clap::Args;
use serde_json::json;

use super::Invocation;
use super::columns::aligned;
use crate::config::ProfileFlags;
use crate::model::Result;
use crate::profile::Profile;

#[derive(Args)]
pub struct ProfilesCommand {
    /// Print JSON in place of a table
    #[arg(long)]
    json: bool,
    /// Print the JSON Schema of the profile format, for editors
    #[arg(long)]
    json_schema: bool,
    #[command(flatten)]
    flags: ProfileFlags,
}

impl ProfilesCommand {
    pub(super) fn run(self, invocation: &Invocation) -> Result<()> {
        if self.json_schema {
            invocation.print(&format!("{:#}", schemars::schema_for!(Profile).as_value()));
            return Ok(());
        }
        let registry = invocation.registry()?;
        let load = |name| {
            registry
                .get(name)
                .inspect_err(|error| {
                    eprintln!("anydb: the profile {name:?} is not loaded: {error}")
                })
                .ok()
        };
        let profiles: Vec<_> = registry.names().filter_map(load).collect();
        if self.json {
            let entry = |profile: &Profile| {
                json!({
                    "name": profile.name,
                    "aliases": profile.aliases,
                    "title": profile.title,
                    "extends": profile.extends,
                    "defaultPort": profile.default_port,
                    "readOnly": profile.read_only.strength,
                    "evidence": profile.evidence,
                })
            };
            invocation.print(&format!(
                "{:#}",
                profiles.iter().map(entry).collect::<serde_json::Value>()
            ));
        } else {
            let row = |profile: &Profile| {
                let evidence = json!(profile.evidence.level)
                    .as_str()
                    .unwrap_or_default()
                    .to_owned();
                vec![
                    profile.name.clone(),
                    profile.title.clone(),
                    profile.aliases.join(", "),
                    evidence,
                ]
            };
            let header = ["type", "database", "aliases", "tested on"].map(str::to_owned);
            invocation.print(&aligned(
                &header,
                &profiles.iter().map(row).collect::<Vec<_>>(),
            ));
        }
        Ok(())
    }
}
