//! The values of flags, as people type them.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use axum::http::uri::Authority;
use jiff::{Span, SpanRelativeTo};

use crate::protocol::AccessScope;

/// An address and a port, or a port on loopback. No name is looked up.
pub(super) fn parse_listen(text: &str) -> Result<SocketAddr, &'static str> {
    let text = text.trim();
    match text.strip_prefix("localhost:").unwrap_or(text).parse() {
        Ok(port) => Ok(SocketAddr::new(Ipv4Addr::LOCALHOST.into(), port)),
        Err(_) => text.parse().map_err(|_| "give an IP address and a port, such as 127.0.0.1:7437"),
    }
}

/// An origin as a browser sends it.
pub(super) fn parse_origin(text: &str) -> Result<String, &'static str> {
    let origin = text.trim().trim_end_matches('/').to_lowercase();
    let is_plain = |c: char| c.is_ascii_graphic() && !"/?#@*,".contains(c);
    let is_part = |part: &str| !part.is_empty() && part.chars().all(is_plain);
    let default_port = match origin.split_once("://") {
        Some(("http", host)) if is_part(host) => ":80",
        Some(("https", host)) if is_part(host) => ":443",
        Some((scheme, host)) if is_part(scheme) && is_part(host) => "",
        _ => return Err("give one origin with no path or wildcard, such as http://localhost:5173"),
    };
    Ok(origin.strip_suffix(default_port).unwrap_or(&origin).to_owned())
}

/// A gateway's URL, with or without its scheme.
pub(super) fn parse_advertised(text: &str) -> Result<String, &'static str> {
    let text = text.trim().trim_end_matches('/').to_lowercase();
    let place = text.strip_prefix("ws://").unwrap_or(&text).parse::<Authority>().ok();
    let place = place.filter(|place| place.port_u16().is_some() && !place.as_str().contains('@'));
    place
        .map(|place| format!("ws://{place}"))
        .ok_or("give a host and a port, such as 10.0.0.5:7437")
}

pub(super) fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let span = text.trim().to_lowercase().parse::<Span>();
    let duration = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let duration = duration.ok().and_then(|duration| Duration::try_from(duration).ok());
    duration.ok_or("give a time in seconds, minutes, hours, days or weeks, such as 90s, 15m or 30d")
}

pub(super) fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.trim().parse().ok().filter(|seconds| *seconds > 0.0 && *seconds <= 1e9);
    seconds
        .map(Duration::from_secs_f64)
        .ok_or("give a number of seconds above 0, such as 90 or 2.5")
}

/// Words between spaces or commas.
pub(super) fn parse_scopes(text: &str) -> Result<Vec<AccessScope>, &'static str> {
    let words = text.split([' ', ',']).filter(|word| !word.is_empty());
    let named =
        |word| AccessScope::EVERY.into_iter().find(|it| it.as_str().eq_ignore_ascii_case(word));
    let scopes = words.map(named).collect::<Option<_>>();
    scopes.ok_or("the scopes are read, chat, approve, configure, shell and all")
}

pub(super) fn parse_name(text: &str) -> Result<String, &'static str> {
    Some(text.trim().to_owned()).filter(|name| !name.is_empty()).ok_or("a name cannot be blank")
}

pub(super) fn parse_toolset(typed: &str) -> Result<crate::Toolset, String> {
    serde_json::from_value(typed.trim().to_lowercase().into())
        .map_err(|_| "the toolsets are `terminal` and `files`".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_needs_its_unit_and_cannot_be_negative() {
        for (text, seconds) in
            [("90s", 90), ("15m", 900), (" 1H 30m", 5400), ("30 days", 2_592_000)]
        {
            assert_eq!(parse_duration(text), Ok(Duration::from_secs(seconds)), "{text}");
        }
        for text in ["", "30", "-1h", "1h ago", "2 months", "soon", "99999999999999999999d"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn an_origin_is_spelled_as_a_browser_sends_it() {
        assert_eq!(parse_origin("HTTPS://App.Example:443/").unwrap(), "https://app.example");
        assert_eq!(parse_origin("http://localhost:8080").unwrap(), "http://localhost:8080");
        for text in ["*", "null", "app.example", "https://*.example", "https://app.example/ui"] {
            assert!(parse_origin(text).is_err(), "{text}");
        }
    }
}
