//! Finds a Java runtime, and the system's jars.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX, EXE_SUFFIX};
use std::path::{Path, PathBuf};

use super::{folders, paths};
use crate::model::{Error, Result};

/// Where a runtime keeps the JVM's library; Java 8 has a level more for the processor.
const LIBRARY_FOLDERS: [&str; 5] = [
    "lib/server",
    "bin/server",
    "lib/*/server",
    "lib/client",
    "bin/client",
];

pub const MAVEN: &str = if cfg!(windows) { "mvn.cmd" } else { "mvn" };

#[derive(Debug, Clone)]
pub struct Java {
    pub home: PathBuf,
    pub library: PathBuf,
}

impl Java {
    fn at(home: &Path) -> Option<Self> {
        let name = format!("{DLL_PREFIX}jvm{DLL_SUFFIX}");
        [
            home.to_owned(),
            home.join("Contents/Home"),
            home.join("jre"),
        ]
        .into_iter()
        .find_map(|home| {
            let base = glob::Pattern::escape(home.to_str()?);
            let found = |folder: &&str| {
                glob::glob(&format!("{base}/{folder}/{name}"))
                    .ok()?
                    .flatten()
                    .next()
            };
            Some(Self {
                library: LIBRARY_FOLDERS.iter().find_map(found)?,
                home,
            })
        })
    }

    pub fn program(&self) -> PathBuf {
        self.home.join("bin").join(format!("java{EXE_SUFFIX}"))
    }

    /// The version, as the runtime's `release` file gives it.
    pub fn version(&self) -> Option<String> {
        let release = self
            .home
            .ancestors()
            .take(2)
            .find_map(|home| std::fs::read_to_string(home.join("release")).ok())?;
        Some(
            release
                .lines()
                .find_map(|line| line.strip_prefix("JAVA_VERSION="))?
                .trim_matches('"')
                .to_owned(),
        )
    }

    /// On Windows the JVM needs the C runtime that lies in the runtime's `bin`, where the loader does not look.
    pub fn prepare_loading(&self) {
        if !cfg!(windows) {
            return;
        }
        for library in ["vcruntime*.dll", "msvc*.dll"]
            .iter()
            .flat_map(|name| paths::matching(&self.home.join("bin"), name))
        {
            // SAFETY: these are the C runtime's libraries, which the JVM is about to load anyway.
            std::mem::forget(unsafe { libloading::Library::new(library) });
        }
    }
}

/// The runtime that `--java-home` names, else the first that is found. The error lists the places tried.
pub fn find(given: Option<&Path>) -> Result<Java> {
    if let Some(home) = given {
        return Java::at(home).ok_or_else(|| {
            Error::setup(format!(
                "--java-home {} holds no Java runtime. Give the folder that has bin/java in it.",
                home.display()
            ))
        });
    }
    let mut homes: Vec<PathBuf> = ["jre", "runtime"]
        .into_iter()
        .filter_map(beside_binary)
        .collect();
    homes.extend(
        std::env::var_os("JAVA_HOME")
            .filter(|home| !home.is_empty())
            .map(PathBuf::from),
    );
    search(&homes, homes_on_path(), &shelves())
}

fn search(
    homes: &[PathBuf],
    on_path: impl Iterator<Item = PathBuf>,
    shelves: &[PathBuf],
) -> Result<Java> {
    let installed = shelves.iter().flat_map(|shelf| {
        let mut homes = paths::matching(shelf, "*");
        homes.sort_by_key(|home| std::cmp::Reverse(paths::version(home)));
        homes
    });
    homes.iter().cloned().chain(on_path).chain(installed).find_map(|home| Java::at(&home)).ok_or_else(|| {
        let places: Vec<_> = homes.iter().chain(shelves).map(|place| place.display().to_string()).collect();
        Error::setup(format!(
            "JDBC needs a Java runtime, and none was found. Looked in: JAVA_HOME, PATH, {}.\n\
             Install Java 8 or later (such as `apt install default-jre-headless`), or name one with --java-home.",
            places.join(", ")
        ))
    })
}

fn homes_on_path() -> impl Iterator<Item = PathBuf> {
    let folders: Vec<_> =
        std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    folders.into_iter().filter_map(|folder| {
        let real = paths::real(&folder.join(format!("java{EXE_SUFFIX}")))
            .filter(|program| program.is_file())?;
        Some(real.parent()?.parent()?.to_owned())
    })
}

/// The folders in which installers put runtimes side by side.
fn shelves() -> Vec<PathBuf> {
    let mut shelves: Vec<PathBuf> = if cfg!(windows) {
        let programs = PathBuf::from(std::env::var_os("ProgramFiles").unwrap_or_default());
        [
            "Java",
            "Eclipse Adoptium",
            "Microsoft",
            "Zulu",
            "Amazon Corretto",
        ]
        .map(|maker| programs.join(maker))
        .into()
    } else if cfg!(target_os = "macos") {
        [
            "/Library/Java/JavaVirtualMachines",
            "/opt/homebrew/opt/openjdk/libexec",
            "/usr/local/opt/openjdk/libexec",
        ]
        .map(PathBuf::from)
        .into()
    } else {
        ["/usr/lib/jvm", "/usr/lib64/jvm", "/usr/java"]
            .map(PathBuf::from)
            .into()
    };
    shelves.extend(
        folders::home()
            .into_iter()
            .flat_map(|home| [home.join(".sdkman/candidates/java"), home.join(".jdks")]),
    );
    shelves
}

/// A folder next to the running program, as in an offline bundle.
pub fn beside_binary(name: &str) -> Option<PathBuf> {
    Some(std::env::current_exe().ok()?.parent()?.join(name))
}

/// Where the system's packages put jars.
pub fn system_jar_folders() -> Vec<PathBuf> {
    if cfg!(unix) {
        ["/usr/share/java", "/usr/local/share/java"]
            .map(PathBuf::from)
            .into()
    } else {
        Vec::new()
    }
}

/// Gives the process a UTF-8 locale if it has none, as when a client starts it with a bare
/// environment. In the C locale a JVM cannot open a file whose name is not ASCII.
///
/// # Safety
/// No other thread may be running, since this changes the environment.
pub unsafe fn default_to_utf8_locale() {
    let set = |name: &'static str| {
        Some((
            name,
            std::env::var(name)
                .ok()
                .filter(|locale| !locale.is_empty())?,
        ))
    };
    let (name, locale) = ["LC_ALL", "LC_CTYPE", "LANG"]
        .into_iter()
        .find_map(set)
        .unwrap_or(("LANG", "C".into()));
    if cfg!(target_os = "linux") && ["C", "POSIX"].contains(&locale.as_str()) {
        // SAFETY: the caller vouches that this is the only thread.
        unsafe { std::env::set_var(name, "C.UTF-8") };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn with_no_runtime_the_error_names_the_places_and_the_remedy() {
        let folder = tempfile::tempdir().unwrap();
        let (home, shelf) = (folder.path().join("home"), folder.path().join("shelf"));
        let find = || {
            search(
                std::slice::from_ref(&home),
                std::iter::empty(),
                std::slice::from_ref(&shelf),
            )
        };
        // Removing a package leaves such folders behind.
        let libraries = shelf.join("java-17/lib/server");
        std::fs::create_dir_all(&libraries).unwrap();
        let message = find().unwrap_err().message;
        for part in [
            "none was found",
            home.to_str().unwrap(),
            shelf.to_str().unwrap(),
            "Install Java 8",
            "--java-home",
        ] {
            assert!(message.contains(part), "{message}");
        }
        std::fs::write(libraries.join(format!("{DLL_PREFIX}jvm{DLL_SUFFIX}")), "").unwrap();
        assert_eq!(find().unwrap().home, shelf.join("java-17"));
    }
}
