//! `anydb driver install`: puts a profile's JDBC jars where anydb finds them. Nothing else downloads.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use clap::{Args, Subcommand};
use indicatif::{ProgressBar, ProgressStyle};
use sha1::Sha1;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::Invocation;
use crate::bridge::given_jars;
use crate::config::ProfileFlags;
use crate::model::{Error, Result};
use crate::platform::{folders, java, paths, tls};
use crate::profile::Profile;

#[derive(Subcommand)]
pub enum DriverCommand {
    /// Fetch a database's JDBC jars into anydb's driver folder
    Install(Install),
}

#[derive(Args)]
pub struct Install {
    /// The kind of database, as for --type
    #[arg(value_name = "TYPE")]
    kind: String,
    /// The Maven repository to fetch from; without it, your own `mvn` fetches them [default: $DB_MAVEN_REPOSITORY]
    #[arg(long, value_name = "URL")]
    repository: Option<String>,
    /// Copy this jar, or this folder's jars, and fetch nothing (repeatable)
    #[arg(long, value_name = "FILE")]
    from: Vec<PathBuf>,
    #[command(flatten)]
    flags: ProfileFlags,
}

impl DriverCommand {
    pub(super) fn run(self, invocation: &Invocation) -> Result<()> {
        let Self::Install(install) = self;
        let profile = invocation.registry()?.get(&install.kind)?;
        let drivers = folders::drivers()
            .ok_or_else(|| Error::setup("There is no home folder to install into. Set HOME."))?;
        let unwritable = |error: io::Error| {
            Error::setup(format!("Cannot write in {}: {error}", drivers.display()))
        };
        let staging = fs::create_dir_all(&drivers)
            .and_then(|()| TempDir::with_prefix_in(".new-", &drivers))
            .map_err(unwritable)?;
        for given in &install.from {
            for jar in given_jars("--from", given)? {
                let copy = staging
                    .path()
                    .join(jar.file_name().unwrap_or_default())
                    .with_extension("jar");
                fs::copy(&jar, copy).map_err(unwritable)?;
            }
        }
        let to_fetch = if install.from.is_empty() {
            published(&profile)?
        } else {
            &[]
        };
        for coordinates in to_fetch {
            let artifact = Artifact::new(coordinates)?;
            let fetched = match install
                .repository
                .as_deref()
                .or(invocation.environment.get("DB_MAVEN_REPOSITORY"))
            {
                Some(repository) => artifact.download(repository, staging.path()),
                None => artifact.fetch_with_maven(staging.path()),
            };
            fetched.map_err(|cause| {
                Error::setup(format!("Cannot fetch {coordinates}: {cause}"))
                    .advise(by_hand(&profile))
            })?;
        }
        let folder = drivers.join(&profile.name);
        if let Some(aside) = replace(&folder, staging.path()).map_err(unwritable)? {
            invocation.print(&format!(
                "Moved the jars that were there to {}",
                aside.display()
            ));
        }
        for jar in paths::matching(&folder, "*.jar") {
            invocation.print(&format!("Installed {}", jar.display()));
        }
        Ok(())
    }
}

fn published(profile: &Profile) -> Result<&[String]> {
    let own = profile
        .jdbc
        .class
        .as_ref()
        .and_then(|class| profile.jdbc.drivers.get(class));
    own.map(|driver| driver.maven.as_slice())
        .filter(|coordinates| !coordinates.is_empty())
        .ok_or_else(|| {
            Error::setup(format!(
                "The JDBC driver for {} is in no Maven repository that anydb knows of.",
                profile.title
            ))
            .advise(by_hand(profile))
        })
}

fn by_hand(profile: &Profile) -> String {
    let own = profile
        .jdbc
        .class
        .as_ref()
        .and_then(|class| profile.jdbc.drivers.get(class));
    let (names, folders) = own
        .map(|driver| (driver.jars.join(" or "), driver.folders.join(", ")))
        .unwrap_or_default();
    let place = if folders.is_empty() {
        "It comes with the vendor's client package".to_owned()
    } else {
        format!("The vendor's installer puts it in {folders}")
    };
    format!(
        "Copy the jar ({names}) here, then run `anydb driver install {} --from FILE`. {place}.",
        profile.name
    )
}

/// Every jar in a driver's folder is loaded, so those of another version must go. They are set aside, not deleted.
fn replace(folder: &Path, staging: &Path) -> io::Result<Option<PathBuf>> {
    let moved = |jar: &Path, to: &Path| to.join(jar.file_name().unwrap_or_default());
    let mut others = paths::matching(folder, "*.jar");
    others.retain(|jar| fs::read(jar).ok() != fs::read(moved(jar, staging)).ok());
    fs::create_dir_all(folder)?;
    let mut aside = None;
    if !others.is_empty() {
        let kept = TempDir::with_prefix_in("replaced-", folder)?.keep();
        for jar in &others {
            fs::rename(jar, moved(jar, &kept))?;
        }
        aside = Some(kept);
    }
    for jar in paths::matching(staging, "*.jar") {
        fs::rename(&jar, moved(&jar, folder))?;
    }
    Ok(aside)
}

struct Artifact<'a> {
    group: &'a str,
    name: &'a str,
    version: &'a str,
    classifier: Option<&'a str>,
}

impl<'a> Artifact<'a> {
    fn new(coordinates: &'a str) -> Result<Self> {
        let is_plain = coordinates
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || ".-_+:".contains(character));
        match coordinates.split(':').collect::<Vec<_>>()[..] {
            [group, name, version, ref rest @ ..] if is_plain && rest.len() <= 1 => Ok(Self {
                group,
                name,
                version,
                classifier: rest.first().copied(),
            }),
            _ => Err(Error::setup(format!(
                "The profile's {coordinates:?} is not group:artifact:version[:classifier]."
            ))),
        }
    }

    fn file_name(&self) -> String {
        let parts = [Some(self.name), Some(self.version), self.classifier];
        parts.into_iter().flatten().collect::<Vec<_>>().join("-") + ".jar"
    }

    /// Maven knows the user's mirrors, proxies and credentials, and checks the checksums itself.
    fn fetch_with_maven(&self, folder: &Path) -> Result<(), String> {
        let parts = [
            Some(self.group),
            Some(self.name),
            Some(self.version),
            Some("jar"),
            self.classifier,
        ];
        let artifact = parts.into_iter().flatten().collect::<Vec<_>>().join(":");
        eprintln!("Fetching {} with Maven", self.file_name());
        let done = Command::new(java::MAVEN)
            .args(["--batch-mode", "--quiet", "--strict-checksums", "dependency:copy", "-DoutputDirectory=."])
            .arg(format!("-Dartifact={artifact}"))
            .current_dir(folder)
            .stdin(Stdio::null())
            .output()
            .map_err(|error| {
                format!("mvn did not run ({error}). Install Maven, or give a repository with --repository URL.")
            })?;
        if done.status.success() && folder.join(self.file_name()).is_file() {
            return Ok(());
        }
        let said = String::from_utf8_lossy(&[done.stdout, done.stderr].concat()).into_owned();
        let cause = said.lines().find(|line| line.contains("ERROR"));
        Err(format!("Maven said: {}", cause.unwrap_or(said.trim())))
    }

    fn download(&self, repository: &str, folder: &Path) -> Result<(), String> {
        let (repository, name) = (repository.trim().trim_end_matches('/'), self.file_name());
        let url = format!(
            "{repository}/{}/{}/{}/{name}",
            self.group.replace('.', "/"),
            self.name,
            self.version
        );
        let agent = ureq::Agent::config_builder()
            .tls_config(tls::for_ureq())
            .timeout_connect(Some(Duration::from_secs(30)))
            .timeout_recv_response(Some(Duration::from_secs(120)))
            .build()
            .new_agent();
        // The URL may hold a password, and ureq's error for a bad one would quote it.
        let failed = |error| match error {
            ureq::Error::BadUri(_) | ureq::Error::Http(_) => {
                "--repository is not an http or https URL.".to_owned()
            }
            error => format!("the repository did not give it ({error})."),
        };
        let mut body = agent.get(&url).call().map_err(failed)?.into_body();
        let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}")
            .map_err(|error| error.to_string())?;
        let progress = ProgressBar::new(body.content_length().unwrap_or(0))
            .with_style(style)
            .with_message(name.clone());
        let path = folder.join(name);
        let saved = File::create(&path)
            .and_then(|mut file| io::copy(&mut progress.wrap_read(body.as_reader()), &mut file));
        progress.finish_and_clear();
        let jar = saved
            .and_then(|_| fs::read(&path))
            .map_err(|error| format!("the download broke off ({error})."))?;

        let digests = [
            ("sha256", format!("{:x}", Sha256::digest(&jar))),
            ("sha1", format!("{:x}", Sha1::digest(&jar))),
        ];
        for (kind, own) in digests {
            let mut stated = String::new();
            match agent.get(format!("{url}.{kind}")).call() {
                Err(ureq::Error::StatusCode(_)) => continue,
                answer => {
                    let read = answer
                        .map_err(failed)?
                        .into_body()
                        .into_reader()
                        .take(1024)
                        .read_to_string(&mut stated);
                    read.map_err(|error| format!("its {kind} checksum cannot be read ({error})."))?;
                }
            }
            if stated
                .split_whitespace()
                .any(|word| word.eq_ignore_ascii_case(&own))
            {
                return Ok(());
            }
            return Err(format!(
                "it does not match its {kind} checksum, so it was not installed."
            ));
        }
        Err("the repository gives no checksum for it, so it was not installed.".into())
    }
}
