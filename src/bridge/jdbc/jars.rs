//! Finds a driver's jars.

use std::io::Read;
use std::path::{Path, PathBuf};

use crate::config::Endpoint;
use crate::model::{Error, Result};
use crate::platform::paths::{matching, newest};
use crate::platform::{folders, java};
use crate::profile::Profile;
use crate::profile::driver::JdbcDriver;

/// The jars that a source would load, and where anydb looked for them.
#[derive(Debug, Clone, Default)]
pub struct JarSearch {
    pub jars: Vec<PathBuf>,
    pub searched: Vec<String>,
}

/// The jars that `--jar` names, else those of the first of `classes` that is on this machine.
pub fn search(profile: &Profile, endpoint: &Endpoint, classes: &[&str]) -> Result<JarSearch> {
    let mut search = JarSearch::default();
    for given in &endpoint.jars {
        search.jars.extend(given_jars("--jar", given)?);
    }
    let own_folders: Vec<_> = folders::drivers()
        .into_iter()
        .chain(java::beside_binary("drivers"))
        .collect();
    for folder in &own_folders {
        search.look(&folder.join(&profile.name), all_jars);
    }
    for driver in classes
        .iter()
        .filter_map(|class| profile.jdbc.drivers.get(*class))
    {
        for folder in own_folders.iter().chain(&java::system_jar_folders()) {
            search.look(folder, |folder| by_name(driver, folder));
        }
        if !driver.maven.is_empty()
            && let Some(repository) = maven_repository()
        {
            search.look(&repository, |repository| by_coordinates(driver, repository));
        }
        for pattern in driver.folders.iter().filter_map(|folder| expanded(folder)) {
            let installed = |_: &Path| {
                glob::glob(&pattern)
                    .into_iter()
                    .flatten()
                    .flatten()
                    .map(|folder| by_name(driver, &folder))
                    .find(|jars| !jars.is_empty())
                    .unwrap_or_default()
            };
            search.look(Path::new(&pattern), installed);
        }
    }
    if !classes
        .iter()
        .any(|class| profile.jdbc.drivers.contains_key(*class))
    {
        own_folders
            .iter()
            .for_each(|folder| search.look(folder, all_jars));
    }
    Ok(search)
}

impl JarSearch {
    fn look(&mut self, place: &Path, find: impl FnOnce(&Path) -> Vec<PathBuf>) {
        if self.jars.is_empty() {
            self.jars = find(place);
            let place = place.display().to_string();
            if !self.searched.contains(&place) {
                self.searched.push(place);
            }
        }
    }

    /// The jars, or an error that says how to get them.
    pub fn required(self, profile: &Profile) -> Result<Vec<PathBuf>> {
        if !self.jars.is_empty() {
            return Ok(self.jars);
        }
        let driver = profile
            .jdbc
            .class
            .as_ref()
            .and_then(|class| profile.jdbc.drivers.get(class));
        let names = driver
            .map(|driver| format!(" ({})", driver.jars.join(" or ")))
            .unwrap_or_default();
        let fetch = match driver.and_then(|driver| driver.maven.first()) {
            Some(coordinates) => format!(
                ", or fetch {coordinates} with `anydb driver install {}`",
                profile.name
            ),
            None => String::new(),
        };
        Err(Error::setup(format!(
            "No JDBC driver jar for {}{names} was found. Looked in: {}.\nGive the vendor's jar with --jar PATH, or put it in the first of those folders{fetch}.",
            profile.title,
            self.searched.join(", ")
        )))
    }
}

/// The jar that a flag names, or its folder's jars.
pub fn given_jars(flag: &str, given: &Path) -> Result<Vec<PathBuf>> {
    let path = std::path::absolute(given).unwrap_or_else(|_| given.into());
    let wrong = |cause: &str| {
        Error::setup(format!(
            "{flag} {}: {cause}. Give the vendor's JDBC jar, or its folder.",
            path.display()
        ))
    };
    if path.is_dir() {
        return Some(all_jars(&path))
            .filter(|jars| !jars.is_empty())
            .ok_or_else(|| wrong("the folder holds no jar"));
    }
    let mut start = Vec::new();
    match std::fs::File::open(&path).and_then(|file| file.take(2).read_to_end(&mut start)) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
            Err(wrong("the file does not exist"))
        }
        Err(error) => Err(wrong(&error.to_string())),
        Ok(_) if start != b"PK" => Err(wrong(
            "the file is not a jar, perhaps after a failed download",
        )),
        Ok(_) => Ok(vec![path]),
    }
}

fn all_jars(folder: &Path) -> Vec<PathBuf> {
    matching(folder, "*.jar")
}

fn by_name(driver: &JdbcDriver, folder: &Path) -> Vec<PathBuf> {
    let find = |name: &String| {
        newest(
            matching(folder, name)
                .into_iter()
                .filter(|jar| !is_documentation(jar)),
        )
    };
    let Some(own) = driver.jars.iter().find_map(find) else {
        return Vec::new();
    };
    std::iter::once(own)
        .chain(driver.extra_jars.iter().filter_map(find))
        .collect()
}

fn is_documentation(jar: &Path) -> bool {
    ["-sources.jar", "-javadoc.jar"]
        .iter()
        .any(|ending| jar.to_string_lossy().ends_with(ending))
}

fn by_coordinates(driver: &JdbcDriver, repository: &Path) -> Vec<PathBuf> {
    let find = |coordinates: &String| {
        let mut parts = coordinates.split(':');
        let (group, artifact, wanted) = (parts.next()?, parts.next()?, parts.next()?);
        let classifier = parts
            .next()
            .map(|classifier| format!("-{classifier}"))
            .unwrap_or_default();
        // An ending such as `-og` or `.jre8` marks another build of a version, perhaps with other classes.
        let build = |version: &str| {
            version
                .trim_start_matches(|c: char| c.is_ascii_digit() || c == '.')
                .to_owned()
        };
        let versions = matching(
            &repository.join(group.replace('.', "/")).join(artifact),
            "*",
        );
        newest(versions.iter().filter_map(|folder| {
            let version = folder
                .file_name()?
                .to_str()
                .filter(|version| build(version) == build(wanted))?;
            Some(folder.join(format!("{artifact}-{version}{classifier}.jar")))
                .filter(|jar| jar.is_file())
        }))
    };
    let Some(own) = driver.maven.first().and_then(find) else {
        return Vec::new();
    };
    std::iter::once(own)
        .chain(driver.maven[1..].iter().filter_map(find))
        .collect()
}

/// The user's local Maven repository.
fn maven_repository() -> Option<PathBuf> {
    let folder = folders::home()?.join(".m2");
    let settings = std::fs::read_to_string(folder.join("settings.xml")).unwrap_or_default();
    let live: String = settings
        .split("<!--")
        .map(|part| part.split_once("-->").map_or(part, |(_, after)| after))
        .collect();
    let moved = live
        .split_once("<localRepository>")
        .and_then(|(_, rest)| rest.split_once('<'));
    let moved = moved.and_then(|(path, _)| expanded(&path.trim().replace("${user.home}", "~")));
    Some(moved.map_or_else(|| folder.join("repository"), PathBuf::from))
}

/// `None` if the folder starts with a variable that is not set.
fn expanded(folder: &str) -> Option<String> {
    if let Some(rest) = folder.strip_prefix('~') {
        return Some(format!("{}{rest}", folders::home()?.display()));
    }
    match folder
        .strip_prefix("${")
        .and_then(|rest| rest.split_once('}'))
    {
        Some((variable, rest)) => Some(std::env::var(variable).ok()? + rest),
        None => Some(folder.to_owned()),
    }
}
