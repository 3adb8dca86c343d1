//! The web page and the JavaScript client.

mod real;

use crate::clients::Curl;
use crate::gateway::rig::sandbox;
use crate::support::gateway::Gateway;

#[test]
fn the_page_cannot_be_framed_and_only_its_own_origin_is_let_in() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let page = Curl::bare(&sandbox, &gateway, "/ui", &[]);
    for words in ["200 ok", "default-src 'none'", "frame-ancestors 'none'", "x-frame-options: deny"]
    {
        assert!(page.head.contains(words), "{}", page.head);
    }
    for (path, body) in [("/ui/markdown", "-d[]"), ("/ui/sign-in", "-d0")] {
        assert_eq!(Curl::bare(&sandbox, &gateway, path, &[body]).status(), 401);
    }
    let protocols = format!("-HSec-WebSocket-Protocol: turnkeep.token.{}", gateway.token);
    let from = |origin: &str| {
        Curl::bare(
            &sandbox,
            &gateway,
            "/ui/api/rpc",
            &[&protocols, &format!("-HOrigin: {origin}"), "-d{}"],
        )
        .status()
    };
    assert_eq!(
        [from(&format!("http://{}", gateway.address())), from("http://127.0.0.1:1")],
        [200, 403]
    );
}
