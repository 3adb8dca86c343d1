//! What each key does.

use std::collections::HashSet;
use std::time::Instant;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::input::{Input, control};
use super::picker::{Pick, Picker, Subject};
use super::state::Repl;
use super::text::DIM;
use crate::Mode;
use crate::cli::error::CliError;

impl Repl {
    pub(super) async fn take_input(&mut self, input: Input) -> Result<(), CliError> {
        let last_key = self.last_key.take();
        match input {
            Input::Edit(_) if self.picker.take().is_some() => self.return_held(),
            Input::Edit(_) => return self.edit_outside().await,
            Input::Key(key, at) if self.picker.is_some() => return self.pick_with(key, at).await,
            Input::Key(key, at) => return self.press(key, at, last_key).await,
            Input::Line(line) => return self.submit(line?, Mode::Steer).await,
            Input::Remark(text) => self.view.say(DIM, &text),
            Input::Paste(text, at) => {
                let text = text.replace("\r\n", "\n").replace('\r', "\n");
                self.picker.as_mut().map_or(&mut self.editor, |p| &mut p.filter).insert(&text, at);
            }
            Input::Resize => {
                self.screen.measure();
                self.view.width = self.screen.width;
            }
        }
        Ok(())
    }

    async fn press(
        &mut self,
        key: KeyEvent,
        at: Instant,
        last_key: Option<(KeyCode, Instant)>,
    ) -> Result<(), CliError> {
        self.tip = None;
        let is_empty = self.editor.text().is_empty();
        let breaks_line = key.modifiers.intersects(KeyModifiers::ALT | KeyModifiers::SHIFT);
        match (key.code, control(key)) {
            (KeyCode::Enter, _) if breaks_line => self.editor.insert("\n", at),
            (KeyCode::Enter, _) | (_, Some('j')) => return self.enter_line(at).await,
            (KeyCode::Tab, _) => return self.complete_or_queue().await,
            (KeyCode::Esc, _) | (_, Some('c')) if self.is_working() => return self.stop(),
            (KeyCode::Esc, _) if is_empty && self.session.is_some() => {
                if matches!(last_key, Some((KeyCode::Esc, _))) {
                    return self.offer_messages().await;
                }
                self.last_key = Some((key.code, at));
                self.tip = Some("Esc again goes back to an earlier message".to_owned());
            }
            (KeyCode::Char(_), None) if is_empty && !breaks_line => {
                self.last_key = Some((key.code, at));
                self.editor.edit(key, at);
            }
            (_, Some('c')) if is_empty => self.tip = Some("Ctrl-D exits".to_owned()),
            // Up brings it back.
            (_, Some('c')) => self.recall.add(&self.editor.take()),
            (_, Some('d')) if is_empty => self.is_leaving = true,
            (_, Some('l')) => self.screen.clear(),
            (_, Some('z')) => return self.screen.suspend().await,
            (_, Some('r')) => {
                let mut seen = HashSet::new();
                let entries =
                    self.recall.entries().iter().rev().filter(|entry| seen.insert(*entry));
                self.picker = Some(Picker::new(
                    Subject::EarlierInput,
                    entries.cloned().map(Pick::plain).collect(),
                ));
            }
            (KeyCode::Up, _) | (_, Some('p')) => self.move_vertically(true),
            (KeyCode::Down, _) | (_, Some('n')) => self.move_vertically(false),
            _ => self.editor.edit(key, at),
        }
        Ok(())
    }

    async fn enter_line(&mut self, at: Instant) -> Result<(), CliError> {
        if self.editor.text().ends_with('\\') && self.editor.is_at_end() {
            // The shell has its own use for the backslash.
            if !self.editor.text().starts_with('!') {
                self.editor.edit(KeyCode::Backspace.into(), at);
            }
            self.editor.insert("\n", at);
            return Ok(());
        }
        if self.answer_approval().await? {
            return Ok(());
        }
        self.submit_draft(Mode::Steer).await
    }

    async fn complete_or_queue(&mut self) -> Result<(), CliError> {
        if self.complete_path() {
            return Ok(());
        }
        let completion = self.completions().next().map(|(name, _)| name);
        match completion {
            Some(name) => self.editor.set(format!("{name} ")),
            None if self
                .asking
                .iter()
                .any(|asking| asking.choice(self.editor.text()).is_some()) => {}
            None if self.is_working() && !self.editor.text().starts_with('!') => {
                return self.submit_draft(Mode::Queue).await;
            }
            None => {}
        }
        Ok(())
    }

    pub(super) async fn submit_draft(&mut self, mode: Mode) -> Result<(), CliError> {
        let typed = self.editor.take();
        self.recall.add(&typed);
        self.submit(typed, mode).await
    }

    fn move_vertically(&mut self, is_up: bool) {
        if !self.editor.change_line(is_up)
            && let Some(text) = self.recall.step(is_up, self.editor.text())
        {
            self.editor.set(text);
        }
    }

    async fn pick_with(&mut self, key: KeyEvent, at: Instant) -> Result<(), CliError> {
        let Some(picker) = &mut self.picker else { return Ok(()) };
        match (key.code, control(key)) {
            (KeyCode::Up, _) | (_, Some('p')) => picker.move_by(-1),
            (KeyCode::Down | KeyCode::Tab, _) | (_, Some('n' | 'r')) => picker.move_by(1),
            (KeyCode::Esc, _) | (_, Some('c' | 'd')) => {
                self.picker = None;
                self.return_held();
            }
            (KeyCode::Enter, _) | (_, Some('j')) => {
                let (subject, Some(choice)) = (picker.subject, picker.choice()) else {
                    return Ok(());
                };
                self.picker = None;
                match subject {
                    Subject::Session => return self.resume_or_search(&choice).await,
                    Subject::Message => return self.rewind(&choice).await,
                    Subject::Model => return self.choose_model(choice).await,
                    Subject::EarlierInput => {
                        self.recall.add(&self.editor.take());
                        self.editor.set(choice);
                    }
                }
            }
            _ => {
                picker.filter.edit(key, at);
                picker.select_first();
            }
        }
        Ok(())
    }
}
