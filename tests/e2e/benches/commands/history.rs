//! Measures that execution history costs no more when much is stored.

use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant};

use camino::Utf8Path;
use turnkeep::adapters::{fs::FileHistory, memory::MemoryHistory};
use turnkeep::history::{History, Item, Scope, Update};
use turnkeep::ports::ExecutionId;

type Outcome<T> = Result<T, Box<dyn Error>>;

const SIZES: [usize; 2] = [8 << 10, 8 << 20];
const SAMPLES: usize = 1_001;
const APPEND_BYTES: usize = 256;
const PAGE_BYTES: usize = 2_048;
const MOST_RATIO: f64 = 1.5;

#[tokio::main(flavor = "current_thread")]
pub async fn measure() -> Outcome<()> {
    let folder = tempfile::tempdir()?;
    let root = Utf8Path::from_path(folder.path()).ok_or("the temporary folder is not UTF-8")?;
    let file = History::new(Arc::new(FileHistory::new(root)));
    let memory = History::new(Arc::new(MemoryHistory::new()));
    for (store, history) in [("file", &file), ("memory", &memory)] {
        compare_sizes(store, history).await?;
    }
    Ok(())
}

/// The sizes take turns, so that a busy machine slows both alike.
async fn compare_sizes(store: &str, history: &History) -> Outcome<()> {
    let (mut appends, mut reads) = ([vec![], vec![]], [vec![], vec![]]);
    let small = Command::start(history, "small", SIZES[0]).await?;
    let large = Command::start(history, "large", SIZES[1]).await?;
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..SAMPLES {
        for (index, command) in [&small, &large].into_iter().enumerate() {
            reads[index].push(command.read(random.usize(..SIZES[index] - PAGE_BYTES)).await?);
        }
    }
    for sample in 0..SAMPLES {
        // The small one begins anew so that it stays small. The large one is trimmed every time.
        if sample % 8 == 0 {
            Command::start(history, "small", SIZES[0]).await?;
        }
        for (index, command) in [&small, &large].into_iter().enumerate() {
            appends[index].push(command.append(APPEND_BYTES).await?);
        }
    }
    report(store, "append", appends);
    report(store, "page read", reads);
    Ok(())
}

struct Command<'a> {
    history: &'a History,
    scope: Scope,
    id: ExecutionId,
}

impl<'a> Command<'a> {
    async fn start(history: &'a History, name: &str, stored: usize) -> Outcome<Self> {
        let (scope, id) = (Scope::new(name.parse()?, "/".into()), name.parse()?);
        let start = Update::start(name, "/");
        history.record(&scope, &id, start, 0).await?;
        let command = Self { history, scope, id };
        command.append(stored).await?;
        Ok(command)
    }

    async fn append(&self, bytes: usize) -> Outcome<Duration> {
        let (update, began) = (Update::Append("x".repeat(bytes)), Instant::now());
        self.history.record(&self.scope, &self.id, update, 0).await?;
        Ok(began.elapsed())
    }

    async fn read(&self, offset: usize) -> Outcome<Duration> {
        let item = Item::new(self.id.clone()).offset(offset as u64).page_bytes(PAGE_BYTES);
        let began = Instant::now();
        let page = self.history.read(&self.scope, item, 0).await?;
        let time = began.elapsed();
        if page.text.len() == PAGE_BYTES { Ok(time) } else { Err("the page is not full".into()) }
    }
}

fn report(store: &str, operation: &str, times: [Vec<Duration>; 2]) {
    let [small, large] = times.map(median);
    let what = format!(
        "{store} history, {operation}: {small:.1?} with 8 KiB stored, {large:.1?} with 8 MiB; ratio"
    );
    crate::at_most(&what, large.div_duration_f64(small), MOST_RATIO);
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}
