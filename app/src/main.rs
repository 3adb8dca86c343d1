use std::io;
use std::os::fd::AsFd;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};

static HAS_STDOUT: AtomicBool = AtomicBool::new(true);

/// Runs before `main`, by which time Rust has put `/dev/null` in the place of a closed stdout.
#[used]
#[allow(unsafe_code, reason = "the loader calls this section's entries as plain C functions")]
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
static CHECK_STDOUT: extern "C" fn() = {
    extern "C" fn check() {
        HAS_STDOUT.store(io::stdout().as_fd().try_clone_to_owned().is_ok(), Ordering::Relaxed);
    }
    check
};

fn main() -> ExitCode {
    turnkeep::cli::main(HAS_STDOUT.load(Ordering::Relaxed))
}
