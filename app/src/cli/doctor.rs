//! `turnkeep doctor`: each check runs whether or not the ones before it passed.

use std::collections::BTreeMap;
use std::fs;

use camino::Utf8Path;
use turnkeep_ports::journal::ListFilter;

use super::args::Options;
use super::error::{CliError, Exit};
use super::logging;
use super::target::{choose_model, name_list};
use super::terminal::Stdout;
use crate::compose::{self, Storage};
use crate::config::{Backend, Config, Home, Settings, current_folder};
use crate::host::{Archive, Profile};
use crate::{ErrorKind, FailureReason, Isolation, SessionId, Snapshot};

pub(super) async fn doctor(
    storage: &Storage,
    options: &Options,
    repair: bool,
) -> Result<Exit, CliError> {
    let home = &storage.home;
    let mut findings = Findings { stdout: Stdout::new(), exit: Exit::Success };
    match Config::load(&home.config) {
        Ok(config) => {
            findings.add("configuration", Ok(describe_config(home, &config))).await?;
            findings.add("provider", check_provider(storage, options, &config).await).await?;
            // A mistake in the settings is the provider's finding.
            if let Ok(settings) = Settings::resolve(&options.overrides(), &config, None)
                && let Ok(host) = compose::host(storage, &settings)
            {
                check_tools(&host.profiles().default, &mut findings).await?;
            }
        }
        Err(error) => findings.add("configuration", Err(error.into())).await?,
    }
    let log = logging::open(&home.logs).map(|_| home.logs.to_string());
    let log = log.map_err(|error| CliError::io(&format!("cannot write in {}", home.logs), &error));
    findings.add("logs", log).await?;

    let archive = storage.archive();
    let sessions = archive.list().await;
    let count = sessions.as_ref().map(Vec::len).map_err(|error| CliError::from(error.clone()));
    let stored = count.and_then(|count| match storage.database() {
        Some(database) => Ok(format!("{count} stored in PostgreSQL at {database}")),
        None => {
            check_writable(&home.sessions).map(|()| format!("{count} stored in {}", home.sessions))
        }
    });
    findings.add("sessions", stored).await?;
    for info in sessions.unwrap_or_default() {
        if let Some(finding) = check_session(&archive, &info.session_id, repair).await.transpose() {
            findings.add(&format!("session {}", info.session_id), finding).await?;
        }
    }
    let filter = ListFilter::default();
    let mut walk = archive.walk(&filter, 0);
    while let Ok(Some((id, summary))) = walk.next().await {
        if summary.is_draft && !archive.is_owned(&id).await? {
            findings
                .add(&format!("session {id}"), check_draft(&archive, &id, repair).await)
                .await?;
        }
    }
    Ok(findings.exit)
}

async fn check_draft(archive: &Archive, id: &SessionId, repair: bool) -> Result<String, CliError> {
    if repair && archive.remove_if_draft(id).await? {
        return Ok("removed what a crash had left of a fork or an import".to_owned());
    }
    Err(CliError::new("damaged", "a crash left part of a fork or an import", Exit::Failed)
        .with_hint("`turnkeep doctor --repair` removes it"))
}

struct Findings {
    stdout: Stdout,
    exit: Exit,
}

impl Findings {
    async fn add(
        &mut self,
        subject: &str,
        finding: Result<String, CliError>,
    ) -> Result<(), CliError> {
        match finding {
            Ok(text) => self.stdout.line(&format!("ok       {subject}: {text}")),
            Err(error) => {
                self.exit = Exit::Failed;
                self.stdout.line(&format!("problem  {subject}: {}", error.headline()));
                if let Some(hint) = error.hint {
                    self.stdout.line(&format!("         fix: {hint}"));
                }
            }
        }
        self.stdout.flush().await
    }
}

fn describe_config(home: &Home, config: &Config) -> String {
    let names: Vec<String> = config.profiles.iter().map(|profile| profile.name.clone()).collect();
    match names.is_empty() {
        true => format!("no profiles in {}", home.config),
        false => format!("{} has the profiles {}", home.config, name_list(&names)),
    }
}

async fn check_provider(
    storage: &Storage,
    options: &Options,
    config: &Config,
) -> Result<String, CliError> {
    let settings = Settings::resolve(&options.overrides(), config, None)?;
    let models = compose::host(storage, &settings)?.models().await;
    let name = settings.backend.name();
    let place = match settings.backend.endpoint() {
        Some(endpoint) => format!("{name} at {}", settings.redactor.mask(endpoint)),
        None => name.to_owned(),
    };
    // The protocol has no request that tries a key.
    let unchecked = match settings.backend {
        Backend::Acp(_) => "; whether its sign-in or key works shows only with a first message",
        _ => "",
    };
    match (models, &settings.model) {
        (Ok(models), _) if settings.backend.has_default_model() && models.is_empty() => {
            Ok(format!("{place} answers{unchecked}"))
        }
        // An agent's list is a bundled catalogue, and other names may work too.
        (Ok(models), _) if settings.backend.has_default_model() => {
            Ok(format!("{place} answers, and lists the models {}{unchecked}", name_list(&models)))
        }
        (Err(failure), _) if settings.backend.has_default_model() => {
            Err(CliError::from(failure).with_provider(name))
        }
        // Some servers that work well have no list, and answer 404.
        (Err(failure), Some(model)) if is_just_unlisted(failure.reason) => {
            Ok(format!("{place} answers but lists no models, so `{model}` was not checked"))
        }
        (Ok(models), Some(model)) if !models.is_empty() && !lists(&models, model) => {
            let cause = format!("{place} does not list `{model}`");
            Err(CliError::new(FailureReason::ModelNotFound.as_str(), cause, Exit::Failed)
                .with_hint(format!("it offers {}", name_list(&models))))
        }
        (Ok(_), Some(model)) => Ok(format!("{place} answers, with the model {model}")),
        (models, _) => Ok(format!("{place} answers, with the model {}", choose_model(models?)?)),
    }
}

async fn check_tools(profile: &Profile, findings: &mut Findings) -> Result<(), CliError> {
    let (cwd, isolation) = (current_folder()?, profile.rules.permissions(None, None).isolation);
    if isolation != Isolation::None {
        let works = profile.check_sandbox(cwd.clone()).await.map_err(CliError::unusable);
        findings
            .add("sandbox", works.map(|()| format!("`{}` can be had", isolation.as_str())))
            .await?;
    }
    for (name, tools, failure) in profile.mcp_servers(&cwd).await {
        let finding = match failure {
            Some(failure) => Err(CliError::from(failure).with_hint("check that server's settings")),
            None => Ok(format!("it answers, with {} tools", tools.len())),
        };
        findings.add(&format!("MCP server {name}"), finding).await?;
    }
    Ok(())
}

fn is_just_unlisted(reason: FailureReason) -> bool {
    matches!(
        reason,
        FailureReason::Protocol | FailureReason::BadRequest | FailureReason::ModelNotFound
    )
}

fn lists(models: &[String], model: &str) -> bool {
    models.iter().any(|listed| bare_name(listed) == bare_name(model))
}

/// Gemini takes `models/NAME` for `NAME`, and Ollama takes `NAME:latest`.
fn bare_name(model: &str) -> &str {
    let name = model.strip_prefix("models/").unwrap_or(model);
    name.strip_suffix(":latest").unwrap_or(name)
}

/// Writes a byte in `folder`, or in the nearest folder above it that exists.
fn check_writable(folder: &Utf8Path) -> Result<(), CliError> {
    let nearest = folder.ancestors().find(|folder| folder.exists()).unwrap_or(".".into());
    let probe = nearest.join(format!(".doctor-{}", std::process::id()));
    let written = fs::write(&probe, b"\n");
    written.and(fs::remove_file(&probe)).map_err(|error| {
        CliError::io(&format!("cannot write in {nearest}"), &error)
            .with_hint("make room or allow writing there, or set TURNKEEP_HOME to another folder")
    })
}

/// Nothing for a sound session.
async fn check_session(
    archive: &Archive,
    id: &SessionId,
    repair: bool,
) -> Result<Option<String>, CliError> {
    let session = archive.transcript(id).await?;
    let damage = &session.damage;
    let Some(first) = damage.first() else {
        return check_attachments(archive, &session).await.map(|()| None);
    };
    if repair && let Some(original) = archive.repair(id).await? {
        return Ok(Some(format!("repaired; the original is {original}")));
    }
    let more =
        if damage.len() > 1 { format!(" (and {} more)", damage.len() - 1) } else { String::new() };
    let hint = match repair {
        true => "this cannot be repaired; `turnkeep show` prints what is readable",
        false => "`turnkeep doctor --repair` drops the damaged lines and keeps the original",
    };
    Err(CliError::new("damaged", format!("{first}{more}"), Exit::Failed).with_hint(hint))
}

async fn check_attachments(archive: &Archive, session: &Snapshot) -> Result<(), CliError> {
    let of_rows = session.messages.iter().flat_map(|row| &row.attachments);
    let all = of_rows.chain(session.submissions.iter().flat_map(|receipt| &receipt.attachments));
    let mut lost = Vec::new();
    for (digest, file) in all.map(|file| (file.digest(), file)).collect::<BTreeMap<_, _>>() {
        match archive.attachment(&session.session_id, digest).await {
            Ok(_) => {}
            Err(error) if error.kind == ErrorKind::NotFound => {
                lost.push(format!("{file} {digest}"))
            }
            Err(error) => return Err(error.into()),
        }
    }
    if lost.is_empty() {
        return Ok(());
    }
    let cause = format!("the bytes are missing or damaged of {}", name_list(&lost));
    Err(CliError::new("damaged", cause, Exit::Failed)
        .with_hint("restore the session from a backup, or attach the same file to it again"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_is_listed_under_either_of_its_names() {
        for (listed, model, is_same) in [
            ("models/flash", "flash", true),
            ("flash", "models/flash", true),
            ("small:latest", "small", true),
            ("small", "small:latest", true),
            ("models/flash-lite", "flash", false),
            ("vendor/flash", "flash", false),
        ] {
            assert_eq!(lists(&[listed.to_owned()], model), is_same, "{listed} {model}");
        }
    }
}
