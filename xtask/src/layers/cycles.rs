//! Finds imports that run in a circle between the entries of one folder.
//!
//! An entry is a subfolder with all that it holds, a file, or the folder's own `mod.rs`.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::files::SourceFile;

/// How far into a crate the rule holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    TopFolders,
    EveryFile,
}

/// An entry, as its module's path. `mod.rs` has a last segment of that name.
type Entry<'a> = Vec<&'a str>;

/// For each entry, those that it imports, each with the first place that does so.
type Graph<'a> = BTreeMap<Entry<'a>, BTreeMap<Entry<'a>, String>>;

/// One report for each cycle, with an import for each of its steps.
pub fn violations(sources: &[SourceFile], depth: Depth) -> Vec<String> {
    let graph = graph(sources, depth);
    let (mut found, mut reported) = (Vec::new(), BTreeSet::new());
    for start in graph.keys() {
        if !reported.contains(start)
            && let Some(cycle) = shortest_cycle(&graph, start)
        {
            let names: Vec<String> = cycle.iter().map(|entry| entry.join("/")).collect();
            let steps = cycle.windows(2).map(|step| format!("\n    {}", graph[step[0]][step[1]]));
            found.push(format!(
                "an import cycle, {}:{}",
                names.join(" -> "),
                String::from_iter(steps)
            ));
            reported.extend(cycle);
        }
    }
    found
}

fn graph(sources: &[SourceFile], depth: Depth) -> Graph<'_> {
    let mut graph = Graph::new();
    for source in sources {
        // A lone name may be a variable, or declare a module.
        for mention in source.mentions.iter().filter(|mention| mention.segments.len() > 1) {
            let Some(target) = file_of(&mention.within_crate(), sources) else { continue };
            let (from, to) = (&source.module, &target.module);
            let shared = from.iter().zip(to).take_while(|(a, b)| a == b).count();
            // A folder's tests may reach back to it.
            let is_own_test = mention.module[shared..].iter().any(|name| name == "tests");
            let is_checked = shared == 0 || (depth == Depth::EveryFile && !is_own_test);
            if from != to && is_checked {
                let imports = graph.entry(entry(from, shared)).or_default();
                imports.entry(entry(to, shared)).or_insert_with(|| source.cite(mention));
            }
        }
    }
    graph
}

/// The file that defines `path`, unless that is the crate's root.
fn file_of<'a>(path: &[&str], sources: &'a [SourceFile]) -> Option<&'a SourceFile> {
    let holds = |module: &[String]| path.get(..module.len()).is_some_and(|start| start == module);
    let files = sources.iter().filter(|source| !source.module.is_empty() && holds(&source.module));
    files.max_by_key(|source| source.module.len())
}

/// The entry that holds `module`, in the folder `depth` levels below the root.
fn entry(module: &[String], depth: usize) -> Entry<'_> {
    module.iter().map(String::as_str).chain(["mod.rs"]).take(depth + 1).collect()
}

/// The entries from `start` back to `start`, both included.
fn shortest_cycle<'g, 'a>(
    graph: &'g Graph<'a>,
    start: &'g Entry<'a>,
) -> Option<Vec<&'g Entry<'a>>> {
    let (mut routes, mut seen) = (VecDeque::from([vec![start]]), BTreeSet::new());
    while let Some(route) = routes.pop_front() {
        for next in graph.get(*route.last()?).into_iter().flat_map(BTreeMap::keys) {
            let longer = [route.as_slice(), &[next]].concat();
            if next == start {
                return Some(longer);
            } else if seen.insert(next) {
                routes.push_back(longer);
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layers::files::crate_of;

    fn cycles(depth: Depth, files: &[(&str, &str)]) -> Vec<String> {
        violations(&crate_of(files), depth)
    }

    #[test]
    fn a_cycle_between_folders_is_reported_once_with_each_step() {
        let mut files = vec![
            ("app/src/lib.rs", "pub use a::A;"),
            ("app/src/a/mod.rs", "use crate::{b::B, c::C};"),
            ("app/src/b/mod.rs", ""),
            ("app/src/b/deep.rs", "\nfn f() { crate::c::run() }"),
            ("app/src/c.rs", ""),
        ];
        assert_eq!(cycles(Depth::TopFolders, &files), [""; 0]);

        files[1].1 = "use crate::b::B;";
        files[4].1 = "use crate::A;";
        let expected = "an import cycle, a -> b -> c -> a:
    app/src/a/mod.rs:1: `crate::b::B`
    app/src/b/deep.rs:2: `crate::c::run`
    app/src/c.rs:1: `crate::a::A`";
        assert_eq!(cycles(Depth::TopFolders, &files), [expected]);
    }

    #[test]
    fn a_file_may_not_import_the_mod_rs_that_imports_it() {
        let with = |child| {
            [
                ("app/src/a/mod.rs", "mod b; pub use self::b::B; struct A;"),
                ("app/src/a/b.rs", child),
            ]
        };
        let found = cycles(Depth::EveryFile, &with("use super::A;"));
        assert!(found[0].starts_with("an import cycle, a/b -> a/mod.rs -> a/b:"), "{found:?}");
        assert_eq!(cycles(Depth::TopFolders, &with("use super::A;")), [""; 0]);
        for harmless in ["pub(in crate::a) struct B;", "mod tests { use crate::a::A; }"] {
            assert_eq!(cycles(Depth::EveryFile, &with(harmless)), [""; 0]);
        }
    }
}
