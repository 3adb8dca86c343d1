//! Reading a URL, which needs neither a server nor a runtime.

use turnkeep::adapters::postgres::Postgres;

use crate::support::token;

#[test]
fn a_database_is_shown_without_its_user_or_password() {
    let secret = token();
    for (url, location) in [
        ("postgres://user:SECRET%2F+@localhost/a%20b", "localhost:5432/a b"),
        ("postgresql://user:SECRET%2f+@[::1]:6/db?sslmode=verify-full", "[::1]:6/db"),
        ("postgres:///db?host=/no/socket&password=SECRET/+&user=user", "/no/socket:5432/db"),
        ("postgres://user:SECRET%2F+@/db?host=/no/socket", "/no/socket:5432/db"),
        ("postgres://user:SECRET%2F+@:6/db?host=/no/socket&user=user@site", "/no/socket:6/db"),
        ("postgres://user:SECRET%2F+@%2Fno%2Fsocket/db", "/no/socket:5432/db"),
        ("postgres://user:SECRET%2F+@a:6,[::1],b:7/db", "a:6,[::1]:5432,b:7/db"),
        ("postgres://user:SECRET%2F+@/db?host=a,b&port=6", "a:6,b:6/db"),
    ] {
        let postgres = Postgres::new(&url.replace("SECRET", &secret)).unwrap();
        assert_eq!(postgres.location(), location);
        assert_eq!(postgres.password(), Some(&*format!("{secret}/+")));
        let shown = format!("{postgres:?} {:?} {:?}", postgres.journal(), postgres.history());
        assert!(!shown.contains(&secret) && !shown.contains("user"), "{shown}");
    }
}

#[test]
fn a_bad_url_is_refused_with_its_cause_and_never_quoted() {
    let secret = token();
    for (url, cause) in [
        ("mysql://user:SECRET@localhost", "must begin with postgres://"),
        ("postgres://user:SECRET", "is not like"),
        ("postgres://user:12/SECRET@localhost/db", "percent-encode"),
        ("postgres://localhost:5?password=a@SECRET", "percent-encode"),
        ("postgres://user:SECRET%zz@localhost", "percent-encode"),
        ("postgres://user:SECRET%00@localhost", "percent-encode"),
        ("postgres://a,b,c/db?port=1,2", "for each host"),
        ("postgres://localhost?hostaddr=SECRET", "not an IP address"),
        ("postgres://localhost?sslpassword=SECRET", "`sslpassword`, which is not supported"),
        ("postgres://localhost?sslkey=SECRET", "only one of sslcert and sslkey"),
        ("postgres://localhost?gssencmode=require", "gssencmode other than"),
        ("postgres://localhost?password=a&SECRET=b", "unknown option"),
        ("postgres://localhost?port=SECRET", "port"),
        ("postgres://localhost?lease_seconds=0", "from 1 to 3600"),
        ("postgres://localhost?lease_seconds=3601", "from 1 to 3600"),
        ("postgres://localhost?connect_timeout=SECRET", "connect_timeout"),
        ("postgres://localhost?sslmode=SECRET", "sslmode other than"),
        ("postgres://localhost?sslmode=verify-ca", "needs sslrootcert"),
        ("postgres://localhost?sslmode=require&sslrootcert=system", "needs sslmode=verify-full"),
    ] {
        let error = Postgres::new(&url.replace("SECRET", &secret)).unwrap_err();
        let shown = format!("{error} {error:?}");
        assert!(shown.contains(cause) && !shown.contains(&secret), "{url}: {shown}");
    }
    Postgres::new("postgres://localhost?lease_seconds=3600").unwrap();
}

#[test]
fn a_password_may_hold_what_psql_takes_unencoded() {
    for password in ["12?a", "12#a", "a:b c", "a@b", "[é]"] {
        let postgres = Postgres::new(&format!("postgres://user:{password}@localhost/db")).unwrap();
        assert_eq!(
            (postgres.password(), &*postgres.location()),
            (Some(password), "localhost:5432/db")
        );
    }
}

#[test]
fn a_url_without_a_host_means_the_local_socket() {
    let folder = if cfg!(target_os = "linux") { "/var/run/postgresql" } else { "/tmp" };
    assert_eq!(Postgres::new("postgres:///db").unwrap().location(), format!("{folder}:5432/db"));
}
