//! The variables that keep a command from waiting for a person.

use tokio::process::Command;
use turnkeep_ports::terminal::ShellCommand;

const PAGERS: &[&str] = &[
    "PAGER",
    "AWS_PAGER",
    "BAT_PAGER",
    "GH_PAGER",
    "GIT_PAGER",
    "MANPAGER",
    "PSQL_PAGER",
    "SYSTEMD_PAGER",
];

/// Programs that would ask. Each fails, so that nothing passes for a person's answer.
const ASKERS: &[&str] =
    &["EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR", "SSH_ASKPASS", "SUDO_ASKPASS"];

const NO_PROMPTS: &[(&str, &str)] = &[
    ("DEBIAN_FRONTEND", "noninteractive"),
    ("GCM_INTERACTIVE", "never"),
    ("GH_PROMPT_DISABLED", "1"),
    ("GIT_ASKPASS", ""),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("PIP_NO_INPUT", "1"),
    ("SSH_ASKPASS_REQUIRE", "force"),
];

/// These describe the user's own terminal, or lead to it.
const OF_THE_USERS_TERMINAL: &[&str] = &["COLUMNS", "LINES", "GPG_TTY", "SSH_TTY"];

pub(super) fn prepare(shell: &mut Command, command: &ShellCommand) {
    shell.envs(PAGERS.iter().map(|name| (name, "cat")));
    shell.envs(ASKERS.iter().map(|name| (name, "false")));
    shell.envs(NO_PROMPTS.iter().copied());
    shell.env("TERM", if command.pty { "xterm-256color" } else { "dumb" });
    // With this, the shell keeps the symbolic links in the folder's name.
    shell.env("PWD", &command.cwd);
    let hidden = command.hidden_variables.iter().map(String::as_str);
    for name in hidden.chain(OF_THE_USERS_TERMINAL.iter().copied()) {
        shell.env_remove(name);
    }
}
