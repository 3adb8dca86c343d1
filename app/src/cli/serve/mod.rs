//! `turnkeep serve`.

mod accept;
mod address;
mod limits;
mod memory;
#[cfg(feature = "ui")]
mod page;
mod profiles;
mod token;

use std::pin::pin;
use std::time::Duration;

use tokio::runtime::Builder;
use tokio::signal::unix::SignalKind;

use self::profiles::Served;
use super::args::{LogFormat, Options, ServeArgs};
use super::claim::Claim;
use super::error::{CliError, Exit};
use super::signals::Signals;
use super::startup::sweep_history;
use super::terminal::print_stderr;
use crate::client::Announcement;
use crate::compose::Storage;
use crate::config::{ProviderKind, Settings, current_folder};
use crate::gateway::{Gateway, GatewayBuilder};
use crate::host::Host;

const SWEEP_EVERY: Duration = Duration::from_hours(1);

/// A worker takes from the runtime's shared queue after this many tasks of its own. That queue gets
/// every finished sync, and whatever overflows a busy worker, so by default those wait far longest.
const SHARED_QUEUE_EVERY: u32 = 3;

pub(super) fn runtime() -> Builder {
    let mut runtime = Builder::new_multi_thread();
    runtime.global_queue_interval(SHARED_QUEUE_EVERY);
    runtime
}

pub(super) async fn serve(
    storage: &Storage,
    args: ServeArgs,
    options: &Options,
) -> Result<Exit, CliError> {
    if options.connect {
        return Err(CliError::usage("--connect is for a gateway's clients, not for `serve`"));
    }
    if args.advertise.is_some() && storage.database().is_none() {
        return Err(CliError::usage("--advertise is for gateways that share a database")
            .with_hint("name that with --store, or TURNKEEP_STORE"));
    }
    let served = Served::read(&storage.home, options, &args.profiles)?;
    for Settings { backend, .. } in served.iter() {
        if let Some(warning) = backend.warning() {
            warn(args.log_format, warning);
        }
        if args.no_shell && ProviderKind::is_agent(backend.name()) {
            warn(args.log_format, "under --no-shell, nobody can use a Codex or ACP profile");
        }
    }
    limits::raise_descriptor_limit();
    let signals = Signals::usual()?;
    match args.stdio {
        true => serve_stdio(storage, &args, &served, signals).await,
        false => serve_sockets(storage, args, served, signals).await,
    }
}

async fn serve_stdio(
    storage: &Storage,
    args: &ServeArgs,
    served: &Served,
    signals: Signals,
) -> Result<Exit, CliError> {
    let (host, gateway) = build(storage, args, served).await?;
    let gateway = gateway.limits(limits::watch(args, storage, &host)).build();
    tokio::spawn(keep_house(host));
    let client = gateway.clone();
    let lines = async move { client.serve_lines(tokio::io::stdin(), tokio::io::stdout()).await };
    let mut served = tokio::spawn(lines);
    let mut result = Ok(());
    let input_ended = async { result = (&mut served).await.unwrap_or_else(|e| Err(e.into())) };
    let exit = shut_down_after(signals, input_ended, &gateway, args.drain).await;
    result.map(|()| exit).map_err(|error| CliError::io("cannot talk to the client", &error))
}

async fn serve_sockets(
    storage: &Storage,
    args: ServeArgs,
    mut served: Served,
    signals: Signals,
) -> Result<Exit, CliError> {
    address::check(args.listen, args.allow_remote)?;
    let mut claim = Claim::take(&storage.home).await?;
    let token = token::load(&storage.home)?;
    served.mask(&token);
    let (host, mut gateway) = build(storage, &args, &served).await?;
    if let Some(secret) = super::token::secret(Some(&token))? {
        gateway = gateway.jwt_secret(secret);
    }
    let limits = limits::watch(&args, storage, &host);
    let most_newcomers = limits.descriptors.map_or(usize::MAX, |limit| limit.spare() / 2);
    gateway = args.allow_origin.into_iter().fold(gateway, GatewayBuilder::allow_origin);
    gateway = gateway.token(&token).limits(limits).shares(limits::shares(&args.shares));

    let (listener, url) = address::listen(args.listen)?;
    let advertised = storage.database().map(|_| {
        args.advertise.or_else(|| address::outward_url(&listener)).unwrap_or_else(|| url.clone())
    });
    if let Some(advertised) = &advertised {
        storage.advertise(advertised);
        gateway = gateway.advertise(advertised);
    }
    let gateway = gateway.build();
    let running = Announcement { url, token, pid: std::process::id(), store: storage.database() };
    let announced = claim.announce(&running)?;
    if args.log_format == LogFormat::Text {
        print_stderr(&format!("Listening on {}. The token is in {announced}.", running.url));
        if let Some(advertised) = advertised.as_ref().filter(|it| **it != running.url) {
            print_stderr(&format!("Other gateways reach this one at {advertised}."));
        }
    }
    tracing::info!(url = %running.url, advertised, "gateway listening");
    tokio::spawn(keep_house(host));
    let router = gateway.router();
    #[cfg(feature = "ui")]
    let router = router.merge(page::offer(&gateway, &running.url, args.open, args.log_format));
    let accepting = accept::serve(listener, router, most_newcomers);
    Ok(shut_down_after(signals, accepting, &gateway, args.drain).await)
}

/// Every line on stderr is JSON, if any is.
fn warn(format: LogFormat, warning: &str) {
    match format {
        LogFormat::Text => print_stderr(&format!("note: {warning}")),
        LogFormat::Json => tracing::warn!("{warning}"),
    }
}

/// Shuts down in good order when `serving` ends or a signal comes. Another signal cuts that short.
/// Before that, SIGTERM drains for up to `drain` seconds, and any further signal ends the drain.
async fn shut_down_after(
    mut signals: Signals,
    serving: impl Future,
    gateway: &Gateway,
    drain: Option<u32>,
) -> Exit {
    let is_signalled = {
        let mut serving = pin!(serving);
        let signal = tokio::select! {
            _ = &mut serving => None,
            signal = signals.next() => Some(signal),
        };
        if let Some(seconds) = drain.filter(|_| signal == Some(SignalKind::terminate())) {
            tracing::info!(seconds, "gateway draining");
            tokio::select! {
                () = gateway.drain(Duration::from_secs(seconds.into())) => {}
                _ = serving => {}
                _ = signals.next() => {}
            }
        }
        signal.is_some()
    };
    let insisted = async {
        if !is_signalled {
            signals.next().await;
        }
        signals.next().await;
    };
    tokio::select! {
        () = gateway.shutdown() => Exit::Success,
        () = insisted => Exit::Interrupted,
    }
}

async fn build(
    storage: &Storage,
    args: &ServeArgs,
    served: &Served,
) -> Result<(Host, GatewayBuilder), CliError> {
    let (host, gateway) = served.build(storage)?;
    for profile in host.profiles().iter().filter(|_| !args.no_shell) {
        profile.check_sandbox(current_folder()?).await.map_err(CliError::unusable)?;
    }
    Ok((host, if args.no_shell { gateway.no_shell() } else { gateway }))
}

/// Takes up what other hosts have left, and from then on removes expired output.
async fn keep_house(host: Host) {
    if let Err(error) = host.recover_queued().await {
        tracing::warn!(%error, "queued messages could not be looked for");
    }
    loop {
        sweep_history(host.archive().clone()).await;
        tokio::time::sleep(SWEEP_EVERY).await;
    }
}
