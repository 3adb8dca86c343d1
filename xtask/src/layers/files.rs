//! A crate's source files, as the paths that each one names.

use std::collections::HashMap;

use camino::{Utf8Path, Utf8PathBuf};

use super::paths::{self, Mention};
use crate::error::{Context, Result};

/// One file of Rust source.
pub struct SourceFile {
    /// From the workspace's root, as in `app/src/a/b.rs`.
    pub path: Utf8PathBuf,
    /// From the crate's root, as in `a::b`.
    pub module: Vec<String>,
    pub mentions: Vec<Mention>,
}

impl SourceFile {
    pub fn parse(path: &Utf8Path, text: &str) -> Result<Self> {
        let mut module: Vec<String> =
            path.with_extension("").iter().skip(2).map(String::from).collect();
        if module == ["lib"] || module == ["main"] || path.file_name() == Some("mod.rs") {
            module.pop();
        }
        let mentions = paths::mentions(text, &module).context(format!("cannot parse {path}"))?;
        Ok(Self { path: path.into(), module, mentions })
    }

    /// The place of `mention`, and its path.
    pub fn cite(&self, mention: &Mention) -> String {
        format!("{}:{}: `{}`", self.path, mention.line, mention.segments.join("::"))
    }
}

/// Rewrites each path that goes through a re-export in `lib.rs`, such as `crate::Host`, as the path
/// that it stands for, such as `crate::host::Host`.
pub fn follow_reexports(sources: &mut [SourceFile]) {
    let reexports = reexports(sources);
    let below_root = sources.iter_mut().filter(|source| !source.module.is_empty());
    for mention in below_root.flat_map(|source| &mut source.mentions) {
        if let [name, rest @ ..] = mention.within_crate().as_slice()
            && let Some(origin) = reexports.get(*name)
        {
            let rest = rest.iter().copied().map(String::from);
            mention.segments = origin.iter().cloned().chain(rest).collect();
        }
    }
}

/// The names that `lib.rs` imports, each with a path from `crate` or from another library.
fn reexports(sources: &[SourceFile]) -> HashMap<String, Vec<String>> {
    let is_module = |name: &str| {
        sources.iter().any(|source| source.module.first().is_some_and(|first| first == name))
    };
    let root = sources.iter().filter(|source| source.path.ends_with("src/lib.rs"));
    let mut found = HashMap::new();
    for mention in root.flat_map(|source| &source.mentions) {
        let path = mention.within_crate();
        let name = match (&mention.alias, path.as_slice()) {
            (Some(alias), [_, ..]) => alias.as_str(),
            (None, [_, .., last]) if *last != "*" => last,
            _ => continue,
        };
        if !is_module(name) {
            let root = is_module(path[0]).then_some("crate");
            let origin = root.into_iter().chain(path.iter().copied()).map(String::from);
            found.insert(name.to_owned(), origin.collect());
        }
    }
    found
}

/// A crate made of these files and their texts.
#[cfg(test)]
pub fn crate_of(files: &[(&str, &str)]) -> Vec<SourceFile> {
    let parse = |(path, text): &(&str, &str)| SourceFile::parse(Utf8Path::new(path), text).unwrap();
    let mut sources: Vec<SourceFile> = files.iter().map(parse).collect();
    follow_reexports(&mut sources);
    sources
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_at_the_root_is_followed_to_where_it_comes_from() {
        let root = "pub mod host; pub use host::{Host, archive::{self, Old as New}};
                    pub use self::host::Info as Facts;
                    pub use turnkeep_domain::{ids::RowId, machine::host};
                    pub use turnkeep_ports as ports;";
        for (written, meant) in [
            ("crate::Host::builder", "crate::host::Host::builder"),
            ("super::super::Host", "crate::host::Host"),
            ("crate::archive::Old", "crate::host::archive::Old"),
            ("crate::New", "crate::host::archive::Old"),
            ("crate::Facts", "crate::host::Info"),
            ("crate::RowId", "turnkeep_domain::ids::RowId"),
            ("crate::ports::journal", "turnkeep_ports::journal"),
            ("crate::host::Host", "crate::host::Host"),
            ("super::Host", "super::Host"),
        ] {
            let sources = crate_of(&[
                ("app/src/agent/call.rs", &format!("use {written};")),
                ("app/src/host/mod.rs", ""),
                ("app/src/lib.rs", root),
            ]);
            assert_eq!(sources[0].mentions[0].segments.join("::"), meant);
        }
    }
}
