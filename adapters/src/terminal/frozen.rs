//! Puts back the frozen paths that no mount can hold: a symbolic link, and one that does not exist.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;

use camino::{Utf8Path, Utf8PathBuf};
use turnkeep_ports::terminal::Confinement;

/// Each path, and where it led if it was a link.
pub(super) struct Frozen(Vec<(Utf8PathBuf, Option<Utf8PathBuf>)>);

impl Frozen {
    pub fn note(confinement: &Confinement) -> Self {
        let frozen = confinement.frozen.iter().filter(|_| confinement.is_writable);
        let unheld = frozen.filter(|path| path.is_symlink() || !path.exists());
        Self(unheld.map(|path| (path.clone(), path.read_link_utf8().ok())).collect())
    }

    pub fn restore(self) {
        for (path, link) in self.0 {
            let is_as_it_was = match &link {
                Some(_) => path.read_link_utf8().ok() == link,
                None => path.symlink_metadata().is_err(),
            };
            if !is_as_it_was && let Err(error) = put_back(&path, link) {
                tracing::warn!(%error, "a command's change to a protected path was not undone");
            }
        }
    }
}

fn put_back(path: &Utf8Path, link: Option<Utf8PathBuf>) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path)?,
        Ok(_) => fs::remove_file(path)?,
        Err(_) => {}
    }
    link.map_or(Ok(()), |target| symlink(target, path))
}
