//! TLS, passwords, and a server that goes away.

use turnkeep_ports::journal::{JournalStore, StoreError};

use super::rig::{
    SHARED, Schema, acquire, append, assert_records, create, failure, journal, session,
};
use super::server::Server;
use crate::gateway::rig::sandbox;
use crate::support::token;

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask real postgres`"]
async fn each_sslmode_encrypts_and_verifies_what_it_promises() {
    let server = Server::new();
    let check = async |cases: &[(&str, &str)]| {
        for (options, expected) in cases {
            let name = format!("case{}", fastrand::u64(..));
            let query = options.replace("cert=", &format!("cert={}/", server.folder));
            let store = journal(&server.url(&format!("application_name={name}&{query}")));
            let outcome = match store.list().await {
                Err(error) => error.to_string(),
                Ok(_) => server.sql(&format!(
                    "SELECT CASE WHEN ssl THEN '<encrypted>' ELSE '<plain>' END
                    FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
                    WHERE application_name = '{name}'"
                )),
            };
            assert!(outcome.contains(expected), "{options}: {outcome}");
        }
    };
    let restart_with = |setting| {
        server.configure(setting);
        server.control(&["restart", "-m", "fast"]).unwrap();
    };

    check(&[
        ("", "<encrypted>"),
        ("sslmode=disable&sslrootcert=missing", "<plain>"),
        ("sslmode=prefer", "<encrypted>"),
        ("sslmode=require", "<encrypted>"),
        ("sslmode=require&sslrootcert=own.crt", "UnknownIssuer"),
        ("sslmode=require&sslrootcert=root.crt&host=localhost", "<encrypted>"),
        ("sslmode=verify-ca&sslrootcert=root.crt&host=localhost", "<encrypted>"),
        ("sslmode=verify-full&sslrootcert=root.crt", "<encrypted>"),
        ("sslmode=verify-full&sslrootcert=root.crt&host=localhost", "not valid for name"),
        ("sslmode=verify-full&sslrootcert=own.crt", "UnknownIssuer"),
        ("sslmode=verify-full&sslrootcert=missing", "cannot be read"),
        ("sslmode=verify-full&sslrootcert=names", "holds no PEM certificate"),
        ("sslmode=verify-full", "`sslrootcert`"),
    ])
    .await;
    restart_with("ssl_cert_file = '../own.crt'");
    check(&[
        ("sslmode=verify-full&sslrootcert=own.crt", "<encrypted>"),
        ("sslmode=verify-full&sslrootcert=own.crt&host=localhost", "not valid for name"),
        ("sslmode=verify-full&sslrootcert=root.crt", "invalid peer certificate"),
    ])
    .await;
    restart_with("ssl_cert_file = '../old.crt'");
    check(&[("sslmode=require", "<encrypted>")]).await;
    restart_with("ssl = off");
    check(&[("sslmode=prefer", "<plain>"), ("sslmode=require", "does not support TLS")]).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask real postgres`"]
async fn after_an_outage_a_store_does_not_wait_for_its_own_stale_lease() {
    let server = Server::new();
    let store = journal(&server.url(""));
    create(&store).await;
    let lease = acquire(&store, "a").await.unwrap();
    append(&store, &lease, "before").await.unwrap();
    server.sql("UPDATE turnkeep_sessions SET expires_at = 'infinity'");

    server.control(&["stop", "-m", "immediate"]).unwrap();
    assert!(matches!(append(&store, &lease, "during").await, Err(StoreError::Unavailable(_))));
    store.release(&session(), lease.fence()).await.unwrap_err();
    // With no runtime there, the drop cannot try the release again.
    std::thread::spawn(|| drop(lease)).join().unwrap();
    server.control(&["start"]).unwrap();

    assert!(!store.read(&session()).await.unwrap().owned);
    let lease = acquire(&store, "a").await.unwrap();
    append(&store, &lease, "after").await.unwrap();
    assert_records(&store, &["first", "before", "after"]).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask real postgres`"]
async fn a_server_that_never_answers_is_given_up_on() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let error = failure(&format!("postgres://user@{}/db", silent.local_addr().unwrap())).await;
    assert!(error.ends_with("no answer in 10 s"), "{error}");
}

#[test]
#[ignore = "needs PostgreSQL: run `cargo xtask real postgres`"]
fn no_password_is_in_any_file_or_output() {
    let (schema, mut sandbox, wrong) = (Schema::new(), sandbox(), token());
    sandbox.set("TURNKEEP_LOG", "trace");
    let url = schema.url();
    let refused = sandbox.run(&["run", "--store", &url.replace(&SHARED.password, &wrong), "Hi"]);
    assert!(refused.status != Some(0), "{refused}");
    assert!(refused.stderr.contains("password authentication failed"), "{refused}");

    sandbox.set("TURNKEEP_STORE", &url);
    let ran = [refused, sandbox.run(&["run", "Hi"]).ok(), sandbox.show().ok()];
    assert!(ran[2].stdout.contains("re: Hi"), "{}", ran[2]);
    let mut texts: Vec<String> = ran.iter().map(ToString::to_string).collect();
    texts.push(sandbox.run(&["doctor"]).to_string());
    texts.push(schema.sql("SELECT convert_from(record, 'UTF8') FROM turnkeep_records"));
    texts.extend(sandbox.files().into_iter().map(|(_, content)| content));
    for text in texts {
        assert!(!text.contains(&SHARED.password) && !text.contains(&wrong), "{text}");
    }
}
