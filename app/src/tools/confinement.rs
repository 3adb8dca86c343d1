//! What the sandbox and the file tools keep a model from.

use std::env;
use std::fs::{self, File};
use std::io::Read;

use camino::{Utf8Path, Utf8PathBuf, absolute_utf8};
use turnkeep_domain::redaction::is_secret_variable;
use turnkeep_ports::expand_home;
use turnkeep_ports::terminal::Confinement;

use crate::Isolation;

const GIT_FILE_BYTES: u64 = 1 << 20;

/// Where credentials usually are, and the histories and browser profiles that hold some too.
const CREDENTIALS: &str = "
    ~/.ssh ~/.gnupg ~/.netrc ~/.git-credentials ~/.config/git/credentials ~/.password-store
    ~/.local/share/keyrings ~/.config/op ~/.vault-token ~/.config/sops
    ~/.aws ~/.azure ~/.config/gcloud ~/.oci ~/.config/doctl ~/.config/rclone ~/.s3cfg ~/.boto
    ~/.kube ~/.docker/config.json ~/.config/containers/auth.json ~/.terraformrc
    ~/.terraform.d/credentials.tfrc.json ~/.config/gh ~/.config/hub ~/.config/glab-cli
    ~/.npmrc ~/.pypirc ~/.cargo/credentials ~/.cargo/credentials.toml ~/.gem/credentials
    ~/.m2/settings.xml ~/.gradle/gradle.properties ~/.config/composer/auth.json
    ~/.pgpass ~/.my.cnf ~/.mylogin.cnf
    ~/.codex ~/.claude ~/.claude.json ~/.gemini ~/.config/github-copilot ~/.cache/huggingface/token
    ~/.local/share/opencode ~/.config/turnkeep ~/.local/share/turnkeep ~/.local/state/turnkeep
    ~/.bash_history ~/.zsh_history ~/.local/share/fish/fish_history ~/.psql_history
    ~/.mozilla ~/.config/google-chrome ~/.config/chromium
    /etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssl/private /run/secrets
    /run/credentials /etc/ssh/ssh_host_rsa_key /etc/ssh/ssh_host_ecdsa_key
    /etc/ssh/ssh_host_ed25519_key";

/// Variables that move such a file or folder, each with the rest of the path.
const MOVED: [(&str, &str); 14] = [
    ("AWS_SHARED_CREDENTIALS_FILE", ""),
    ("AWS_WEB_IDENTITY_TOKEN_FILE", ""),
    ("CARGO_HOME", "credentials.toml"),
    ("CLAUDE_CONFIG_DIR", ""),
    ("CODEX_HOME", ""),
    ("DOCKER_CONFIG", "config.json"),
    ("GH_CONFIG_DIR", ""),
    ("GNUPGHOME", ""),
    ("GOOGLE_APPLICATION_CREDENTIALS", ""),
    ("KUBECONFIG", ""),
    ("NETRC", ""),
    ("PGPASSFILE", ""),
    ("XDG_CONFIG_HOME", "gh"),
    ("XDG_RUNTIME_DIR", "containers/auth.json"),
];

/// A host's choices about its sandbox.
#[derive(Clone, Default)]
pub(crate) struct SandboxSettings {
    /// Besides the usual credentials.
    pub hidden_paths: Vec<Utf8PathBuf>,
    /// Files that say which programs start outside the sandbox.
    pub frozen_paths: Vec<Utf8PathBuf>,
    pub has_network: bool,
    pub has_unix_sockets: bool,
}

impl SandboxSettings {
    /// This looks at the disk, where a repository or a link may have come since the last call.
    pub fn confinement(&self, folder: &Utf8Path, isolation: Isolation) -> Confinement {
        let moved = MOVED.iter().flat_map(|(name, rest)| {
            let value = env::var(name).unwrap_or_default();
            let paths = value.split(':').filter(|path| !path.is_empty());
            paths.map(|path| Utf8Path::new(path).join(rest)).collect::<Vec<Utf8PathBuf>>()
        });
        let usual = CREDENTIALS.split_whitespace().map(expand_home);
        let hidden = usual.filter(|path| path.is_absolute()).chain(moved);
        let hidden = hidden.chain(self.hidden_paths.iter().cloned());
        let frozen =
            self.frozen_paths.iter().flat_map(|it| [absolute_utf8(it).ok(), real_path(it)]);
        let frozen = frozen.flatten().filter(|path| path.starts_with(folder));
        Confinement {
            folder: folder.to_owned(),
            is_writable: isolation != Isolation::ReadOnly,
            hidden: hidden.filter_map(|path| real_path(&path)).collect(),
            frozen: git_controls(folder).into_iter().chain(frozen).collect(),
            has_network: self.has_network,
            has_unix_sockets: self.has_unix_sockets,
        }
    }

    /// The same for a command. Only what exists can be mounted over, so this makes the folders
    /// that a command must not be the one to make.
    pub fn prepare(&self, folder: &Utf8Path, isolation: Isolation) -> Confinement {
        let confinement = self.confinement(folder, isolation);
        let hooks = confinement.frozen.iter().filter(|path| path.ends_with("hooks")).cloned();
        let own = self.hidden_paths.iter().filter(|path| !self.frozen_paths.contains(path));
        for path in own.filter_map(|path| real_path(path)).chain(hooks) {
            if confinement.is_writable && path.starts_with(folder) {
                // It may be there as a file. Where it cannot be made, no command can make it either.
                let _ = fs::create_dir_all(path);
            }
        }
        // Git puts none beside its objects, so a command did, whose host died before undoing that.
        let is_planted = |path: &&Utf8PathBuf| {
            path.ends_with("commondir") && path.with_file_name("objects").is_dir()
        };
        confinement.frozen.iter().filter(is_planted).for_each(|path| drop(fs::remove_file(path)));
        confinement
    }
}

/// The variables of this process that a command in the sandbox does not get.
pub(crate) fn secret_variables() -> Vec<String> {
    let is_secret = |name: &str, value: &str| match name {
        // These name no secret, but the way to one.
        "SSH_AUTH_SOCK" | "GPG_AGENT_INFO" => true,
        _ => !name.starts_with("GIT_CONFIG_KEY_") && is_secret_variable(name, value),
    };
    let all = env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value)));
    let mut names: Vec<String> = all
        .filter(|(name, value)| is_secret(name, &value.to_string_lossy()))
        .map(|it| it.0)
        .collect();
    // Git fails if a setting that this counts is missing.
    if names.iter().any(|name| name.starts_with("GIT_CONFIG_VALUE_")) {
        names.push("GIT_CONFIG_COUNT".to_owned());
    }
    names
}

/// Whether to write in `folder` is to write the user's startup files and keys.
pub(crate) fn holds_home(folder: &Utf8Path) -> bool {
    expand_home("~").canonicalize_utf8().is_ok_and(|home| home.starts_with(folder))
}

/// `path` without links, as far as it exists. `None` if the rest has a `..`.
pub(super) fn real_path(path: &Utf8Path) -> Option<Utf8PathBuf> {
    let path = absolute_utf8(path).ok()?;
    let (known, mut real) =
        path.ancestors().find_map(|known| Some((known, known.canonicalize_utf8().ok()?)))?;
    for part in path.strip_prefix(known).ok()? {
        real.push(Some(part).filter(|part| *part != "..")?);
    }
    Some(real)
}

/// What makes git start a program, in the folder's repository and in those just below it.
fn git_controls(folder: &Utf8Path) -> Vec<Utf8PathBuf> {
    let mut controls = Vec::new();
    for tree in [folder.to_owned()].into_iter().chain(folders_in(folder)) {
        let entry = tree.join(".git");
        let Ok(found) = entry.symlink_metadata() else { continue };
        // In a submodule or a linked work tree, it is a file that names the folder.
        let named = || {
            let line = found.is_file().then(|| git_file(&entry))??;
            Some(tree.join(line.strip_prefix("gitdir:")?.trim()))
        };
        let git = named().unwrap_or(entry.clone()).canonicalize_utf8();
        if let Some(git) = git.ok().filter(|git| git.starts_with(folder) && git.is_dir()) {
            add_controls(&git, &mut controls);
            controls.extend(
                named_in_config(&git, &tree).filter(|it| it.starts_with(folder) && it != folder),
            );
        }
        controls.extend((!found.is_dir()).then_some(entry));
    }
    controls
}

/// The folder of `core.hooksPath`, and the files that the configuration includes.
fn named_in_config(git: &Utf8Path, tree: &Utf8Path) -> impl Iterator<Item = Utf8PathBuf> {
    let config = git_file(&git.join("config")).unwrap_or_default();
    let named = config.lines().filter_map(|line| {
        let (key, value) = line.split_once('=')?;
        let base = match key.trim().to_lowercase().as_str() {
            "hookspath" => tree,
            "path" => git,
            _ => return None,
        };
        real_path(&base.join(expand_home(value.trim().trim_matches('"'))))
    });
    named.collect::<Vec<Utf8PathBuf>>().into_iter()
}

/// A command can make a repository below the folder, with a pipe or a huge file in this place.
fn git_file(path: &Utf8Path) -> Option<String> {
    let (file, mut bytes) = (path.is_file().then(|| File::open(path))?.ok()?, Vec::new());
    file.take(GIT_FILE_BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

fn add_controls(git: &Utf8Path, controls: &mut Vec<Utf8PathBuf>) {
    // `commondir` makes git take the other two from any folder that it names.
    controls.extend(["hooks", "config", "commondir"].map(|name| git.join(name)));
    controls.extend(Some(git.join("config.worktree")).filter(|file| file.exists()));
    let mut inner: Vec<Utf8PathBuf> =
        ["modules", "worktrees"].iter().flat_map(|name| folders_in(&git.join(name))).collect();
    while let Some(folder) = inner.pop() {
        // A submodule's name can have slashes.
        match folder.join("HEAD").exists() {
            true => add_controls(&folder, controls),
            false => inner.extend(folders_in(&folder)),
        }
    }
}

fn folders_in(folder: &Utf8Path) -> Vec<Utf8PathBuf> {
    let entries = folder.read_dir_utf8().into_iter().flatten().flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    folders.map(camino::Utf8DirEntry::into_path).collect()
}
