//! What a provider is told when it starts, for the session or for one of its side agents.

use turnkeep_ports::provider::Setup;

use super::Owned;
use crate::host::tools::OwnSession;
use crate::{TaskId, TaskKind};

impl Owned {
    pub(super) fn setup(&self, task: Option<&TaskId>) -> Setup {
        let session = self.machine.state();
        let side = task.and_then(|task| self.machine.task_state(task));
        let (kind, state) = side.map_or((None, session), |(kind, state)| (Some(kind), state));
        let mut setup = Setup::new(self.id.clone(), state.origin.cwd.clone());
        setup.model = state.model.clone();
        setup.instructions = self.shared.rules.instructions.clone();
        setup.ephemeral = kind.is_some();
        let caller = OwnSession { address: self.address.clone(), task: task.cloned() };
        let scope = self.executions.scope();
        match kind {
            Some(TaskKind::Btw) => {
                let can_fork = self.shared.route.capabilities.fork && session.has_history();
                setup.fork_of = session.thread.clone().filter(|_| can_fork);
                setup.read_only = true;
            }
            Some(TaskKind::Preview) => setup.tools = self.shared.terminal_tools(scope, &caller),
            _ => setup.tools = self.shared.tools(state.origin.toolsets.as_deref(), scope, &caller),
        }
        if kind.is_none() {
            setup.thread = state.thread.clone();
            setup.has_history = state.has_history();
            setup.unknown = state.unknown_inputs();
        }
        setup
    }
}
