//! The working folder, and the only way in which the file tools reach it.
//!
//! A path is first resolved and judged. It is then opened a step at a time without following any
//! link, so one that a running command puts in its way leads nowhere.

use std::fs::{File, Metadata};
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, fchown};

use camino::{Utf8Path, Utf8PathBuf};
use rustix::fs::{AtFlags, Mode, OFlags, mkdirat, open, openat, renameat, unlinkat};
use rustix::io::Errno;
use turnkeep_ports::expand_home;
use turnkeep_ports::terminal::Confinement;
use turnkeep_ports::tool::ToolError;

use crate::tools::confinement::real_path;

pub(super) const FILE_BYTES: u64 = 16 << 20;

pub(super) struct Folder(Confinement);

/// A path from the working folder, with no link in it.
#[derive(Clone)]
pub(super) struct Inside(Utf8PathBuf);

pub(super) struct Contents {
    pub bytes: Vec<u8>,
    pub metadata: Metadata,
}

impl Folder {
    pub fn new(mut confinement: Confinement) -> Self {
        // Whoever works below a protected folder has chosen to show that part of it.
        let folder = &confinement.folder;
        confinement.hidden.retain(|hidden| hidden.starts_with(folder));
        Self(confinement)
    }

    pub fn root(&self) -> &Utf8Path {
        &self.0.folder
    }

    /// The place that a model's `path` leads to, if it may be read.
    pub fn resolve(&self, path: &str) -> Result<Inside, ToolError> {
        let real = real_path(&self.root().join(expand_home(path)));
        let real =
            real.ok_or_else(|| refusal(path, "goes through a folder that does not exist"))?;
        if !real.starts_with(self.root()) {
            return Err(refusal(path, "is outside the working folder, or a link that leads out"));
        }
        self.admit(&real).ok_or_else(|| refusal(path, "is protected, as it can hold credentials"))
    }

    /// The same for an absolute path that is known to have no link in it.
    pub fn admit(&self, real: &Utf8Path) -> Option<Inside> {
        let inside = real.strip_prefix(self.root()).ok()?;
        (!self.0.hidden.iter().any(|hidden| is_under(real, hidden))).then(|| Inside(inside.into()))
    }

    pub fn resolve_to_change(&self, path: &str) -> Result<Inside, ToolError> {
        let inside = self.resolve(path)?;
        let real = self.root().join(&inside.0);
        let mut frozen = self.0.frozen.iter().filter_map(|frozen| real_path(frozen));
        if !self.0.is_writable {
            Err(refusal(path, "cannot be changed, as this session is read-only"))
        } else if inside.0.iter().any(|part| part.eq_ignore_ascii_case(".git"))
            || frozen.any(|frozen| is_under(&real, &frozen))
        {
            Err(refusal(path, "is protected, as it belongs to git"))
        } else {
            Ok(inside)
        }
    }

    /// `None` if there is no such file.
    pub fn read(&self, path: &Inside) -> Result<Option<Contents>, ToolError> {
        let opened = self.parent_of(path, false).and_then(|parent| {
            // Opening a FIFO would otherwise wait for a writer.
            let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
            openat(parent, path.0.file_name().unwrap_or("."), flags, Mode::empty())
        });
        let file = match opened {
            Err(Errno::NOENT) => return Ok(None),
            Err(Errno::LOOP) => return Err(refusal(path, "is a link that leads nowhere")),
            opened => File::from(opened.map_err(|error| failure("read", path, &error.into()))?),
        };
        let metadata = file.metadata().map_err(|error| failure("read", path, &error))?;
        if metadata.is_dir() {
            return Err(refusal(path, "is a folder; `search` with no pattern lists its files"));
        } else if !metadata.is_file() {
            return Err(refusal(path, "is not an ordinary file"));
        }
        let mut bytes = Vec::new();
        if metadata.len() <= FILE_BYTES {
            let read = file.take(FILE_BYTES + 1).read_to_end(&mut bytes);
            read.map_err(|error| failure("read", path, &error))?;
        }
        check_size(path, metadata.len().max(bytes.len() as u64))?;
        Ok(Some(Contents { bytes, metadata }))
    }

    /// Gives the file all of `bytes` or leaves it as it was. It keeps the mode and owner of `old`.
    pub fn replace(
        &self,
        path: &Inside,
        bytes: &[u8],
        old: Option<&Metadata>,
    ) -> Result<(), ToolError> {
        let failed = |error: io::Error| failure("write", path, &error);
        let parent = self.parent_of(path, true).map_err(|error| failed(error.into()))?;
        let draft = format!(".turnkeep-{:016x}", fastrand::u64(..));
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mode = Mode::from_raw_mode(if old.is_some() { 0o600 } else { 0o666 });
        let file = openat(&parent, &draft, flags, mode).map_err(|error| failed(error.into()))?;
        let written = fill(file.into(), bytes, old).and_then(|()| {
            Ok(renameat(&parent, &draft, &parent, path.0.file_name().unwrap_or("."))?)
        });
        if written.is_err() {
            // The first error is the one to tell.
            let _ = unlinkat(&parent, &draft, AtFlags::empty());
        }
        written.and_then(|()| File::from(parent).sync_all()).map_err(failed)
    }

    fn parent_of(&self, path: &Inside, creates: bool) -> Result<OwnedFd, Errno> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let mut folder = open(self.root().as_str(), flags, Mode::empty())?;
        for name in path.0.parent().into_iter().flatten() {
            if creates {
                // If this fails and the folder is not there, opening it says so.
                let _ = mkdirat(&folder, name, Mode::from_raw_mode(0o777));
            }
            folder = openat(folder, name, flags, Mode::empty())?;
        }
        Ok(folder)
    }
}

impl Inside {
    pub fn as_path(&self) -> &Utf8Path {
        &self.0
    }
}

impl std::fmt::Display for Inside {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // A line break in a name could pass for a line of a diff or a list.
        let name = if self.0 == "" { "." } else { self.0.as_str() };
        match name.contains(char::is_control) {
            true => write!(f, "{name:?}"),
            false => f.write_str(name),
        }
    }
}

pub(super) fn check_size(path: &Inside, bytes: u64) -> Result<(), ToolError> {
    match bytes <= FILE_BYTES {
        true => Ok(()),
        false => Err(refusal(path, &format!("is over the limit of {} MiB", FILE_BYTES >> 20))),
    }
}

pub(super) fn refusal(path: impl std::fmt::Display, why: &str) -> ToolError {
    ToolError::new(format!("`{path}` {why}"))
}

fn failure(verb: &str, path: &Inside, error: &io::Error) -> ToolError {
    ToolError::new(format!("cannot {verb} `{path}`: {error}"))
}

/// In any letter case, which some file systems ignore.
fn is_under(path: &Utf8Path, folder: &Utf8Path) -> bool {
    let mut parts = path.iter();
    folder.iter().all(|name| parts.next().is_some_and(|part| part.eq_ignore_ascii_case(name)))
}

fn fill(mut file: File, bytes: &[u8], old: Option<&Metadata>) -> io::Result<()> {
    file.write_all(bytes)?;
    if let Some(old) = old {
        // Only root can give a file away, and anybody else's copy is rightly their own.
        let _ = fchown(&file, Some(old.uid()), Some(old.gid()));
        file.set_permissions(old.permissions())?;
    }
    file.sync_all()
}
