//! Whether what a person typed is for the shell. Only its first character decides.

#[derive(Debug, PartialEq, Eq)]
pub enum Routed<'a> {
    Prompt(&'a str),
    Shell(&'a str),
    BareBang,
}

pub fn route(typed: &str) -> Routed<'_> {
    match typed.strip_prefix('!') {
        None => Routed::Prompt(typed),
        Some(escaped) if escaped.starts_with('!') => Routed::Prompt(escaped),
        Some(command) if command.trim().is_empty() => Routed::BareBang,
        Some(command) => Routed::Shell(command.trim_start()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_single_leading_bang_is_for_the_shell() {
        assert_eq!(route("! ls\npwd"), Routed::Shell("ls\npwd"));
        assert_eq!(route("!!ls"), Routed::Prompt("!ls"));
        assert_eq!(route("! "), Routed::BareBang);
        for prompt in [" !ls", "see\n!ls"] {
            assert_eq!(route(prompt), Routed::Prompt(prompt));
        }
    }
}
