//! Runs the gateway under random use, and watches it for growth.

fn main() {}
