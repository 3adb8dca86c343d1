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
        ("postgres://user:12?SECRET@localhost/db", "percent-encode"),
        ("postgres://user:12#SECRET@localhost/db", "percent-encode"),
        ("postgres://user:SECRET%zz@localhost", "percent-encode"),
        ("postgres://user:SECRET%00@localhost", "percent-encode"),
        ("postgres:///db?password=SECRET", "names no host"),
        ("postgres://localhost,localhost/db", "several hosts"),
        ("postgres://localhost?password=a&SECRET=b", "unknown option"),
        ("postgres://localhost?port=SECRET", "port"),
        ("postgres://localhost?connect_timeout=0", "connect_timeout"),
        ("postgres://localhost?sslmode=SECRET", "sslmode other than"),
        ("postgres://localhost?sslmode=verify-ca", "needs sslrootcert"),
        ("postgres://localhost?sslmode=require&sslrootcert=system", "needs sslmode=verify-full"),
    ] {
        let error = Postgres::new(&url.replace("SECRET", &secret)).unwrap_err();
        let shown = format!("{error} {error:?}");
        assert!(shown.contains(cause) && !shown.contains(&secret), "{url}: {shown}");
    }
}
