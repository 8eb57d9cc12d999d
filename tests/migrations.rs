//! A database that has run a migration never runs it again, so an edit would reach new installations only.

use std::process::Command;

use crate::commands::{in_repository, output_of};

#[test]
fn released_migrations_are_unchanged() {
    let mut checksums = Command::new("sh");
    checksums.args(["-c", "shasum -a 256 migrations/*/*"]).current_dir(in_repository("."));
    let (actual, recorded) = (output_of(&mut checksums), include_str!("migrations.sha256"));
    for line in recorded.lines() {
        assert!(
            actual.lines().any(|other| other == line),
            "a released migration was edited or removed; restore it and add a new one:\n{line}"
        );
    }
    for line in actual.lines() {
        assert!(recorded.contains(line), "add this line to tests/migrations.sha256:\n{line}");
    }
}
