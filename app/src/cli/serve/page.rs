//! Says where the web page is, and opens it.

use std::process::{Command, Stdio};

use axum::Router;
use uuid::Uuid;

use super::warn;
use crate::cli::args::LogFormat;
use crate::cli::terminal::print_stderr;
use crate::config::variable;
use crate::gateway::Gateway;

const OPENER: &str = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };

pub(super) fn offer(gateway: &Gateway, url: &str, opens: bool, format: LogFormat) -> Router {
    let page = url
        .replacen("ws", "http", 1)
        .replace("//0.0.0.0:", "//127.0.0.1:")
        .replace("//[::]:", "//[::1]:")
        + "/ui";
    if format == LogFormat::Text {
        print_stderr(&format!("Its page is at {page}"));
    }
    let code = opens.then(|| Uuid::new_v4().simple().to_string());
    if let Some(code) = &code {
        // A fragment is not sent, and this one works only once.
        let link = format!("{page}#code={code}");
        std::thread::spawn(move || {
            let browser = variable("BROWSER").ok().flatten().unwrap_or_else(|| OPENER.to_owned());
            let mut command = Command::new(&browser);
            command.arg(link).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
            if !command.status().is_ok_and(|status| status.success()) {
                warn(
                    format,
                    &format!(
                        "`{browser}` could not open the page, so open it yourself and paste the token"
                    ),
                );
            }
        });
    }
    gateway.page(code)
}
