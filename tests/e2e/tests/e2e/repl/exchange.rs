use turnkeep_testkit::openai::Reply;

use super::rig::Terminal;
use crate::gateway::rig::{running, sandbox};
use crate::support::files::base64;

#[test]
fn ctrl_g_lends_the_terminal_to_the_editor_and_a_reply_is_copied_and_exported() {
    let mut sandbox = sandbox();
    sandbox.write("edit", "printf 'Editing\\033[?2026l'; read more; echo \" $more\" >> \"$1\"");
    sandbox.set("EDITOR", "sh ./edit");
    let mut terminal = Terminal::start(&sandbox, &[]);
    terminal.press("ripe\x07");
    terminal.until("Editing");
    terminal.enter("plums");
    terminal.until("❯ ripe plums");
    terminal.enter("");
    terminal.until_idle_after("re: ripe plums");
    terminal.enter("/copy\r/export 'my notes.md'\r/export 'my notes.md'");
    terminal.until("cannot write my notes.md");
    let copied = format!("\x1b]52;c;{}\x07", base64(b"re: ripe plums"));
    assert!(String::from_utf8_lossy(&terminal.written).contains(&copied));
    assert!(sandbox.read("my notes.md").ends_with("## Assistant\n\nre: ripe plums\n"));
}

#[test]
fn one_key_answers_an_approval_and_the_start_of_a_word_does_not() {
    let sandbox = sandbox();
    [running("touch one"), running("touch two"), Reply::text(["Done"])]
        .into_iter()
        .for_each(|it| sandbox.server.push(it));
    let mut terminal = Terminal::start(&sandbox, &[]);
    terminal.enter("Go");
    terminal.until("Allow? ");
    terminal.press("y");
    terminal.until_screen(|it| it.contains("  touch two\n") && it.contains("Allow? "));
    terminal.press("so\x7f\x7f");
    terminal.press("n");
    terminal.until_idle_after("Done");
    assert!(sandbox.folder.join("one").exists() && !sandbox.folder.join("two").exists());
}

#[test]
fn the_picker_has_only_models_that_chat_and_its_choice_is_remembered() {
    let sandbox = sandbox();
    sandbox.server.set_models([
        "text-embedding-3-small",
        "small",
        "whisper-1",
        "large",
        "dall-e-3",
    ]);
    let mut terminal = Terminal::start(&sandbox, &[]);
    terminal.enter("first");
    terminal.until("2 of 2");
    terminal.enter("lar");
    terminal.until_idle_after("re: first");

    let mut terminal = Terminal::start(&sandbox, &[]);
    terminal.enter("second");
    terminal.until_idle_after("re: second");
    assert_eq!(sandbox.last_body()["model"], "large");
}
