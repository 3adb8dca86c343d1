//! `turnkeep doctor`: each check runs whether or not the ones before it passed.

use std::fs;

use camino::Utf8Path;

use super::args::Options;
use super::config::Config;
use super::home::Home;
use super::logging;
use super::plan::{choose_model, name_list};
use super::problem::{Exit, Problem};
use super::settings::Settings;
use super::terminal::Stdout;
use crate::{Archive, FailureReason, SessionId, compose};

pub(super) async fn doctor(home: &Home, options: &Options, repair: bool) -> Result<Exit, Problem> {
    let mut report = Report { stdout: Stdout::new(), exit: Exit::Success };
    match Config::load(&home.config) {
        Ok(config) => {
            report.add("configuration", Ok(describe_config(home, &config))).await?;
            report.add("provider", check_provider(home, options, &config).await).await?;
        }
        Err(problem) => report.add("configuration", Err(problem)).await?,
    }
    let log = logging::open(&home.logs).map(|_| home.logs.to_string());
    let log = log.map_err(|error| Problem::io(&format!("cannot write in {}", home.logs), &error));
    report.add("logs", log).await?;

    let archive = compose::archive(home);
    let sessions = archive.list().await;
    let count = sessions.as_ref().map(Vec::len).map_err(|error| Problem::from(error.clone()));
    let storage = count.and_then(|count| match home.store() {
        Some(database) => Ok(format!("{count} stored in PostgreSQL at {database}")),
        None => {
            check_writable(&home.sessions).map(|()| format!("{count} stored in {}", home.sessions))
        }
    });
    report.add("sessions", storage).await?;
    for info in sessions.unwrap_or_default() {
        if let Some(finding) = check_session(&archive, &info.session_id, repair).await.transpose() {
            report.add(&format!("session {}", info.session_id), finding).await?;
        }
    }
    Ok(report.exit)
}

struct Report {
    stdout: Stdout,
    exit: Exit,
}

impl Report {
    async fn add(
        &mut self,
        subject: &str,
        finding: Result<String, Problem>,
    ) -> Result<(), Problem> {
        match finding {
            Ok(text) => self.stdout.line(&format!("ok       {subject}: {text}")),
            Err(problem) => {
                self.exit = Exit::Failed;
                self.stdout.line(&format!("problem  {subject}: {}", problem.headline()));
                if let Some(hint) = problem.hint {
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
    home: &Home,
    options: &Options,
    config: &Config,
) -> Result<String, Problem> {
    let settings = Settings::resolve(options, config, None)?;
    let models = compose::host(home, &settings)?.models().await;
    let name = settings.backend.name();
    let place = match settings.backend.endpoint() {
        Some(endpoint) => format!("{name} at {}", settings.redactor.mask(endpoint)),
        None => name.to_owned(),
    };
    match (models, &settings.model) {
        (Ok(models), _) if settings.backend.has_default_model() && models.is_empty() => {
            Ok(format!("{place} answers"))
        }
        // An agent's list is a bundled catalogue, and other names may work too.
        (Ok(models), _) if settings.backend.has_default_model() => {
            Ok(format!("{place} answers, and lists the models {}", name_list(&models)))
        }
        (Err(failure), _) if settings.backend.has_default_model() => {
            Err(Problem::from(failure).with_provider(name))
        }
        // Some servers that work well have no list, and answer 404.
        (Err(failure), Some(model)) if is_just_unlisted(failure.reason) => {
            Ok(format!("{place} answers but lists no models, so `{model}` was not checked"))
        }
        (Ok(models), Some(model)) if !models.is_empty() && !lists(&models, model) => {
            let cause = format!("{place} does not list `{model}`");
            Err(Problem::new(FailureReason::ModelNotFound.as_str(), cause, Exit::Failed)
                .with_hint(format!("it offers {}", name_list(&models))))
        }
        (Ok(_), Some(model)) => Ok(format!("{place} answers, with the model {model}")),
        (models, _) => Ok(format!("{place} answers, with the model {}", choose_model(models?)?)),
    }
}

fn is_just_unlisted(reason: FailureReason) -> bool {
    matches!(
        reason,
        FailureReason::Protocol | FailureReason::BadRequest | FailureReason::ModelNotFound
    )
}

/// Ollama lists `name:latest` for what it also calls `name`.
fn lists(models: &[String], model: &str) -> bool {
    models.iter().any(|listed| listed == model || listed.strip_suffix(":latest") == Some(model))
}

/// Writes a byte in `folder`, or in the nearest folder above it that exists.
fn check_writable(folder: &Utf8Path) -> Result<(), Problem> {
    let nearest = folder.ancestors().find(|folder| folder.exists()).unwrap_or(".".into());
    let probe = nearest.join(format!(".doctor-{}", std::process::id()));
    let written = fs::write(&probe, b"\n");
    written.and(fs::remove_file(&probe)).map_err(|error| {
        Problem::io(&format!("cannot write in {nearest}"), &error)
            .with_hint("make room or allow writing there, or set TURNKEEP_HOME to another folder")
    })
}

/// Nothing for a sound session.
async fn check_session(
    archive: &Archive,
    id: &SessionId,
    repair: bool,
) -> Result<Option<String>, Problem> {
    let damage = archive.transcript(id).await?.damage;
    let Some(first) = damage.first() else { return Ok(None) };
    if repair && let Some(original) = archive.repair(id).await? {
        return Ok(Some(format!("repaired; the original is {original}")));
    }
    let more =
        if damage.len() > 1 { format!(" (and {} more)", damage.len() - 1) } else { String::new() };
    let hint = match repair {
        true => "this cannot be repaired; `turnkeep show` prints what is readable",
        false => "`turnkeep doctor --repair` drops the damaged lines and keeps the original",
    };
    Err(Problem::new("damaged", format!("{first}{more}"), Exit::Failed).with_hint(hint))
}
