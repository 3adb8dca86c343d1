//! How much memory the process has and may have, and giving back what it has freed.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::Duration;

use camino::Utf8Path;
use rustix::process::{Resource, getrlimit};

use crate::host::Host;

const LOOK_EVERY: Duration = Duration::from_secs(2);

/// Reads the resident size, less the pages of files, which the kernel can drop and no limit counts.
/// Its file stays open, so it works with no descriptor to spare.
#[derive(Clone)]
pub(super) struct MemoryGauge(Arc<File>);

impl MemoryGauge {
    /// `None` on a system without `/proc`.
    pub fn open() -> Option<Self> {
        File::open("/proc/self/status").ok().map(|file| Self(Arc::new(file)))
    }

    pub fn bytes(&self) -> u64 {
        let mut text = [0; 4096];
        let length = self.0.read_at(&mut text, 0).unwrap_or(0);
        size_in(&String::from_utf8_lossy(&text[..length]), "RssAnon:").unwrap_or(0)
    }
}

/// The least of the machine's memory, the limits of the control groups, and `ulimit -d` and `-v`.
pub(super) fn available_bytes() -> Option<u64> {
    let read = |path: &str| fs::read_to_string(path).unwrap_or_default();
    let machine = size_in(&read("/proc/meminfo"), "MemTotal:");
    let groups = read("/proc/self/cgroup");
    let group = groups.lines().find_map(|line| line.strip_prefix("0::")).unwrap_or("/");
    let files = Utf8Path::new(group).ancestors().map(|it| format!("/sys/fs/cgroup{it}/memory.max"));
    let files = files.chain(["/sys/fs/cgroup/memory/memory.limit_in_bytes".to_owned()]);
    let ulimits = [Resource::Data, Resource::As].map(|resource| getrlimit(resource).current);
    let limits = files.map(|file| read(&file).trim().parse().ok()).chain(ulimits);
    limits.chain([machine]).flatten().min()
}

fn size_in(table: &str, field: &str) -> Option<u64> {
    let kib: u64 = table.split_once(field)?.1.split_whitespace().next()?.parse().ok()?;
    Some(kib << 10)
}

/// The allocator keeps what is freed. Asking for it back stops other threads for a moment, so that
/// is done only when sessions have left, the process has grown, or it is at its `limit`.
pub(super) async fn return_freed(host: Host, gauge: MemoryGauge, limit: u64) {
    let (mut most_sessions, mut settled_bytes, mut last_bytes) = (0, gauge.bytes(), 0);
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        let (sessions, bytes) = (host.load(None).open, gauge.bytes());
        let have_left = sessions * 4 < most_sessions * 3;
        let has_peaked = bytes > settled_bytes + settled_bytes / 2 && bytes <= last_bytes;
        (most_sessions, last_bytes) = (most_sessions.max(sessions), bytes);
        if have_left || has_peaked || bytes >= limit {
            let _ = tokio::task::spawn_blocking(trim).await;
            (most_sessions, settled_bytes) = (sessions, gauge.bytes());
        }
    }
}

/// Other C libraries give memory back unasked.
fn trim() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        #[allow(unsafe_code, reason = "glibc's function takes any number, from any thread")]
        unsafe extern "C" {
            safe fn malloc_trim(pad: usize) -> std::ffi::c_int;
        }
        malloc_trim(0);
    }
}
