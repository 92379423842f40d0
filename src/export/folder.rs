//! A new file in the export folder, which appears whole or not at all.

use std::fs::File;
use std::io::{ErrorKind, Seek};
use std::path::{Path, PathBuf};

use super::failed;
use crate::model::{Error, Result};

const LONGEST_NAME: usize = 200;
/// Windows takes these for devices, whatever their extension.
const DEVICES: [&str; 6] = ["con", "prn", "aux", "nul", "com", "lpt"];

pub struct Destination {
    path: PathBuf,
    extension: String,
    /// Has no name, so that not even a killed process leaves it behind.
    draft: File,
}

impl Destination {
    pub fn new(folder: &Path, name: &str, extensions: &[&str]) -> Result<Self> {
        std::fs::create_dir_all(folder).map_err(failed)?;
        let folder = std::path::absolute(folder).map_err(failed)?;
        // A model may repeat the folder that an earlier answer showed.
        let name = Path::new(name.trim())
            .strip_prefix(&folder)
            .ok()
            .and_then(Path::to_str)
            .unwrap_or(name.trim());
        let stem = name
            .split('.')
            .next()
            .unwrap_or_default()
            .trim()
            .to_lowercase();
        let is_plain = !stem.is_empty()
            && name.len() <= LONGEST_NAME
            && !name.contains(|c: char| c.is_control() || r#"/\:*?"<>|"#.contains(c))
            && !DEVICES.contains(&stem.trim_end_matches(|c: char| c.is_ascii_digit()));
        if !is_plain {
            return Err(Error::refused(format!(
                "`file` must be a plain name such as orders.{}, with no folder: files go only in the export folder.",
                extensions[0]
            )));
        }
        let extension = name
            .rsplit_once('.')
            .map(|(_, extension)| extension.to_lowercase());
        let extension = extension
            .filter(|extension| extensions.contains(&extension.as_str()))
            .ok_or_else(|| {
                Error::input(format!(
                    "The extension of `file` picks its format. Use .{}.",
                    extensions.join(", .")
                ))
            })?;
        let path = folder.join(name);
        if path.symlink_metadata().is_ok() {
            return Err(exists(&path));
        }
        Ok(Self {
            path,
            extension,
            draft: tempfile::tempfile_in(&folder).map_err(failed)?,
        })
    }

    pub fn extension(&self) -> &str {
        &self.extension
    }

    pub(super) fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub fn draft(&self) -> Result<File> {
        self.draft.try_clone().map_err(failed)
    }

    pub fn write(self, bytes: &[u8]) -> Result<PathBuf> {
        std::io::Write::write_all(&mut &self.draft, bytes).map_err(failed)?;
        Ok(self.publish()?.0)
    }

    /// Gives the draft its name, and says how large it is.
    pub fn publish(mut self) -> Result<(PathBuf, u64)> {
        let mut named = tempfile::Builder::new()
            .prefix(".anydb-")
            .tempfile_in(self.folder())
            .map_err(failed)?;
        self.draft.rewind().map_err(failed)?;
        let bytes = std::io::copy(&mut self.draft, named.as_file_mut()).map_err(failed)?;
        match named.persist_noclobber(&self.path) {
            Ok(_) => Ok((self.path, bytes)),
            Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => {
                Err(exists(&self.path))
            }
            Err(failure) => Err(failed(failure.error)),
        }
    }
}

fn exists(path: &Path) -> Error {
    Error::refused(format!(
        "{} already exists, and is never overwritten. Choose another name.",
        path.display()
    ))
}
