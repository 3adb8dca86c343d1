//! The contract suites, on every built-in adapter and fake.
