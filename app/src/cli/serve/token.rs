//! The secret that clients present. It lasts across restarts.

use std::{fs, io};

use uuid::Uuid;

use crate::cli::claim::write_private;
use crate::cli::error::CliError;
use crate::config::{Home, TOKEN_VARIABLE, variable};

/// The variable's token, or else the home's own, which is made when first needed.
pub(super) fn load(home: &Home) -> Result<String, CliError> {
    if let Some(token) = variable(TOKEN_VARIABLE)? {
        return checked(token, TOKEN_VARIABLE);
    }
    let path = home.state.join("gateway.token");
    match fs::read_to_string(&path) {
        Ok(stored) if !stored.trim().is_empty() => checked(stored.trim().to_owned(), path.as_str()),
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            Err(CliError::io(&format!("cannot read {path}"), &error))
        }
        _ => {
            // By its prefix it is masked in any process, whether or not that has read this file.
            let token = format!("tkgw_{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple());
            let written = write_private(&path, &token);
            written.map_err(|error| CliError::io(&format!("cannot write {path}"), &error))?;
            Ok(token)
        }
    }
}

fn checked(token: String, place: &str) -> Result<String, CliError> {
    if token.chars().all(|c| c.is_ascii_graphic() && c != ',') {
        return Ok(token);
    }
    Err(CliError::configuration(format!("the token in {place} cannot be sent in a header"))
        .with_hint("use letters, digits, `-` and `_`"))
}
