use turnkeep_testkit::openai::Reply;

use super::rig::{CTRL_C, ESC, Terminal};
use crate::gateway::rig::sandbox;
use crate::support::files::png;

#[test]
fn esc_esc_puts_an_earlier_message_back_with_its_file_and_retry_asks_again() {
    let sandbox = sandbox();
    sandbox.write("a.png", png(1));
    let mut terminal = Terminal::start(&sandbox, &[]);
    for line in ["one", "/attach a.png\rtwo", "three"] {
        sandbox.server.push(Reply::text([format!("Reply {}", line.len())]));
        terminal.enter(line);
        terminal.until_idle_after(&format!("Reply {}\n", line.len()));
    }
    terminal.press(ESC);
    terminal.until("Esc again");
    terminal.press(ESC);
    terminal.until("› three");
    terminal.enter("tw");
    terminal.until_screen(|it| {
        it.contains("Files are not rewound") && it.trim_end().ends_with("❯ two")
    });
    terminal.enter(" again");
    terminal.until_idle_after("re: two again");
    let context = ["user: one", "assistant: Reply 3", "user: two again"];
    assert!(sandbox.context() == context && sandbox.times_sent(&png(1)) == 1);

    sandbox.server.push(Reply::text(["Better"]));
    terminal.enter("/retry");
    terminal.until_idle_after("Better");
    assert!(sandbox.context() == context && sandbox.sessions().len() == 3);
}

#[test]
fn a_session_is_switched_renamed_forked_and_found_by_its_words() {
    let sandbox = sandbox();
    sandbox.configure("[profiles.other]\nprovider = 'openai-responses'\nmodel = 'large'");
    let mut terminal = Terminal::start(&sandbox, &[]);
    terminal.enter("plums");
    terminal.until_idle_after("re: plums");
    terminal.enter("/switch absent");
    terminal.until("no profile");
    terminal.press(CTRL_C);
    terminal.enter("/switch other");
    terminal.until_idle_after("goes on with `other`");
    terminal.enter("/rename Orchard notes\rpears");
    terminal.until_idle_after("re: pears");
    assert_eq!(sandbox.context(), ["user: plums", "assistant: re: plums", "user: pears"]);
    assert_eq!(sandbox.last_body()["model"], "large");
    terminal.enter("/fork");
    terminal.until_idle_after("works on the same files");
    terminal.enter("/resume orchard PEARS");
    terminal.until_screen(|it| it.contains("› pears · Orchard notes") && it.contains("1 of 1"));
}

#[test]
fn retry_resends_a_refused_message_and_a_fork_keeps_the_policy() {
    let sandbox = sandbox();
    sandbox.configure("[profiles.other]\nprovider = 'openai'\nmodel = 'large'\napprove = 'allow'");
    sandbox.server.push(Reply::text(["One."]));
    sandbox.server.push(Reply::error(400, "{}"));
    sandbox.pipe(&[], b"one\ntwo\n/retry\n/approve deny\n/fork\n/switch other\n");
    assert_eq!(sandbox.context(), ["user: one", "assistant: One.", "user: two"]);
    let policy =
        |id: &String| sandbox.run(&["show", id, "--json"]).ok().last_json()["approve"].take();
    assert_eq!(sandbox.sessions().iter().map(policy).collect::<Vec<_>>(), ["deny"; 3]);

    let id = &sandbox.sessions()[0];
    assert_eq!(policy(&crate::forks::fork(&sandbox, id, &["--approve", "wait"])), "wait");
    sandbox.run(&["fork", id, "--max-rounds", "3"]).assert_fails(2, "no session stores");
}
