//! Which package may depend on which.

use crate::workspace::{Dependency, Package};

/// Each package's folder, and the folders of the members that it may depend on.
const ALLOWED_EDGES: &[(&str, &[&str])] = &[
    ("domain", &[]),
    ("ports", &["domain"]),
    ("adapters", &["domain", "ports"]),
    ("app", &["domain", "ports", "adapters"]),
    ("tests/testkit", &["ports", "app"]),
    ("tests/e2e", &["ports", "app", "tests/testkit"]),
    ("tests/sim", &["domain"]),
    ("tests/fuzz", &["domain", "ports", "app"]),
    ("xtask", &[]),
];

/// Further edges, for dev-dependencies only.
const ALLOWED_TEST_EDGES: &[(&str, &str)] =
    &[("adapters", "tests/testkit"), ("app", "tests/testkit")];

/// The libraries that `domain` may use outside its tests: it needs no I/O, clock or randomness of them.
const PURE_LIBRARIES: &[&str] = &[
    "aho-corasick",
    "base64",
    "camino",
    "crc32fast",
    "encoding_rs",
    "hmac-sha256",
    "imagesize",
    "memchr",
    "regex",
    "schemars",
    "serde",
    "serde_json",
    "thiserror",
    "vt100",
];

/// One line for each package or dependency that the tables above do not allow.
pub fn violations(packages: &[Package]) -> Vec<String> {
    let mut found = Vec::new();
    for package in packages {
        let folder = package.folder.as_str();
        let Some((_, allowed)) = ALLOWED_EDGES.iter().find(|(from, _)| *from == folder) else {
            found.push(format!("{folder}/Cargo.toml: this package has no place in {}", file!()));
            continue;
        };
        for Dependency { name, dev_only } in &package.dependencies {
            let member = packages.iter().find(|member| member.name == *name);
            match member.map(|member| member.folder.as_str()) {
                Some(to) if allowed.contains(&to) => {}
                Some(to) if *dev_only && ALLOWED_TEST_EDGES.contains(&(folder, to)) => {}
                Some(_) => found.push(format!("{folder}/Cargo.toml: must not depend on {name}")),
                None if folder != "domain" || *dev_only || PURE_LIBRARIES.contains(&&**name) => {}
                None => found.push(format!(
                    "{folder}/Cargo.toml: {name} is not among the pure libraries in {}",
                    file!()
                )),
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Members are named after their folders here.
    fn allows(from: &str, to: &str, dev_only: bool) -> bool {
        let package = |folder: &str| Package {
            name: folder.into(),
            folder: folder.into(),
            features: vec![],
            dependencies: (folder == from)
                .then(|| Dependency { name: to.into(), dev_only })
                .into_iter()
                .collect(),
        };
        let mut packages = vec![package(from)];
        let others = ALLOWED_EDGES.iter().filter(|(folder, _)| *folder != from);
        packages.extend(others.map(|(folder, _)| package(folder)));
        violations(&packages).is_empty()
    }

    #[test]
    fn dependencies_point_inward_only() {
        for (outer, inner) in [("ports", "domain"), ("adapters", "ports"), ("app", "adapters")] {
            assert!(allows(outer, inner, false), "{outer} -> {inner}");
            assert!(!allows(inner, outer, false), "{inner} -> {outer}");
            assert!(!allows(inner, outer, true), "{inner} -> {outer}, in tests");
        }
    }

    #[test]
    fn outside_tests_see_no_internal_crate() {
        for from in ["tests/testkit", "tests/e2e"] {
            assert!(allows(from, "ports", false));
            assert!(!allows(from, "domain", true));
            assert!(!allows(from, "adapters", true));
        }
        assert!(allows("tests/sim", "domain", false));
        assert!(!allows("tests/sim", "adapters", false));
    }

    #[test]
    fn the_testkit_stays_out_of_the_product() {
        assert!(allows("app", "tests/testkit", true));
        assert!(!allows("app", "tests/testkit", false));
    }

    #[test]
    fn xtask_is_independent_of_the_product() {
        assert!(!allows("xtask", "app", false));
    }

    #[test]
    fn domain_uses_only_pure_libraries() {
        assert!(allows("domain", "regex", false));
        assert!(allows("domain", "proptest", true));
        assert!(allows("ports", "tokio", false));
        for library in ["tokio", "tracing", "fastrand", "uuid"] {
            assert!(!allows("domain", library, false), "{library}");
        }
    }

    #[test]
    fn a_new_package_needs_a_place() {
        assert!(!allows("tests/extra", "serde", false));
    }
}
