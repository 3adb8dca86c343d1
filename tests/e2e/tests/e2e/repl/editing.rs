use std::os::unix::fs::PermissionsExt;

use turnkeep_testkit::openai::Reply;

use super::rig::{CTRL_C, CTRL_D, Terminal, UP};
use crate::support::sandbox::Sandbox;

#[test]
fn lines_words_and_wide_characters_are_edited_and_the_cursor_follows() {
    let sandbox = Sandbox::new();
    sandbox.server.push(Reply::text(["Done"]));
    let mut terminal = Terminal::sized(&sandbox, &[], 30, 11);
    terminal.press("one wrong\x17two\x1b\r茶葉茶葉茶e\u{301}x\x1b[D\x7f");
    terminal.until_screen(|screen| screen.trim_end().ends_with("❯ one two\n  茶葉茶葉\n  茶x"));
    assert_eq!(terminal.parser.screen().cursor_position().1, 4);
    terminal.resize(30, 40);
    terminal.until("  茶葉茶葉茶x");
    terminal.press(&format!("{UP}\x01>\x1b[B\x05\\\rend\r"));
    terminal.until("Done");
    assert_eq!(sandbox.context(), ["user: >one two\n茶葉茶葉茶x\nend"]);
}

#[test]
fn earlier_input_is_private_lasts_and_can_be_searched() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::start(&sandbox, &[]);
    terminal.enter("!echo green\\\rtea\r/help");
    terminal.until("Ctrl-R");
    terminal.press(CTRL_D);
    terminal.finish();
    let file = std::fs::metadata(sandbox.home.join("input-history.jsonl")).unwrap();
    assert_eq!(file.permissions().mode() & 0o777, 0o600);

    let mut terminal = Terminal::start(&sandbox, &[]);
    terminal.press(&format!("draft{UP}"));
    terminal.until("❯ /help");
    terminal.press("\x1b[B");
    terminal.until("❯ draft");
    terminal.press("\x12GREEN\r");
    terminal.until("❯ !echo green\\\n  tea");
    terminal.press(&UP.repeat(2));
    terminal.until("❯ draft");
}

#[test]
fn a_command_is_completed_a_typo_gets_the_nearest_and_a_path_is_a_prompt() {
    let sandbox = Sandbox::new();
    sandbox.server.set_fallback(|request| {
        Reply::text([format!("Reply {}", crate::support::talk(request).len())])
    });
    let mut terminal = Terminal::start(&sandbox, &[]);
    terminal.press("/sta");
    terminal.until("Describe this session");
    terminal.enter("\t");
    terminal.until("provider    openai");
    terminal.enter("/compcat");
    terminal.until("Did you mean /compact?");
    for unknown in ["/share chat.md", "/add-dir ../shop"] {
        terminal.enter(unknown);
        let name = unknown.split(' ').next().unwrap();
        terminal.until(&format!("there is no command {name}\n"));
        terminal.until_screen(|screen| screen.trim_end().ends_with(&format!("❯ {unknown}")));
        terminal.press(CTRL_C);
    }
    terminal.enter("/nowhere/at/all is missing");
    terminal.until_idle_after("Reply 1");
    terminal.enter("/dev is full");
    terminal.until_idle_after("Reply 3");
    assert_eq!(
        sandbox.context(),
        ["user: /nowhere/at/all is missing", "assistant: Reply 1", "user: /dev is full"]
    );
}

#[test]
fn no_color_leaves_out_the_colours_only() {
    for has_colour in [true, false] {
        let mut sandbox = Sandbox::new();
        sandbox.set("NO_COLOR", if has_colour { "" } else { "1" });
        let terminal = Terminal::start(&sandbox, &[]);
        let prompt = terminal.parser.screen().cell(2, 0).unwrap();
        assert!(prompt.contents() == "❯" && prompt.bold());
        assert_eq!(prompt.fgcolor() != vt100::Color::Default, has_colour);
    }
}

#[test]
fn tab_completes_the_path_of_a_file_to_attach() {
    let (sandbox, image) = (Sandbox::new(), crate::support::files::png(1));
    std::fs::create_dir(sandbox.folder.join("shots")).unwrap();
    sandbox.write("shots/login page.png", &image);
    sandbox.server.push(Reply::text(["Done"]));
    let mut terminal = Terminal::start(&sandbox, &[]);
    terminal.press("See @sh\t\t");
    terminal.until("See @shots/login\\ page.png");
    terminal.press("\r");
    terminal.until("Done");
    assert_eq!(sandbox.times_sent(&image), 1);
}
