use super::*;

#[tokio::test]
async fn stdout_and_stderr_arrive_in_the_order_written() {
    for pty in [false, true] {
        let (output, exit) = run("echo 1; echo 2 >&2; echo 3; exit 7", pty).await;
        assert_eq!((&*output, exit.code), ("1\n2\n3\n", Some(7)));
    }
}

#[tokio::test]
async fn all_output_is_delivered_however_much_waits_at_the_exit() {
    for pty in [false, true] {
        assert_eq!(run("head -c 300000 /dev/zero", pty).await.0.len(), 300_000);
    }
}

#[tokio::test]
async fn binary_output_is_untouched() {
    let job = start(r"printf '\377\000\r\n\360'", false).await;
    assert_eq!(finish_raw(job).await.0, b"\xff\0\r\n\xf0");
}

#[tokio::test]
async fn a_read_of_stdin_finds_its_end() {
    for pty in [false, true] {
        assert_eq!(run("cat; read line || echo empty", pty).await.0, "empty\n");
    }
}

#[tokio::test]
async fn on_a_pipe_there_is_no_terminal_to_open() {
    let mut job = start("echo $$; sleep 999", false).await;
    let shell = rustix::process::Pid::from_raw(line(&mut job).await.parse().unwrap());
    assert_eq!(rustix::process::getsid(shell).ok(), shell);
    assert_eq!(run("cat /dev/tty 2>/dev/null || echo none", false).await.0, "none\n");
}

#[tokio::test]
async fn a_pty_has_its_size_and_a_read_of_it_waits_for_the_end() {
    let mut job =
        start("test -t 1 && stty size </dev/tty; read line </dev/tty; exit 1", true).await;
    assert_eq!(line(&mut job).await, "24 120");
    job.end();
    assert_eq!(finish(job).await.1.code, Some(128 + 15));
}

#[tokio::test]
async fn a_command_goes_on_after_it_closes_its_output() {
    for pty in [false, true] {
        assert_eq!(run("exec >/dev/null 2>&1; ls; exit 4", pty).await.1.code, Some(4));
    }
}

#[tokio::test]
async fn prompts_are_off_and_hidden_variables_are_gone() {
    let text =
        "echo $GIT_PAGER $EDITOR $GIT_TERMINAL_PROMPT ${CARGO_PKG_NAME-hidden} $CARGO_PKG_VERSION";
    let mut command = command(text, false);
    command.hidden_variables.push("CARGO_PKG_NAME".into());
    let (output, _) = finish(sh().spawn(command).await.unwrap()).await;
    assert_eq!(output, concat!("cat false 0 hidden ", env!("CARGO_PKG_VERSION"), "\n"));
}

#[tokio::test]
async fn what_cannot_start_says_why() {
    let long = "x".repeat(4 << 20);
    for (shell, text, cwd, words) in [
        ("/bin/sh", "echo a\0b", "/", "has a NUL character"),
        ("/bin/sh", &long, "/", "has 4194304 bytes, more than"),
        ("/bin/sh", "true", "/no/such", "there is no folder /no/such"),
        ("/bin/sh", "true", "/bin/sh", "there is no folder /bin/sh"),
        ("/no/such/sh", "true", "/", "the shell `/no/such/sh` was not found"),
        ("/dev/null", "true", "/", "cannot start the shell `/dev/null`: Permission denied"),
    ] {
        let terminal = LocalTerminal::new().shell(shell);
        let error = terminal.spawn(ShellCommand::new(text, cwd)).await.err().unwrap();
        assert!(error.to_string().contains(words), "{error}");
    }
}
