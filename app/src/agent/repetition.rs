//! A model that is asked to go on from a cut may begin its reply again. Nobody should read it twice.

/// A shorter text could well be followed by itself.
const SHORTEST_REPEAT: usize = 12;

/// Holds a request's first words back for as long as they repeat what was said before the cut.
#[derive(Default)]
pub(super) struct Repetition {
    /// Empty once the question is settled.
    said: String,
    held: String,
}

impl Repetition {
    pub fn of(said: &str) -> Self {
        let said = Some(said.trim_start()).filter(|said| said.len() >= SHORTEST_REPEAT);
        Self { said: said.unwrap_or_default().to_owned(), held: String::new() }
    }

    /// What is known to be new, now that `text` has come.
    pub fn push(&mut self, text: String) -> String {
        if self.said.is_empty() {
            return text;
        }
        self.held += &text;
        let written = self.held.trim_start();
        match written.strip_prefix(&self.said).map(str::to_owned) {
            Some(rest) => {
                *self = Self::default();
                rest
            }
            None if self.said.starts_with(written) => String::new(),
            None => self.finish(),
        }
    }

    /// Gives up what was held back.
    pub fn finish(&mut self) -> String {
        std::mem::take(self).held
    }

    /// The request is made again.
    pub fn start_over(&mut self) {
        self.held.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_repeat_of_a_long_text_is_left_out() {
        for (said, written, shown) in [
            ("Once upon a time, th", "Once upon a time, there was", "ere was"),
            ("Once upon a time, th", "\nOnce upon a time, th", ""),
            ("Once upon a time,", " there was", " there was"),
            ("Once upon a time.", " Once more", " Once more"),
            ("Once upon a time.", " Once", " Once"),
            ("ha ", "ha ha", "ha ha"),
        ] {
            let mut repetition = Repetition::of(said);
            let new: String = written.chars().map(|c| repetition.push(c.to_string())).collect();
            assert_eq!(new + &repetition.finish(), shown, "{written}");
        }
    }
}
