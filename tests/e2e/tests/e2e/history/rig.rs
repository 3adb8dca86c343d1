use std::path::{Path, PathBuf};
use std::sync::Arc;

use camino::Utf8PathBuf;
use tempfile::TempDir;
use turnkeep::adapters::{fs::FileHistory, memory::MemoryHistory};
use turnkeep::history::{Execution, History, Item, Limits, Page, Scope, Update};
use turnkeep::ports::ExecutionId;
use turnkeep::ports::history::HistoryStore;
use turnkeep::{Error, ErrorKind};

pub const DAY: u64 = 24 * 60 * 60 * 1_000;

/// A history, a scope and a clock.
#[derive(Clone)]
pub struct Rig {
    pub history: History,
    pub store: Arc<dyn HistoryStore>,
    pub scope: Scope,
    pub now: u64,
    limits: Limits,
    folder: Option<Arc<TempDir>>,
}

impl Rig {
    pub fn in_files() -> Self {
        let mut rig = Self::in_memory();
        rig.folder = Some(Arc::new(tempfile::tempdir().unwrap()));
        rig.store = Arc::new(FileHistory::new(Utf8PathBuf::try_from(rig.root()).unwrap()));
        rig.another_process()
    }

    pub fn in_memory() -> Self {
        Self::over(Arc::new(MemoryHistory::new()))
    }

    pub fn over(store: Arc<dyn HistoryStore>) -> Self {
        let (history, limits) = (History::new(store.clone()), Limits::default());
        let scope = Scope::new("one".parse().unwrap(), "/project".into());
        Self { history, store, scope, now: 1_000, limits, folder: None }
    }

    pub fn limit(&mut self, change: impl FnOnce(&mut Limits)) {
        change(&mut self.limits);
        self.history = self.history.clone().limits(self.limits.clone());
    }

    /// Shares nothing with this one but the store, and the file store has no state of its own.
    pub fn another_process(&self) -> Self {
        let history = History::new(self.store.clone()).limits(self.limits.clone());
        Self { history, ..self.clone() }
    }

    pub fn in_scope(&self, session: &str, workspace: &str) -> Self {
        Self { scope: Scope::new(session.parse().unwrap(), workspace.into()), ..self.clone() }
    }

    pub async fn try_record(&self, name: &str, update: Update) -> Result<(), Error> {
        self.history.record(&self.scope, &id(name), update, self.now).await
    }

    pub async fn record(&self, name: &str, update: Update) {
        self.try_record(name, update).await.unwrap();
    }

    pub async fn start(&self, name: &str, output: &str) {
        self.record(name, Update::start("make", "/project/src")).await;
        self.append(name, output).await;
    }

    pub async fn append(&self, name: &str, output: &str) {
        self.record(name, Update::Append(output.into())).await;
    }

    pub async fn run(&self, name: &str, output: &str) {
        self.start(name, output).await;
        self.record(name, Update::Exit(Some(0))).await;
    }

    pub async fn read(&self, item: Item) -> Page {
        self.history.read(&self.scope, item, self.now).await.unwrap()
    }

    pub async fn refusal(&self, item: Item) -> ErrorKind {
        self.history.read(&self.scope, item, self.now).await.unwrap_err().kind
    }

    /// The page after `page`.
    pub async fn next(&self, name: &str, page: &Page) -> Page {
        self.read(item(name).source(page.source).cursor(page.next_cursor.clone())).await
    }

    pub async fn output(&self, name: &str) -> String {
        let item = item(name).page_bytes(65_536);
        let mut page = self.read(item.clone()).await;
        let mut text = page.text;
        while page.has_more {
            page = self.read(item.clone().cursor(page.next_cursor)).await;
            text += &page.text;
        }
        text
    }

    pub async fn get(&self, name: &str) -> Execution {
        self.history.get(&self.scope, &id(name), self.now).await.unwrap()
    }

    pub async fn names(&self) -> Vec<String> {
        let listed = self.history.list(&self.scope, self.now).await.unwrap();
        listed.iter().map(|record| record.execution_id.to_string()).collect()
    }

    pub async fn stored_records(&self) -> usize {
        self.store.list(&self.scope).await.unwrap().len()
    }

    pub fn root(&self) -> PathBuf {
        self.folder.as_ref().unwrap().path().join("history")
    }

    /// Every file and folder under the root.
    pub fn paths(&self) -> Vec<PathBuf> {
        fn walk(path: &Path) -> Vec<PathBuf> {
            let entries = path.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
            entries.flat_map(|path| [walk(&path), vec![path]].concat()).collect()
        }
        walk(&self.root())
    }

    pub fn files_holding(&self, text: &str) -> Vec<PathBuf> {
        let holds = |path: &PathBuf| std::fs::read_to_string(path).is_ok_and(|s| s.contains(text));
        self.paths().into_iter().filter(holds).collect()
    }
}

pub fn id(name: &str) -> ExecutionId {
    name.parse().unwrap()
}

pub fn item(name: &str) -> Item {
    Item::new(id(name))
}

/// A page's text, `gap` and `resync_required`.
pub fn told(page: &Page) -> (&str, bool, bool) {
    (&page.text, page.gap, page.resync_required)
}
