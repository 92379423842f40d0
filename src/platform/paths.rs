//! Picks files by name, and resolves paths.

use std::path::{Path, PathBuf};

/// Whether a name fits a pattern in which `*` is a wildcard, in any letter case.
pub fn fits(pattern: &str, name: &str) -> bool {
    let options = glob::MatchOptions {
        case_sensitive: false,
        ..glob::MatchOptions::new()
    };
    glob::Pattern::new(pattern).is_ok_and(|pattern| pattern.matches_with(name, options))
}

/// A folder's entries that fit a pattern, sorted.
pub fn matching(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries
        .filter(|entry| fits(pattern, &entry.file_name().to_string_lossy()))
        .map(|entry| entry.path())
        .filter(|path| path.exists())
        .collect();
    paths.sort();
    paths
}

/// The absolute path with links and `..` resolved. Some engines name a file without its extension, so the
/// last part need not exist.
pub fn real(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    let real = match path.canonicalize() {
        Ok(real) => real,
        // A dangling link could later lead anywhere.
        Err(_) if path.is_symlink() => return None,
        Err(_) => path.parent()?.canonicalize().ok()?.join(path.file_name()?),
    };
    Some(without_verbatim_prefix(real))
}

/// On Windows a canonical path starts with `\\?\`, which neither the JVM nor a driver's URL takes.
fn without_verbatim_prefix(path: PathBuf) -> PathBuf {
    match path.to_str().and_then(|text| text.strip_prefix(r"\\?\")) {
        Some(rest) => rest
            .strip_prefix(r"UNC\")
            .map_or_else(|| rest.into(), |share| format!(r"\\{share}").into()),
        None => path,
    }
}

/// The path whose file name holds the highest version.
pub fn newest(paths: impl IntoIterator<Item = PathBuf>) -> Option<PathBuf> {
    paths.into_iter().max_by_key(|path| version(path))
}

pub fn version(path: &Path) -> Vec<u64> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.split(|character: char| !character.is_ascii_digit())
        .filter_map(|digits| digits.parse().ok())
        .collect()
}
