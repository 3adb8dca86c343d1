//! Which session a client uses, where and with what settings. Nothing is written until all is known.

mod gateway_flags;
mod models;
mod rollback;
mod selector;

use camino::Utf8PathBuf;

use self::gateway_flags::check_flags;
use self::models::ModelMemory;
pub(super) use self::models::{can_chat, choose_model, name_list, unlisted};
use self::rollback::OverrideRollback;
pub(super) use self::selector::{ClientKind, SessionSelector, find_session};
use super::args::Options;
use super::error::CliError;
use super::files;
use super::startup::{load_settings, sweep_history};
use super::terminal::approvals::declined_subject;
use crate::client::{Announcement, Client, Feed};
use crate::compose::{self, Storage};
use crate::config::{ProviderKind, current_folder};
use crate::host::{Archive, Host, NewFork};
use crate::protocol::AccessScope;
use crate::protocol::params::CreateParams;
use crate::service::{Defaults, Policy, Service};
use crate::{
    AgentCommand, Approval, ApprovalPolicy, Params, Prompt, SessionChanges, SessionId, Snapshot,
    Toolset,
};

#[derive(Clone)]
pub(super) struct SessionTarget {
    pub client: Client,
    /// What to create, if there is no `existing` session.
    pub new_session: CreateParams,
    pub cwd: Utf8PathBuf,
    pub existing: Option<SessionId>,
    /// Whether that is to forget its parameters.
    forgets_params: bool,
    pub provider: String,
    host_policy: ApprovalPolicy,
    /// The session's own, or the one that a new session is to have.
    pub own_policy: Option<ApprovalPolicy>,
    /// Whether the existing session has another.
    changes_policy: bool,
    pub rollback: Option<OverrideRollback>,
    /// The agent's slash commands, once it has been asked for them.
    pub agent_commands: Option<Vec<AgentCommand>>,
    /// The host in this process, if there is one.
    own_host: Option<Host>,
    model_memory: Option<ModelMemory>,
}

impl SessionTarget {
    pub async fn resolve(
        storage: &Storage,
        selector: &SessionSelector<'_>,
        options: &Options,
    ) -> Result<Self, CliError> {
        if options.connect {
            check_store(
                storage,
                selector.session.continue_latest || selector.session.session.is_some(),
            )?;
        }
        let archive = storage.archive();
        let existing = selector.existing(&archive).await?;
        let is_remote = match &existing {
            Some(session) if !options.connect => {
                is_served(storage, &archive, &session.session_id).await?
            }
            _ => options.connect,
        };
        // A repeat sends nothing, so its flags must not change what the session remembers.
        let is_repeat = existing.as_ref().is_some_and(|session| selector.is_repeat_in(session));
        let applied = match is_repeat && !selector.retries {
            true => options.overrides().for_this_run_only(),
            false => options.overrides(),
        };
        let instructions =
            selector.session.system.as_deref().map(files::system_prompt).transpose()?;
        if let Some(session) = existing.as_ref().filter(|_| instructions.is_some())
            && archive.instructions(&session.session_id).await? != instructions
        {
            return Err(CliError::usage("a session keeps the system prompt that it began with")
                .with_hint("leave out --system, or begin a new session"));
        }
        let cwd = current_folder()?;
        let mut new_session = CreateParams {
            source: Some(selector.client.name().to_owned()),
            cwd: Some(cwd.clone()),
            model: applied.model.clone(),
            toolsets: applied.toolsets.clone(),
            isolation: applied.isolation,
            project_context: applied.no_project_context.then_some(false),
            instructions,
            request_id: selector.request_id(),
            ..CreateParams::default()
        };
        let (mut own_host, mut params, mut model_memory) = (None, applied.params, None);
        // The REPL and an editor have the file tools too, unless somebody has chosen.
        let has_both_toolsets;
        let (client, provider, approvals) = if is_remote {
            let mut gateway = Client::connect(&storage.home.state).await?;
            let served = check_flags(&mut gateway, options, existing.as_ref(), is_repeat).await?;
            // Under `serve --no-shell` a session has no use for a folder, and cannot name one.
            if served.scopes.is_some_and(|scopes| !scopes.contains(&AccessScope::Shell)) {
                new_session.cwd = None;
            }
            // A gateway that tells no isolation is too old to have them.
            has_both_toolsets = new_session.cwd.is_some()
                && served.isolation.is_some()
                && served.toolsets.is_none();
            (gateway, served.provider, served.approve)
        } else {
            let settings = load_settings(&storage.home, &applied, existing.as_ref())?;
            model_memory = (selector.client != ClientKind::Run)
                .then(|| ModelMemory::of(&storage.home, &settings));
            let remembered = || model_memory.as_ref().filter(|_| existing.is_none())?.read();
            new_session.model = settings.model.clone().or_else(remembered);
            let host = compose::host(storage, &settings)?;
            has_both_toolsets = settings.tools.toolsets.is_none();
            host.profiles().default.check_sandbox(cwd.clone()).await.map_err(CliError::unusable)?;
            (own_host, params) = (Some(host.clone()), settings.flagged_params);
            let service = Service::new(host, Defaults::default(), Policy::default());
            (Client::in_process(service), settings.backend.name().to_owned(), settings.approvals)
        };
        if has_both_toolsets
            && selector.client != ClientKind::Run
            && !ProviderKind::is_agent(&provider)
        {
            new_session.toolsets.get_or_insert_with(|| vec![Toolset::Terminal, Toolset::Files]);
        }
        // A flag beats the policy that a session has of its own.
        let own_policy = existing.as_ref().and_then(|session| session.approve);
        let new_policy = applied.approve.filter(|flag| own_policy.is_some_and(|own| own != *flag));
        let id = existing.as_ref().map(|session| session.session_id.clone());
        new_session.params = (!params.is_empty()).then(|| params.into());
        // What an earlier profile chose may be more than the new one's model takes.
        let changes_profile = |(name, session): (&String, &Snapshot)| {
            session.profile.as_ref().is_none_or(|its| !its.eq_ignore_ascii_case(name.trim()))
        };
        let forgets_params = (options.default_params && (!is_repeat || selector.retries))
            || applied.profile.as_ref().zip(existing.as_ref()).is_some_and(changes_profile);
        let forgets_params =
            forgets_params && existing.as_ref().is_some_and(|session| !session.params.is_empty());
        let has_params = forgets_params || !params.is_empty();
        let has_changes = applied.model.is_some() || has_params || applied.names_endpoint();
        let rollback = existing.filter(|_| has_changes).map(|before| OverrideRollback {
            archive,
            client: client.clone(),
            before,
            model: new_session.model.clone(),
            has_params,
        });
        Ok(Self {
            client,
            new_session,
            cwd,
            existing: id,
            forgets_params,
            provider,
            host_policy: approvals,
            own_policy: new_policy.or(own_policy),
            changes_policy: new_policy.is_some(),
            rollback,
            agent_commands: None,
            own_host,
            model_memory,
        })
    }

    /// Removes expired output beside other work, unless a gateway does that.
    pub fn sweep_history(&self) {
        if let Some(host) = &self.own_host {
            tokio::spawn(sweep_history(host.archive().clone()));
        }
    }

    /// Refuses a first message that the provider cannot take, so that it leaves no empty session.
    pub async fn check_first(&self, prompt: &Prompt) -> Result<(), CliError> {
        match self.own_host.as_ref().filter(|_| self.existing.is_none()) {
            Some(host) => Ok(host.profiles().default.check_prompt(prompt, &self.cwd).await?),
            None => Ok(()),
        }
    }

    pub fn policy(&self) -> ApprovalPolicy {
        let own = self.own_policy.filter(|_| self.host_policy != ApprovalPolicy::Deny);
        own.unwrap_or(self.host_policy)
    }

    /// Whether a client with nobody to ask leaves an approval waiting, and does not decline it.
    pub fn leaves_approvals(&self) -> bool {
        let policy = self.policy();
        policy == ApprovalPolicy::Wait || (policy.waits() && self.client.is_remote())
    }

    /// Whether `auto` could be had, as far as this process can tell.
    pub fn could_be_auto(&self) -> bool {
        cfg!(target_os = "linux")
            && !ProviderKind::is_agent(&self.provider)
            && self.policy() != ApprovalPolicy::Auto
    }

    /// The error of a client that has nobody to put `approval` to, and leaves it.
    pub fn left_waiting(&self, session: &SessionId, approval: &Approval) -> CliError {
        let is_kept = approval.waits || self.client.is_remote();
        CliError::approval_pending(
            session,
            &approval.approval_id,
            &declined_subject(approval),
            is_kept,
        )
    }

    /// Whether a model must still be named before anything is sent.
    pub fn lacks_model(&self) -> bool {
        self.new_session.model.is_none()
            && !self.client.is_remote()
            && !ProviderKind::is_agent(&self.provider)
    }

    /// Takes the server's only model, if one must be named.
    pub async fn name_model(&mut self) -> Result<(), CliError> {
        if self.lacks_model() {
            let models = self.client.models().await.map_err(|error| unlisted(error.into()))?;
            self.new_session.model = Some(choose_model(models)?);
        }
        Ok(())
    }

    /// Forks `original` onto this target's provider.
    pub async fn adopt(
        &mut self,
        original: &SessionId,
        mut fork: NewFork,
        profile: Option<&str>,
    ) -> Result<SessionId, CliError> {
        self.name_model().await?;
        if let Some(host) = &self.own_host {
            fork.default_model.clone_from(&self.new_session.model);
            return Ok(host.store_fork(original, fork, Some(&host.profiles().default)).await?);
        }
        let mut rest = SessionChanges::default();
        (rest.params, rest.isolation) = (fork.settings.params, fork.settings.isolation);
        rest.approve = fork.settings.approve;
        let profile = profile.filter(|_| fork.toolsets.is_none() && !fork.has_no_project_context);
        self.client.use_profile(profile.ok_or_else(|| {
            CliError::usage("a gateway forks only onto a profile, and with the original's tools")
                .with_hint("name one with --profile, or leave out --connect")
        })?);
        let id = self.client.fork(original, fork.before, fork.settings.model).await?.0.session_id;
        if rest != SessionChanges::default() {
            self.client.update(&id, rest).await?;
        }
        Ok(id)
    }

    /// Has later REPLs begin with the model that was just chosen.
    pub fn remember_model(&self) {
        if let (Some(memory), Some(model)) = (&self.model_memory, &self.new_session.model) {
            memory.write(model);
        }
    }

    pub async fn open(&self) -> Result<(Snapshot, Feed), CliError> {
        let Some(id) = &self.existing else {
            let created = self.client.create(self.new_session.clone()).await?;
            if self.own_policy.is_some() {
                let mut changes = SessionChanges::default();
                changes.approve = self.own_policy;
                self.client.update(&created.0.session_id, changes).await?;
            }
            return Ok(created);
        };
        let opened = self.client.open(id).await?;
        let mut changes = SessionChanges::default();
        changes.model.clone_from(&self.new_session.model);
        changes.params = self.new_session.params.map(Params::from);
        changes.default_params = self.forgets_params;
        changes.approve = self.own_policy.filter(|_| self.changes_policy);
        changes.isolation = self.new_session.isolation;
        if changes != SessionChanges::default() {
            self.client.update(id, changes).await?;
        }
        Ok(opened)
    }
}

/// Whether the session is taken while a gateway runs. If another process has it, the gateway says so.
pub(super) async fn is_served(
    storage: &Storage,
    archive: &Archive,
    session: &SessionId,
) -> Result<bool, CliError> {
    Ok(Announcement::find(&storage.home.state)
        .is_some_and(|gateway| gateway.store == storage.database())
        && archive.is_owned(session).await?)
}

/// A client looks for a session in its own store, so that has to be the gateway's.
pub(super) fn check_store(storage: &Storage, looks_for_session: bool) -> Result<(), CliError> {
    let Some(gateway) = Announcement::find(&storage.home.state)
        .filter(|gateway| gateway.store != storage.database())
    else {
        return Ok(());
    };
    if storage.database().is_none() && !looks_for_session {
        return Ok(());
    }
    let theirs =
        gateway.store.map_or("files".to_owned(), |database| format!("the database at {database}"));
    Err(CliError::configuration(format!(
        "the gateway keeps its sessions in {theirs}, and this client does not"
    ))
    .with_hint("give both the same --store, or TURNKEEP_STORE"))
}
