//! The built-in rules. Where two find the same span, the earlier one names it.

use super::span::Found;
use super::{assignment, shape};

/// One kind of secret.
pub(super) struct Rule {
    pub kind: &'static str,
    /// The rule runs on lines that have one of these, in any letter case. Each has 3 bytes or more.
    pub triggers: &'static [&'static str],
    /// A line must have this byte too. It spares the compiling of a rule whose trigger is common.
    pub needs: Option<u8>,
    pub finder: Finder,
    /// Whether it leaves source code alone, test data and examples included.
    pub spares_code: bool,
}

/// How a rule searches a line. A pattern comes with a test of the value that it matched.
#[derive(Clone, Copy)]
pub(super) enum Finder {
    /// A pattern for the secret itself, at the start of a word. It starts with a trigger and has
    /// no whitespace.
    Token(&'static str, fn(&str) -> bool),
    /// A pattern for what leads to the secret, and one that starts with the secret as its group.
    /// A lead has a trigger. With an empty one, this is a token that may stand within a word.
    After(&'static str, &'static str, fn(&str) -> bool),
    Assignment(fn(&[u8], Found<'_>)),
    /// The only rule that remembers earlier lines.
    PrivateKey,
}

/// What may stand before a token: no letter or digit, unless it ends an escape or a colour code.
pub(super) const TOKEN_START: &str =
    r"(?:^|[^A-Za-z0-9]|\\[nrt]|(?:\\u00|\\x|%)[[:xdigit:]]{2}|\[[0-9;]*[mK])";

/// A header's name, and what leads to its value on the wire, in JSON or in a debug print.
macro_rules! header {
    ($name:literal, $scheme:literal) => {
        concat!(
            "(?i)",
            $name,
            r#"(?:(?:\\*["']\]?)?\s*[:=]\s*\[?b?(?:\\*["'])?|["'],\s*b?["'])"#,
            $scheme
        )
    };
}

const QUERY_TRIGGERS: &[&str] =
    &["key=", "token=", "secret=", "password=", "sig=", "signature=", "credential=", "auth="];
const QUERY_NAME: &str = concat!(
    r"(?i)(?:[?&]|&amp;|\\u0026)",
    r"(?:key|sig|auth|[\w-]*(?:(?:api|access|secret|subscription)[_-]?key|secret|password|signature",
    r"|credential)|(?:[\w-]*(?:access|auth|api|id|private|refresh|security|session)[_-]?)?token)="
);
const QUERY_VALUE: &str = r#"([^\s&#"'`<>\\]*[^\s&#"'`<>\\.,;:)])"#;

pub(super) const RULES: &[Rule] = &[
    rule("private-key", &["private key"], Finder::PrivateKey),
    token("anthropic", &["sk-ant-"], r"sk-ant-[\w-]{8,}"),
    token("openrouter", &["sk-or-"], r"sk-or-v\d-[\w-]{8,}"),
    token("openai", &["sk-"], r"sk-(?:proj|svcacct|admin|None)-[\w-]{8,}"),
    // Many vendors and proxies use this prefix, and so do CSS classes.
    ambiguous("api-key", &["sk-"], r"sk-[\w-]{8,}"),
    // A refusal often quotes a key's two ends around a row of stars.
    token("api-key", &["sk-"], r"sk-[\w-]*\*{3,}[\w-]+"),
    // At full length these are unmistakable, even in the middle of a word.
    rule(
        "api-key",
        &["sk-proj-", "sk-ant-", "ghp_"],
        Finder::After("", r"((?:sk-proj-|sk-ant-|ghp_)[\w-]{20,})", shape::looks_generated),
    ),
    token("google", &["aiza", "ya29.", "gocspx-"], r"(?:AIza|GOCSPX-|ya29\.(?:\w\.)?)[\w-]{8,}"),
    token(
        "aws",
        &["akia", "asia", "abskqmvk"],
        r"AKIA[A-Z0-9]{8,}|ASIA[A-Z0-9]{16,}|ABSKQmVk[\w+/=]{8,}",
    ),
    token("github", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], r"gh[pousr]_[A-Za-z0-9]{8,}\w*"),
    ambiguous("github", &["github_pat_"], r"github_pat_\w{8,}"),
    token(
        "gitlab",
        &["glpat-", "gldt-", "glrt-", "glptt-", "glcbt-"],
        r"gl(?:pat|dt|rt|ptt|cbt)-[\w-]{8,}(?:\.\w\w\.\w+)?",
    ),
    token("slack", &["xox", "xapp-"], r"(?:xoxe\.)?(?:xox[a-z]|xapp)-[\w-]{8,}"),
    rule(
        "slack",
        &["hooks.slack.com/"],
        Finder::After(
            r"hooks\.slack\.com/(?:services|workflows|triggers)/",
            r"([\w/]{16,})",
            always,
        ),
    ),
    token(
        "stripe",
        &["sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_"],
        r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{8,}",
    ),
    ambiguous("huggingface", &["hf_"], r"hf_[A-Za-z0-9]{8,}"),
    ambiguous("npm", &["npm_"], r"npm_[A-Za-z0-9]{8,}"),
    ambiguous("pypi", &["pypi-"], r"pypi-[\w-]{8,}"),
    token("turnkeep", &["tkgw_"], r"tkgw_[0-9a-f]{8,}"),
    ambiguous("groq", &["gsk_"], r"gsk_[A-Za-z0-9]{8,}\w*"),
    ambiguous("xai", &["xai-"], r"xai-[A-Za-z0-9]{8,}"),
    ambiguous("sendgrid", &["sg."], r"SG\.[\w-]{8,}(?:\.[\w-]{8,})?"),
    ambiguous("perplexity", &["pplx-"], r"pplx-[A-Za-z0-9]{8,}"),
    ambiguous("nvidia", &["nvapi-"], r"nvapi-[\w-]{8,}"),
    token("replicate", &["r8_"], r"r8_[A-Za-z0-9]{30,}"),
    token("digitalocean", &["doo_v1_", "dop_v1_", "dor_v1_"], r"do[opr]_v1_[[:xdigit:]]{8,}"),
    token("docker", &["dckr_"], r"dckr_[po]at_[\w-]{8,}"),
    token("shopify", &["shpat_", "shpss_", "shpca_"], r"shp(?:at|ss|ca)_[[:xdigit:]]{8,}"),
    ambiguous("vault", &["hvs."], r"hvs\.[\w-]{24,}"),
    token("age", &["age-secret-key-"], r"AGE-SECRET-KEY-1[A-Z0-9]{8,}"),
    token("jwt", &["eyj"], r"eyJ[\w-]{8,}(?:\.[\w-]*\.[\w-]+|\.[\w-]{8,})(?:\.[\w-]+)*"),
    rule(
        "bearer",
        &["bearer"],
        Finder::After(
            r#"(?i)bearer(?:\s|%20)+(?:\\*["'])?"#,
            r#"([\w~+/-](?:[\w.~+/|:%-]*[\w~+/-])?=*)"#,
            shape::is_credential,
        ),
    ),
    rule(
        "authorization",
        &["authorization"],
        Finder::After(
            header!(
                "authorization",
                r"(?:basic|bearer|bot|token|key|api-?key|negotiate|ntlm|ssws)\s+"
            ),
            r"([\w.~+/|:%=-]*[\w~+/=-])",
            shape::is_not_placeholder,
        ),
    ),
    rule(
        "authorization",
        &["authorization"],
        Finder::After(
            header!("authorization", r"[\w-]+\s+"),
            r#"((?:\w+=(?:\\*"[^"]*"|[^\s,"'\\]+),\s*)+\w+=(?:\\*"[^"]*"|[^\s,"'\\]+))"#,
            always,
        ),
    ),
    rule(
        "authorization",
        &["authorization"],
        Finder::After(
            header!("authorization", ""),
            r"([\w.~+/:=-]{7,}[\w=])",
            shape::is_bare_credential,
        ),
    ),
    rule(
        "cookie",
        &["cookie"],
        Finder::After(
            header!("cookie", ""),
            r#"([\w.%-]+=(?:"[\w+/=.%-]+"|[^\s;"'\\${<=][^\s;"'\\]*)(?:;\s*(?:[\w.%-]+=(?:"[\w+/=.%-]+"|[^\s;"'\\]*)|secure|httponly))*)"#,
            always,
        ),
    ),
    rule(
        "url-password",
        &["://", r":\/", r":\\", r":/\"],
        Finder::After(
            r#":\\*/\\*/[^\s:/?"'\[]*:"#,
            r#"([^\s/?"]+)@[\w\[${]"#,
            shape::is_not_placeholder,
        ),
    )
    .needs(b'@'),
    rule(
        "query-key",
        QUERY_TRIGGERS,
        Finder::After(QUERY_NAME, QUERY_VALUE, shape::looks_generated),
    ),
    rule(
        "query-key",
        QUERY_TRIGGERS,
        Finder::After(QUERY_NAME, QUERY_VALUE, shape::is_not_placeholder),
    )
    .mangles_code(),
    rule("secret", assignment::TRIGGERS, Finder::Assignment(assignment::find_certain)),
    rule("secret", assignment::TRIGGERS, Finder::Assignment(assignment::find_likely))
        .mangles_code(),
    rule(
        "secret",
        &["-password ", "-token ", "-key ", "-secret "],
        Finder::After(
            r#"--(?:[a-z]+-)*(?:password|token|api-key|secret) +["']?"#,
            r#"([^\s"'\\-][^\s"'\\]*)"#,
            shape::is_bare_credential,
        ),
    ),
];

const fn rule(kind: &'static str, triggers: &'static [&'static str], finder: Finder) -> Rule {
    Rule { kind, triggers, needs: None, finder, spares_code: true }
}

/// A token whose prefix is proof enough.
const fn token(
    kind: &'static str,
    triggers: &'static [&'static str],
    pattern: &'static str,
) -> Rule {
    rule(kind, triggers, Finder::Token(pattern, always))
}

/// A token whose prefix also starts ordinary names, such as `npm_lifecycle_event`.
const fn ambiguous(
    kind: &'static str,
    triggers: &'static [&'static str],
    pattern: &'static str,
) -> Rule {
    rule(kind, triggers, Finder::Token(pattern, shape::has_opaque_tail))
}

impl Rule {
    const fn needs(self, byte: u8) -> Self {
        Self { needs: Some(byte), ..self }
    }

    const fn mangles_code(self) -> Self {
        Self { spares_code: false, ..self }
    }
}

fn always(_: &str) -> bool {
    true
}
