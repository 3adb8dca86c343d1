//! Sessions that move between files and a database, and are forked and found there.

use super::rig::Schema;
use crate::forks::export::{contents, export, varied};
use crate::forks::fork;
use crate::forks::search::check_searches;
use crate::gateway::rig::sandbox;

#[test]
#[ignore = "needs PostgreSQL: run `cargo xtask real postgres`"]
fn a_session_is_the_same_after_a_move_to_a_database_and_back() {
    let [files, mut database, back] = [(); 3].map(|()| sandbox());
    database.set("TURNKEEP_STORE", &Schema::new().url());
    let id = varied(&files);
    for (from, to) in [(&files, &database), (&database, &back)] {
        to.pipe(&["import", "-"], export(from, &id).as_bytes()).ok();
        assert_eq!(contents(to, &id), contents(&files, &id));
    }
    let forked = fork(&database, &id, &[]);
    database.run(&["sessions", "delete", &id]).ok();
    assert_eq!(contents(&database, &forked)[2], contents(&files, &id)[2]);
}

#[test]
#[ignore = "needs PostgreSQL: run `cargo xtask real postgres`"]
fn a_search_reads_only_what_the_index_cannot_rule_out() {
    let (schema, mut sandbox) = (Schema::new(), sandbox());
    sandbox.set("TURNKEEP_STORE", &schema.url());
    check_searches(&sandbox);
    assert_eq!(
        schema.sql("SELECT count(*) FROM turnkeep_words WHERE words @@ 'sencha'").trim(),
        "1"
    );
    let finds =
        || sandbox.run(&["sessions", "--search", "sencha"]).ok().stdout.contains("About tea");
    schema.sql("UPDATE turnkeep_words SET words = 'other'");
    assert!(!finds());
    schema.sql("TRUNCATE turnkeep_words");
    assert!(finds());
}
