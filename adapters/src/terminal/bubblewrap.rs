//! The command line with which bubblewrap confines a shell.

use std::collections::BTreeSet;
use std::env;
use std::fmt::Display;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, OwnedFd};

use camino::{Utf8Path, Utf8PathBuf};
use tokio::process::Command;
use turnkeep_ports::terminal::{Confinement, NoSandbox};

use super::seccomp;

/// The program, from a part of the `PATH` that no command in `folder` can have written.
pub(super) fn find(folder: &Utf8Path) -> Result<Utf8PathBuf, NoSandbox> {
    if !cfg!(target_os = "linux") {
        let cause = "turnkeep has one only for Linux so far".to_owned();
        return Err(NoSandbox { cause, hint: "run it in a Linux virtual machine or container" });
    }
    let is_outside = |path: &Utf8Path| folder == "/" || !path.starts_with(folder);
    let path = env::var("PATH").unwrap_or_else(|_| "/usr/bin:/bin".to_owned());
    let mut programs = (path.split(':').map(Utf8Path::new))
        .filter(|place| place.is_absolute() && is_outside(place))
        .filter_map(|place| place.join("bwrap").canonicalize_utf8().ok());
    programs.find(|program| program.is_file() && is_outside(program)).ok_or_else(|| NoSandbox {
        cause: "bubblewrap's `bwrap` is not on the PATH, outside the working folder".to_owned(),
        hint: "install the package `bubblewrap`, as with `apt install bubblewrap`",
    })
}

pub(super) fn failed(said: impl Display) -> NoSandbox {
    NoSandbox {
        cause: format!("bubblewrap failed: {said}"),
        hint: "allow unprivileged user namespaces: Ubuntu needs an AppArmor profile for bwrap, and \
               Docker needs `--security-opt seccomp=unconfined --security-opt systempaths=unconfined`",
    }
}

/// It ends with `shell`, whose arguments are still to come. It must inherit the descriptors.
pub(super) fn command(
    program: &Utf8Path,
    confinement: &Confinement,
    cwd: &Utf8Path,
    shell: &Utf8Path,
) -> io::Result<(Command, Vec<OwnedFd>)> {
    let mut command = Command::new(program);
    command.args(["--unshare-all", "--cap-drop", "ALL"]);
    command.args(confinement.has_network.then_some("--share-net"));
    let (filter, mut writer) = io::pipe()?;
    writer.write_all(&seccomp::filter(confinement.has_unix_sockets)?)?;
    command.args(["--seccomp", &filter.as_raw_fd().to_string()]);
    command.args(["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp"]);
    mount(&mut command, confinement);
    command.args(["--chdir", cwd.as_str(), "--", shell.as_str()]).env("TMPDIR", "/tmp");
    Ok((command, vec![filter.into()]))
}

/// A later mount covers an earlier one.
fn mount(command: &mut Command, confinement: &Confinement) {
    let Confinement { folder, is_writable, hidden, frozen, .. } = confinement;
    // The sandbox's own /tmp covers the machine's.
    let is_seen = |path: &&Utf8PathBuf| path.starts_with(folder) || !path.starts_with("/tmp");
    let hidden: BTreeSet<&Utf8PathBuf> =
        hidden.iter().filter(is_seen).filter(|it| it.exists()).collect();
    let frozen = frozen.iter().filter_map(|path| path.canonicalize_utf8().ok());
    let frozen: BTreeSet<Utf8PathBuf> = frozen.filter(|path| path.starts_with(folder)).collect();
    let (around, others): (Vec<&Utf8PathBuf>, Vec<_>) =
        hidden.iter().partition(|it| folder.starts_with(it));
    for path in &around {
        command.arg("--tmpfs").arg(path);
    }
    command.arg(if *is_writable { "--bind" } else { "--ro-bind" }).args([folder; 2]);
    if *is_writable {
        // A mount point cannot be renamed, which would take what is below it out of protection.
        let above = others.iter().copied().chain(&frozen).flat_map(|path| path.ancestors().skip(1));
        let above = above.filter(|path| path.starts_with(folder) && path != folder);
        for path in above.collect::<BTreeSet<&Utf8Path>>() {
            command.arg("--bind").args([path; 2]);
        }
        for path in &frozen {
            command.arg("--ro-bind").args([path; 2]);
        }
    }
    for path in others {
        match path.is_dir() {
            true => command.arg("--tmpfs").arg(path),
            false => command.args(["--dev-bind", "/dev/null"]).arg(path),
        };
    }
    for path in hidden.into_iter().filter(|path| path.is_dir()) {
        command.arg("--remount-ro").arg(path);
    }
}
