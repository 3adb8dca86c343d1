//! How a request learns that it is to end, and how that reaches a running tool.

use std::future::pending;
use std::pin::pin;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use turnkeep_ports::tool::{CallContext, TimeLimit, ToolError};

/// How long a tool that looks out for a stop gets to wind up. A Stop waits longer than this.
const GRACE: Duration = Duration::from_secs(2);

pub(super) struct Interrupted;

#[derive(Clone)]
pub(super) struct InterruptSignal(pub watch::Receiver<bool>);

/// Tells whatever a tool has spawned, if its call is dropped before it ends.
struct StopOnDrop<'a>(Option<&'a CallContext>);

impl InterruptSignal {
    /// Drops `work` at an interrupt.
    pub async fn or<T>(&self, work: impl Future<Output = T>) -> Result<T, Interrupted> {
        let mut signal = self.0.clone();
        tokio::select! {
            biased;
            _ = signal.wait_for(|is_interrupted| *is_interrupted) => Err(Interrupted),
            done = work => Ok(done),
        }
    }

    /// Ends when the connection has let go of the request, after which nothing of it may run.
    pub async fn abandoned(&self) {
        let mut signal = self.0.clone();
        while signal.changed().await.is_ok() {}
    }

    /// Gives the result of a call, unless it is interrupted before it has one.
    pub async fn run_call(
        &self,
        run: impl Future<Output = Result<String, ToolError>>,
        limit: Option<TimeLimit>,
        call: &CallContext,
    ) -> Result<Result<String, ToolError>, Interrupted> {
        let mut unfinished = StopOnDrop(Some(call));
        let mut run = pin!(run);
        let ending = {
            let mut limited = pin!(within(limit, &mut run));
            match self.or(&mut limited).await {
                Err(Interrupted) if matches!(limit, Some(TimeLimit::MustFinish(_))) => {
                    call.stop();
                    Ok(limited.await)
                }
                ending => ending,
            }
        };
        if let Ok(Ok(result)) = ending {
            unfinished.0 = None;
            return Ok(result);
        }
        if call.stop()
            && let Ok(result) = timeout(GRACE, run).await
        {
            return Ok(result);
        }
        ending.map(|timed_out| {
            timed_out.unwrap_or_else(|limit| {
                let seconds = limit.as_secs_f64();
                Err(ToolError::new(format!(
                    "the call was stopped at its time limit of {seconds} s, and may have run in part"
                )))
            })
        })
    }
}

/// Gives the limit, if `work` passes it.
pub(super) async fn within<T>(
    limit: Option<TimeLimit>,
    work: impl Future<Output = T>,
) -> Result<T, Duration> {
    let passed = async {
        let Some(TimeLimit::UnlessStopped(limit) | TimeLimit::MustFinish(limit)) = limit else {
            return pending().await;
        };
        sleep(limit).await;
        limit
    };
    tokio::select! {
        biased;
        done = work => Ok(done),
        limit = passed => Err(limit),
    }
}

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        if let Some(call) = self.0 {
            call.stop();
        }
    }
}
