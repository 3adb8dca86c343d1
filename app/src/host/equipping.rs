//! What a session is given to work with: checked before it is stored, and described to its model.

use turnkeep_domain::journal::Origin;
use turnkeep_domain::machine::Permissions;
use turnkeep_ports::provider::ToolDescription;

use super::profile::Profile;
use crate::tools::holds_home;
use crate::{ApprovalPolicy, Error, ErrorKind, Isolation, Toolset};

impl Profile {
    /// Completes a new session's `origin`, or refuses what this profile cannot give it.
    pub(super) async fn equip(
        &self,
        origin: &mut Origin,
        wants_context: bool,
    ) -> Result<(), Error> {
        let permissions = self.rules.permissions(None, origin.isolation);
        self.check_isolation(permissions, origin).await?;
        origin.isolation = Some(permissions.isolation).filter(|it| *it != Isolation::None);
        // The conversation will have calls of the file tools, whatever its policy is later.
        if permissions.approvals == ApprovalPolicy::Auto && !self.is_agent() && self.tools.has_files
        {
            let has = |it: &Toolset| self.tools.has(*it, None, permissions.approvals);
            let all = [Toolset::Terminal, Toolset::Files].into_iter().filter(has);
            origin.toolsets.get_or_insert_with(|| all.collect());
        }
        self.check_client_tools(&origin.client_tools, origin.toolsets.as_deref())?;
        let has_tools =
            self.tools.reaches_machine(origin.toolsets.as_deref(), permissions.approvals);
        // An agent reads its project by itself.
        if let Some(describe) = &self.tools.describe_project
            && (wants_context && has_tools && !self.is_agent())
        {
            let shell = self.tools.terminal.as_ref().and_then(|terminal| terminal.shell_name());
            origin.project_context =
                Some(describe(&origin.cwd, shell, &|notes| self.rules.mask(notes)));
        }
        Ok(())
    }

    pub(super) fn check_client_tools(
        &self,
        tools: &[ToolDescription],
        toolsets: Option<&[Toolset]>,
    ) -> Result<(), Error> {
        if self.is_agent() && !tools.is_empty() {
            return Err(self.lacks("has tools of its own, and takes no `client_tools`"));
        }
        let mut names = tools.iter().map(|tool| &tool.name);
        if let Some(name) = names.find(|name| self.tools.claims(name, toolsets)) {
            let detail = format!("the client tool `{name}` has the name of one of the host's");
            return Err(Error::new(ErrorKind::InvalidParams, detail));
        }
        Ok(())
    }

    /// Refuses an isolation that the commands of such a session would not have.
    pub(crate) async fn check_isolation(
        &self,
        Permissions { isolation, .. }: Permissions,
        origin: &Origin,
    ) -> Result<(), Error> {
        let toolsets = origin.toolsets.as_deref();
        let runs_commands = self.tools.has(Toolset::Terminal, toolsets, ApprovalPolicy::Ask);
        match self.tools.terminal.as_ref().and_then(|terminal| terminal.sandbox()) {
            _ if isolation == Isolation::None || self.rules.support.isolates => Ok(()),
            _ if self.is_agent() => {
                Err(self.lacks("runs its own commands, which turnkeep cannot put in a sandbox"))
            }
            _ if isolation == Isolation::Workspace && holds_home(&origin.cwd) => {
                let detail = "a model that can write your home folder is in no sandbox";
                Err(Error::new(ErrorKind::InvalidParams, detail)
                    .with_hint("work in a project's folder"))
            }
            _ if !runs_commands => Ok(()),
            None => {
                Err(Error::new(ErrorKind::InvalidParams, "this host's terminal has no sandbox"))
            }
            Some(sandbox) => sandbox.check(&origin.cwd).await.map_err(|why| {
                Error::new(ErrorKind::InvalidParams, why.to_string()).with_hint(why.hint)
            }),
        }
    }

    /// The same for a session that has chosen nothing, so that a program can refuse to start.
    #[cfg(feature = "cli")]
    pub(crate) async fn check_sandbox(&self, cwd: camino::Utf8PathBuf) -> Result<(), Error> {
        let origin = Origin { cwd, ..Origin::default() };
        self.check_isolation(self.rules.permissions(None, None), &origin).await
    }

    fn lacks(&self, why: &str) -> Error {
        Error::new(ErrorKind::InvalidParams, format!("provider `{}` {why}", self.route.provider))
    }
}
