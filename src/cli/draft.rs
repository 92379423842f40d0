//! `anydb profile new`: drafts a profile by probing a live database.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::{Args, Subcommand};
use regex::Regex;
use toml::{Table, Value as Toml};

use super::doctor::{self, ProbeTarget, Prober, Status};
use super::{DatabaseFlags, Invocation};
use crate::config::SourceSettings;
use crate::model::{Bridge, Error, Result};
use crate::platform::folders;
use crate::pool::Secrets;
use crate::profile::commands::Language;
use crate::profile::{Profile, Registry};

#[derive(Subcommand)]
pub enum ProfileCommand {
    /// Draft a profile into --profile-dir by probing the database that --jar and --url, or --dsn, reach
    New(Box<NewProfile>),
}

#[derive(Args)]
pub struct NewProfile {
    /// What --type will call it
    #[arg(value_name = "NAME")]
    profile_name: String,
    /// Draft it as if this profile did not exist (repeatable)
    #[arg(long, value_name = "PROFILE")]
    without: Vec<String>,
    #[command(flatten)]
    flags: DatabaseFlags,
}

impl ProfileCommand {
    pub(super) fn run(self, invocation: &mut Invocation) -> Result<()> {
        let Self::New(command) = self;
        let name = command.profile_name.trim().to_lowercase();
        if name.is_empty()
            || !name
                .chars()
                .all(|c| c.is_alphanumeric() || "-_".contains(c))
        {
            return Err(Error::input(format!(
                "{name:?} cannot name a profile. Use letters, digits, - and _."
            )));
        }
        let folder = command
            .flags
            .source
            .source
            .profiles
            .profile_dir
            .last()
            .cloned()
            .or_else(folders::profiles);
        let folder = folder
            .ok_or_else(|| Error::setup("There is no folder for profiles. Give --profile-dir."))?;
        let path = folder.join(format!("{name}.toml"));
        let cannot_write = |error: std::io::Error| {
            Error::setup(format!("Cannot write {}: {error}", path.display()))
        };
        if path.exists() {
            return Err(Error::setup(format!(
                "{} exists. Remove it, or choose another name.",
                path.display()
            )));
        }
        std::fs::create_dir_all(&folder).map_err(cannot_write)?;

        let mut source = invocation.settings()?.take_only_source()?;
        let mut registry = Registry::clone(&source.registry);
        command
            .without
            .iter()
            .for_each(|hidden| registry.hide(&hidden.trim().to_lowercase()));
        source
            .profile
            .take_if(|profile| registry.get(&profile.name).is_err());
        source.registry = Arc::new(registry.clone());
        let text = draft(&name, &source)?;
        std::fs::File::create_new(&path)
            .and_then(|mut file| file.write_all(text.as_bytes()))
            .map_err(cannot_write)?;

        registry.add_folder(&folder)?;
        source.profile = Some(Arc::new(registry.get(&name)?));
        source.registry = Arc::new(registry);
        let findings = doctor::smoke(&ProbeTarget::connect(&source)?);
        invocation.print(&format!(
            "Wrote {}\n{}",
            path.display(),
            doctor::listing(&findings)
        ));
        if findings.iter().any(|found| found.status == Status::Fail) {
            return Err(Error::setup(
                "The draft does not pass every scenario yet. Edit it: see docs/add-a-database.md.",
            ));
        }
        invocation.print(&format!(
            "Use it with --type {name} --profile-dir {}; `anydb doctor` checks it in full.",
            folder.display()
        ));
        Ok(())
    }
}

/// Connects with the profile that the flags or the product's name pick, or else with the nearest that fits.
fn connect_with_parent(source: &SourceSettings, others: &[Profile]) -> Result<ProbeTarget> {
    let target = ProbeTarget::connect(source)?;
    if target.has_own_profile() {
        return Ok(target);
    }
    let (prober, mut near) = (Prober::new(&target)?, Vec::new());
    for other in others.iter().filter(|other| other.extends.is_none()) {
        near.extend(
            prober
                .wrong_operations(other)?
                .map(|wrong_operations| (wrong_operations, other)),
        );
    }
    near.sort_by_key(|(wrong_operations, _)| *wrong_operations);
    let with = |parent: &Profile| {
        ProbeTarget::connect(&SourceSettings {
            profile: Some(Arc::new(parent.clone())),
            ..source.clone()
        })
    };
    Ok(near
        .into_iter()
        .find_map(|(_, parent)| with(parent).ok())
        .unwrap_or(target))
}

fn draft(name: &str, source: &SourceSettings) -> Result<String> {
    let others: Vec<_> = source
        .registry
        .all()
        .filter(|other| other.language == Language::Sql)
        .collect();
    let target = connect_with_parent(source, &others)?;
    let (parent, server, prober) = (
        &target.settled.profile,
        &target.settled.server,
        Prober::new(&target)?,
    );
    let is_root = !target.has_own_profile();
    let about = format!("{} {}", server.product, server.version)
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");

    let mut top = Table::from_iter([("name".to_owned(), name.into())]);
    if is_root {
        top.insert("include".into(), vec!["plain-syntax"].into());
    } else {
        top.insert("extends".into(), parent.name.as_str().into());
    }
    if is_root && !server.product.is_empty() {
        top.insert("title".into(), server.product.as_str().into());
        top.insert(
            "product".into(),
            format!("^{}$", regex::escape(&server.product)).into(),
        );
    }
    let mut sections = Vec::new();
    if let (Bridge::Jdbc, Some(url)) = (server.bridge, &source.endpoint.url) {
        let mut jdbc =
            Table::from_iter([("class".to_owned(), server.driver_class.as_str().into())]);
        jdbc.insert(
            "url".into(),
            url_template(url.expose(), &Secrets::of(&source.endpoint), &mut top).into(),
        );
        sections.push((
            "jdbc".to_owned(),
            "The driver, and its URL with blanks for the flags.",
            jdbc,
        ));
        let section = format!("jdbc.drivers.{}", Toml::from(server.driver_class.as_str()));
        sections.push((
            section,
            "Where to find its jars without --jar.",
            jar_places(&source.endpoint.jars),
        ));
    }
    let evidence = [
        ("level", "server".to_owned()),
        ("note", format!("Drafted by probing {about}.")),
    ];
    sections.extend(
        [
            (
                "evidence",
                "What it was run against.",
                evidence.into_iter().map(|(key, text)| (key.to_owned(), text.into())).collect(),
            ),
            ("session", "A query that shows whether a connection lives.", prober.session(parent)),
            (
                "errors",
                "After these errors, names are matched to the catalog in any letter case.",
                prober.errors(parent)?,
            ),
            (
                "syntax",
                "How the database reads quotes and comments. The guard relies on this.",
                prober.syntax(&parent.syntax)?,
            ),
            (
                "dialect",
                "Idioms that it takes as written (also), or that must be rewritten (lacks).",
                prober.dialect(parent)?,
            ),
            (
                "dialect.spell",
                "Each gave the right answers. An empty one has no known form here.",
                prober.spellings(parent, &others)?,
            ),
            (
                "metadata",
                "Schemas to leave out of listings, and catalog queries for what the inherited steps miss.",
                prober.metadata(&others)?,
            ),
        ]
        .map(|(section, comment, keys)| (section.to_owned(), comment, keys)),
    );

    let lines = |keys: &Table| {
        keys.iter()
            .map(|(key, value)| format!("{key} = {value}\n"))
            .collect::<String>()
    };
    let mut text = format!(
        "# What differs from the profile {:?}, as `anydb profile new` found it.\n\
         # Probing cannot find functions that reach files or change data: list those in guard.denied_functions.\n{}",
        parent.name,
        lines(&top)
    );
    for (section, comment, keys) in sections.iter().filter(|(.., keys)| !keys.is_empty()) {
        text.push_str(&format!("\n# {comment}\n[{section}]\n{}", lines(keys)));
    }
    Ok(text)
}

/// The URL without its login, and with blanks for a server's address, whose values become the defaults.
fn url_template(url: &str, secrets: &Secrets, top: &mut Table) -> String {
    let pattern = |text: &str| Regex::new(text).expect("a fixed pattern");
    let login = pattern(
        r"(?i)([;&]|\?)(user(name)?|uid|[\w.]*(password|pwd|secret|token)\w*)=(\{[^}]*\}|[^;&]*)",
    );
    let url = login.replace_all(
        url.trim(),
        |found: &regex::Captures<'_>| if &found[1] == "?" { "?" } else { "" },
    );
    let url = pattern(r"//[^/@;?]*@")
        .replace(&url, "//")
        .replace("?&", "?");
    let url = pattern(r":[^:/@;?]+/[^@;?]*@").replace(&url, ":@");
    let address = pattern(r"//(\[[^\]]+\]|[^/:;?,]+):(\d+)(/([^;?]+))?");
    let template = address.replace(url.trim_end_matches('?'), |found: &regex::Captures<'_>| {
        top.extend(
            found[2]
                .parse::<u16>()
                .ok()
                .map(|port| ("default_port".to_owned(), i64::from(port).into())),
        );
        top.extend(
            found
                .get(4)
                .map(|database| ("default_database".to_owned(), database.as_str().into())),
        );
        if found.get(4).is_some() {
            "//{host}:{port}/{database}"
        } else {
            "//{host}:{port}"
        }
    });
    secrets.scrub(&template)
}

fn jar_places(given: &[PathBuf]) -> Table {
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let (mut names, mut folders) = (Vec::new(), indexmap::IndexSet::new());
    for path in given
        .iter()
        .filter_map(|path| std::path::absolute(path).ok())
        .filter(|path| path.is_file())
    {
        names.extend(path.file_name().map(|name| text(name.as_ref())));
        folders.extend(path.parent().map(text));
    }
    let extra = names.split_off(names.len().min(1));
    let lists = [
        ("jars", names),
        ("extra_jars", extra),
        ("folders", folders.into_iter().collect()),
    ];
    lists
        .into_iter()
        .filter(|(_, list)| !list.is_empty())
        .map(|(key, list)| (key.to_owned(), list.into()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Endpoint;

    #[test]
    fn a_url_loses_its_login_and_its_address() {
        for (url, template) in [
            (
                "jdbc:acme://db:7/shop?user=a&password=b&ssl=true",
                "jdbc:acme://{host}:{port}/{database}?ssl=true",
            ),
            (
                "jdbc:acme://a:b@db:7/shop",
                "jdbc:acme://{host}:{port}/{database}",
            ),
            (
                "jdbc:acme://db:7;name=shop;PWD={a;b}",
                "jdbc:acme://{host}:{port};name=shop",
            ),
            ("jdbc:acme:thin:a/b@db:7:shop", "jdbc:acme:thin:@db:7:shop"),
            ("jdbc:acme:/data/shop", "jdbc:acme:/data/shop"),
        ] {
            assert_eq!(
                url_template(url, &Secrets::of(&Endpoint::default()), &mut Table::new()),
                template
            );
        }
    }
}
