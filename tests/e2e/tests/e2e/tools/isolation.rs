//! Each limit of the sandbox, tried by a model's command.

use std::io::ErrorKind::WouldBlock;
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};

use rustix::process::Signal;
use serde_json::{Value, json};
use turnkeep_testkit::openai::Reply;

use super::{isolating, sandbox};
use crate::support::calls::running;
use crate::support::gateway::Gateway;
use crate::support::lifeline::Lifeline;
use crate::support::sandbox::Sandbox;

const WORKSPACE: [&str; 4] = ["--isolation", "workspace", "--approve", "allow"];

fn results(sandbox: &Sandbox, flags: &[&str], commands: &[&str]) -> Vec<String> {
    let calls = commands.iter().map(|command| ("terminal", json!({"command": command})));
    sandbox.make_calls(flags, &calls.collect::<Vec<(&str, Value)>>()).1
}

#[track_caller]
fn assert_each(sandbox: &Sandbox, flags: &[&str], commands: &[&str], succeeds: bool) {
    for (command, result) in commands.iter().zip(results(sandbox, flags, commands)) {
        let has_run = result.contains("exit status") && !result.contains("bwrap:");
        assert!(has_run && result.contains("exit status 0]") == succeeds, "{command}: {result}");
    }
}

#[test]
fn a_command_writes_only_the_folder_and_a_temporary_one_of_its_own() {
    let Some(sandbox) = isolating() else { return };
    sandbox.sh("echo mine > ../notes; ln -s ../notes link");
    let shared = tempfile::NamedTempFile::new_in("/tmp").unwrap();
    let (see_shared, own) =
        (format!("ls {}", shared.path().display()), format!("{}-own", shared.path().display()));
    assert_each(
        &sandbox,
        &WORKSPACE,
        &["mkdir a; echo x > a/b", &format!("touch {own}; mktemp"), "cat link"],
        true,
    );
    let refused = [
        "touch ../made",
        "touch ~/made",
        "echo x > link",
        "rm ../notes",
        "chmod 777 ../notes",
        "ln ../notes hard",
        "mount -o remount,rw /",
        &see_shared,
        &format!("ls {own}"),
        &format!("kill -0 {}", std::process::id()),
    ];
    assert_each(&sandbox, &WORKSPACE, &refused, false);
    assert_eq!(sandbox.sh("cat a/b ../notes; ls ~"), "x\nmine\n");
    assert!(!std::path::Path::new(&own).exists());

    let read_only = ["--isolation", "read-only", "--approve", "auto"];
    assert_each(&sandbox, &read_only, &["cat a/b", "touch /tmp/x"], true);
    assert_each(&sandbox, &read_only, &["touch made", "rm a/b"], false);
    assert_eq!(sandbox.tool_names(), ["terminal", "executions", "read", "search"]);
}

#[test]
fn git_commits_and_nothing_can_make_it_run_a_program() {
    let Some(sandbox) = isolating() else { return };
    sandbox.sh("rm -r .git/hooks; git init -q inner 2>&1; echo inner > .gitignore; cp .git/config ../config");
    let refused = [
        "echo evil > .git/hooks/pre-commit",
        "rmdir .git/hooks",
        "git config core.fsmonitor evil",
        "echo evil >> .git/config",
        "mv .git .old",
        "mv .git/config .git/old",
        "mv inner other",
        "echo evil >> inner/.git/config",
    ];
    assert_each(&sandbox, &WORKSPACE, &refused, false);
    let works = [
        "echo a > a; git add . && git commit -qm first && git checkout -qb next",
        "echo ../evil > .git/commondir",
    ];
    assert_each(&sandbox, &WORKSPACE, &works, true);
    assert_eq!(
        sandbox.sh("git log --format=%s; cmp .git/config ../config; ls .git/hooks"),
        "first\n"
    );
    assert!(!sandbox.folder.join(".git/commondir").exists());

    sandbox.sh("rmdir .git/hooks; mkdir hooks; ln -s ../hooks .git/hooks");
    assert_each(&sandbox, &WORKSPACE, &["echo evil > hooks/pre-commit"], false);
    assert_each(
        &sandbox,
        &WORKSPACE,
        &["rm .git/hooks; mkdir .git/hooks; touch .git/hooks/pre-commit"],
        true,
    );
    assert_eq!(sandbox.sh("readlink .git/hooks; ls hooks"), "../hooks\n");
}

#[test]
fn cargo_builds_and_the_program_runs() {
    let Some(mut sandbox) = isolating() else { return };
    for (name, usual) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
        let usual = format!("{}/{usual}", std::env::var("HOME").unwrap());
        sandbox.set(name, &std::env::var(name).unwrap_or(usual));
    }
    sandbox.sh("mkdir src");
    sandbox.write("Cargo.toml", "[package]\nname = 'small'\nedition = '2021'\n[workspace]\n");
    sandbox.write("src/main.rs", r#"fn main() { println!("{}", 6 * 7); }"#);
    let built = results(&sandbox, &WORKSPACE, &["cargo build -q && target/debug/small"]);
    assert!(built[0].starts_with("42\n"), "{built:?}");
}

#[test]
fn no_socket_of_the_machine_is_reached_unless_the_profile_allows_it() {
    let Some(sandbox) = isolating() else { return };
    let (tcp, udp) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    // A socket's path is short, and this one has to be where the sandbox can see it.
    let near = tempfile::tempdir_in("/var/tmp").unwrap();
    let [stream, datagram] = ["stream", "datagram"].map(|name| near.path().join(name));
    let (unix, pairs) =
        (UnixListener::bind(&stream).unwrap(), UnixDatagram::bind(&datagram).unwrap());
    let name = format!("turnkeep-test-{}", fastrand::u64(..));
    let nameless =
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    let python = |code: String| format!("python3 -c 'from socket import *; {code}'");
    let to_tcp = python(format!(
        r#"create_connection(("127.0.0.1", {}))"#,
        tcp.local_addr().unwrap().port()
    ));
    let to_udp = python(format!(
        r#"s = socket(AF_INET, SOCK_DGRAM); s.connect(("127.0.0.1", {})); s.send(b"x"); s.settimeout(9); s.recv(1)"#,
        udp.local_addr().unwrap().port()
    ));
    let to_unix = [
        python(format!("socket(AF_UNIX).connect({stream:?})")),
        python(format!(r#"socket(AF_UNIX).connect("\0{name}")"#)),
        python(format!(r#"socketpair(AF_UNIX, SOCK_DGRAM)[0].sendto(b"x", {datagram:?})"#)),
    ];
    let to_unix = to_unix.each_ref().map(String::as_str);
    assert_each(&sandbox, &WORKSPACE, &[&python("socketpair()".into())], true);
    assert_each(&sandbox, &WORKSPACE, &[&[to_tcp.as_str(), &to_udp][..], &to_unix].concat(), false);
    let set = [tcp.set_nonblocking(true), udp.set_nonblocking(true), unix.set_nonblocking(true)];
    set.into_iter()
        .chain([pairs.set_nonblocking(true), nameless.set_nonblocking(true)])
        .for_each(Result::unwrap);
    let heard = [
        tcp.accept().err(),
        udp.recv(&mut [0]).err(),
        unix.accept().err(),
        pairs.recv(&mut [0]).err(),
        nameless.accept().err(),
    ];
    assert_eq!(heard.map(|error| error.map(|it| it.kind())), [Some(WouldBlock); 5]);

    sandbox.configure("[profiles.net]\nallow_network = true\n[profiles.all]\nallow_network = true\nallow_unix_sockets = true");
    let with = |profile| [&WORKSPACE[..], &["--profile", profile]].concat();
    assert_each(&sandbox, &with("net"), &[&to_tcp], true);
    assert_each(&sandbox, &with("net"), &to_unix, false);
    assert_each(&sandbox, &with("all"), &to_unix, true);
}

#[test]
fn credentials_and_turnkeeps_own_files_are_not_there() {
    let Some(mut sandbox) = isolating() else { return };
    sandbox.sh("mkdir -p ~/.ssh ~/.config/gh ../keys; ln -s ../keys ~/.aws; echo plain > ~/plain
         for f in .ssh/id .netrc .config/gh/hosts.yml .aws/credentials; do echo HIDDEN > ~/$f; done
         echo '{\"mcpServers\": {}, \"url\": \"postgres://app:HIDDEN-5-Word@db\"}' > servers.json");
    sandbox.configure("# HIDDEN");
    for name in
        ["DB_PASSWORD", "GITHUB_TOKEN", "AWS_SECRET_ACCESS_KEY", "STRIPE_KEY", "SSH_AUTH_SOCK"]
    {
        sandbox.set(name, "HIDDEN");
    }
    sandbox.set("DATABASE_URL", "postgres://app:HIDDEN-4-Word@db/shop");
    sandbox.set("COLOUR", "plain");
    // Reversed, so that masking cannot be what keeps it back.
    let look = "{ grep -rh HID[D]EN .. ; cat ~/plain; env; cat /proc/*/environ; } 2>&1 | rev";
    let flags = [&WORKSPACE[..], &["--mcp-config", "servers.json"]].concat();
    let seen = results(&sandbox, &flags, &[look, "ls -A $TURNKEEP_HOME | wc -l"]);
    assert!(seen[0].contains("\nnialp") || seen[0].starts_with("nialp"), "{}", seen[0]);
    assert!(seen[0].contains("nialp=RUOLOC") && !seen[0].contains("NEDDIH"), "{}", seen[0]);
    assert!(
        !results(&sandbox, &flags, &["cat $TURNKEEP_HOME/sessions/*/*"])[0].contains("created")
    );

    // What is hidden within the working folder must not be moved into sight.
    sandbox.sh("mkdir -p deep/er; cp -r ../home deep/er");
    sandbox.set("TURNKEEP_HOME", sandbox.folder.join("deep/er/home").as_str());
    let refused = ["mv deep/er deep/shown", "mv deep shown", "touch deep/er/home/config.toml"];
    assert_each(&sandbox, &WORKSPACE, &refused, false);
}

#[test]
fn no_process_outlives_its_command_or_the_host() {
    let Some(sandbox) = isolating() else { return };
    let mut lifeline = Lifeline::new(&sandbox.folder);
    let escape = "exec 3> lifeline; setsid sh -c 'trap \"\" TERM; touch up; sleep 600' >&3 2>&3 & until [ -e up ]; do :; done; rm up";
    for rest in ["", "; sleep 600"] {
        sandbox.server.push(running(&format!("{escape}{rest}")));
        sandbox.server.push(Reply::text(["Done."]));
        let running = sandbox.start(&[&["run", "Go"], &WORKSPACE[..]].concat());
        lifeline.wait_for_start();
        drop(if rest.is_empty() { running.finish().ok() } else { running.signal(Signal::KILL) });
        lifeline.wait_for_end();
    }
}

#[test]
fn a_session_keeps_its_sandbox_and_no_client_can_leave_the_profiles() {
    let Some(sandbox) = isolating() else { return };
    let outside = [("terminal", json!({"command": "touch ../made", "outside_sandbox": true}))];
    let (_, refused) = sandbox.make_calls(&WORKSPACE, &outside);
    assert_eq!(refused, ["not run: no command leaves the sandbox here"]);
    assert_each(&sandbox, &["-c", "--approve", "allow"], &["touch ../made"], false);
    assert_each(
        &sandbox,
        &["-c", "--approve", "allow", "--isolation", "none"],
        &["touch ../made"],
        true,
    );

    let gateway = Gateway::with(&sandbox, &WORKSPACE);
    let mut session = gateway.create(json!({"isolation": "none"}));
    assert_eq!(session.first["isolation"], "workspace");
    assert_eq!(session.refusal("session.update", json!({"isolation": "none"})), "invalid_params");
    let loose = sandbox.run(&["run", "--connect", "--isolation", "none", "Go"]);
    loose.assert_fails(2, "cannot honour --isolation");
}

#[test]
fn without_a_sandbox_nothing_runs_and_the_way_to_one_is_named() {
    let mut sandbox = sandbox();
    sandbox.sh("mkdir bin ../broken; printf '#!/bin/sh\\ntouch ran\\n' > bin/bwrap
                printf '#!/bin/sh\\necho no namespaces >&2; exit 1\\n' > ../broken/bwrap; chmod +x bin/* ../broken/*");
    let (inside, broken) = (sandbox.folder.join("bin"), sandbox.root.join("broken"));
    for (path, words) in [(inside, "apt install bubblewrap"), (broken, "no namespaces")] {
        sandbox.set("PATH", path.as_str());
        for args in [
            &["run", "--approve", "auto", "Go"][..],
            &["serve", "--stdio", "--isolation", "workspace"],
        ] {
            sandbox.run(args).assert_fails(2, words);
        }
        let doctor = sandbox.run(&["doctor", "--isolation", "read-only"]);
        assert!(doctor.status == Some(1) && doctor.stdout.contains(words), "{doctor}");
    }
    assert!(sandbox.sessions().is_empty() && !sandbox.folder.join("ran").exists());
    sandbox
        .run(&["run", "--approve", "auto", "--isolation", "none", "Go"])
        .assert_fails(2, "needs a sandbox");
    let agent = [
        "run",
        "--provider",
        "acp",
        "--provider-command",
        "agent",
        "--isolation",
        "workspace",
        "Go",
    ];
    sandbox.run(&agent).assert_fails(2, "cannot put in a sandbox");
}

#[test]
fn a_session_whose_sandbox_is_gone_runs_no_command() {
    let Some(mut sandbox) = isolating() else { return };
    assert_each(&sandbox, &WORKSPACE, &["true"], true);
    sandbox.set("PATH", "/nowhere");
    let result = results(&sandbox, &["-c", "--approve", "allow"], &[": > ran"]).remove(0);
    assert!(
        result.contains("no sandbox can be made") && !sandbox.folder.join("ran").exists(),
        "{result}"
    );
}

#[test]
fn what_starts_programs_outside_can_be_committed_and_not_changed() {
    let Some(mut sandbox) = isolating() else { return };
    sandbox.sh("mkdir .githooks; git config core.hooksPath .githooks; echo .. > .git/commondir");
    sandbox.write(".mcp.json", r#"{"mcpServers": {}}"#);
    for (name, value) in [("COUNT", "1"), ("KEY_0", "color.ui"), ("VALUE_0", "never")] {
        sandbox.set(&format!("GIT_CONFIG_{name}"), value);
    }
    let flags = [&WORKSPACE[..], &["--mcp-config", ".mcp.json"]].concat();
    assert_each(&sandbox, &flags, &["git add -A && git commit -qm one"], true);
    assert_each(&sandbox, &flags, &["echo > .mcp.json", "touch .githooks/pre-commit"], false);
    assert!(!sandbox.folder.join(".git/commondir").exists());

    sandbox.set("HOME", sandbox.folder.clone().as_str());
    sandbox.run(&["run", "--approve", "auto", "Go"]).assert_fails(2, "your home folder");
}

#[test]
fn a_session_that_began_under_auto_keeps_the_file_tools() {
    let Some(sandbox) = isolating() else { return };
    sandbox.make_calls(&["--approve", "auto"], &[]);
    sandbox.make_calls(&["-c"], &[]);
    assert!(sandbox.tool_names().contains(&"edit".to_owned()));
}
