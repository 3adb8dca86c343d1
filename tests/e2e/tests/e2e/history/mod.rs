//! Execution history, through `History`.

/// Runs each of these `async fn(Rig)` once on each store.
macro_rules! on_both_stores {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[tokio::test]
            async fn in_files() {
                super::$name(super::Rig::in_files()).await;
            }

            #[tokio::test]
            async fn in_memory() {
                super::$name(super::Rig::in_memory()).await;
            }
        }
    )*};
}

mod any_paging;
mod changes;
mod files;
mod pages;
mod records;
mod requests;
mod retention;
mod rig;
mod sharing;
