//! Text that goes to other programs or comes from them: `$EDITOR`, the clipboard, and `/export`.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::state::Repl;
use super::text::DIM;
use crate::RowKind;
use crate::cli::error::CliError;
use crate::cli::export;
use crate::cli::terminal::Stdout;
use crate::client::fresh_input_id;
use crate::config::text::decode_lossy;
use crate::config::variable;

impl Repl {
    /// Nothing else may read the terminal meanwhile.
    pub(super) async fn edit_outside(&mut self) -> Result<(), CliError> {
        let program = variable("VISUAL")?.or(variable("EDITOR")?).ok_or_else(|| {
            CliError::configuration("no editor is named").with_hint("set EDITOR, as in EDITOR=vim")
        })?;
        let folder = self.storage.home.state.join("drafts");
        let path = folder.join(format!("{}.md", fresh_input_id()));
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
        made.and_then(|()| fs::write(&path, self.editor.text()))
            .map_err(|error| CliError::io(&format!("cannot write {path}"), &error))?;
        // As for Git, the variable is a shell's command. The path is only its argument.
        let mut editor = Command::new("/bin/sh");
        editor.args(["-c", &format!("{program} \"$1\""), "editor", path.as_str()]);
        let ran = self
            .screen
            .lend(async { tokio::task::spawn_blocking(move || editor.status()).await })
            .await;
        let saved = fs::read(&path);
        let _ = fs::remove_file(&path);
        if !matches!(ran?, Ok(Ok(status)) if status.success()) {
            return Err(CliError::usage(format!(
                "`{program}` failed, so the message is as it was"
            )));
        }
        let saved =
            saved.map_err(|error| CliError::io("cannot read the edited message", &error))?;
        let text = decode_lossy(&saved)
            .map_err(|why| CliError::usage(format!("the edited message is not text: {why}")))?;
        self.editor.set(text.text.trim_end().to_owned());
        Ok(())
    }

    /// By the escape sequence OSC 52, which works over SSH too.
    pub(super) async fn copy_reply(&mut self) -> Result<(), CliError> {
        let reply = self.begun()?.messages.iter().rfind(|row| row.kind == RowKind::Assistant);
        let reply = reply.ok_or_else(|| CliError::usage("there is no reply yet"))?;
        if !self.screen.is_interactive() {
            return Err(CliError::usage("/copy needs a terminal"));
        }
        Stdout::write_aside(format!("\x1b]52;c;{}\x07", BASE64_STANDARD.encode(&reply.text)))
            .await?;
        self.view.say(DIM, "The last reply is copied, if this terminal lets programs do that.");
        Ok(())
    }

    pub(super) async fn export(&mut self, typed: &str) -> Result<(), CliError> {
        let quoted =
            shlex::split(typed).filter(|words| words.len() == 1).and_then(|mut it| it.pop());
        let path = quoted.as_deref().unwrap_or(typed);
        export::save(&self.storage.archive(), &self.begun()?.session_id, path.into()).await?;
        self.view.say(DIM, &format!("The session is in {path}"));
        Ok(())
    }
}
