//! The library's log lines, for tests on a single-threaded runtime.

use std::cell::RefCell;
use std::io;
use std::sync::Once;

use tracing::Level;

thread_local!(static LINES: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });

/// Starts recording. One subscriber serves all tests, since `tracing` caches interest globally.
pub fn capture() {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        let lines =
            tracing_subscriber::fmt().with_max_level(Level::TRACE).with_writer(|| ThisThread);
        tracing::subscriber::set_global_default(lines.finish()).unwrap();
    });
    LINES.take();
}

/// This thread's `turn finished` lines, from the status up to the duration.
pub fn finished_turns() -> Vec<String> {
    let text = LINES.with_borrow(|lines| String::from_utf8(lines.clone()).unwrap());
    let lines = text.lines().filter(|line| line.contains("turn finished"));
    let fields =
        |line: &str| line[line.find("status=").unwrap()..line.rfind(" duration=").unwrap()].into();
    lines.map(fields).collect()
}

struct ThisThread;

impl io::Write for ThisThread {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        LINES.with_borrow_mut(|lines| lines.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
