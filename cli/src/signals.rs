//! Cancels a future on SIGINT, SIGTERM or SIGHUP, so that its destructors delete its unfinished files.

use std::time::Duration;

use crate::error::CliError;

/// The process exits this long after a signal, in case the future is blocked (on a full pipe, for example) and
/// cannot be dropped.
const GRACE_PERIOD: Duration = Duration::from_secs(3);

/// Runs `future`, and drops it on SIGINT, SIGTERM or SIGHUP.
pub(crate) async fn cancel_on_any_signal<T>(
    future: impl Future<Output = Result<T, CliError>>,
) -> Result<T, CliError> {
    run_until_signal(wait_for_any_signal, future).await
}

/// Runs `future`, and drops it on SIGTERM or SIGHUP. `future` must handle SIGINT itself.
pub(crate) async fn cancel_on_termination<T>(
    future: impl Future<Output = Result<T, CliError>>,
) -> Result<T, CliError> {
    run_until_signal(wait_for_termination, future).await
}

/// Runs `future`, and drops it on SIGINT (Ctrl-C).
pub(crate) async fn cancel_on_ctrl_c<T>(
    future: impl Future<Output = Result<T, CliError>>,
) -> Result<T, CliError> {
    tokio::select! {
        biased;
        Ok(()) = tokio::signal::ctrl_c() => Err(interrupted_error()),
        result = future => result,
    }
}

async fn run_until_signal<T, S: Future<Output = ()> + Send + 'static>(
    wait_for_signal: fn() -> S,
    future: impl Future<Output = Result<T, CliError>>,
) -> Result<T, CliError> {
    tokio::spawn(async move {
        wait_for_signal().await;
        tokio::time::sleep(GRACE_PERIOD).await;
        std::process::exit(1);
    });
    tokio::select! {
        biased;
        () = wait_for_signal() => Err(interrupted_error()),
        result = future => result,
    }
}

fn interrupted_error() -> CliError {
    CliError::new("interrupted; each change is committed completely or not at all")
}

async fn wait_for_any_signal() {
    tokio::select! {
        Ok(()) = tokio::signal::ctrl_c() => {}
        () = wait_for_termination() => {}
    }
}

#[cfg(unix)]
async fn wait_for_termination() {
    use tokio::signal::unix::{SignalKind, signal};

    let receive_signal = async |kind| signal(kind).ok()?.recv().await;
    tokio::select! {
        Some(()) = receive_signal(SignalKind::terminate()) => {}
        Some(()) = receive_signal(SignalKind::hangup()), if !is_hangup_ignored() => {}
        else => std::future::pending().await,
    }
}

#[cfg(not(unix))]
async fn wait_for_termination() {
    std::future::pending().await
}

/// Whether the process inherited an ignored SIGHUP, as under `nohup`. Installing a handler would override that.
#[cfg(unix)]
fn is_hangup_ignored() -> bool {
    use std::io::IsTerminal;

    const HANGUP_BIT: u128 = 1;
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored_mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    match ignored_mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok()) {
        Some(mask) => mask & HANGUP_BIT != 0,
        // Without procfs: `nohup` always redirects a standard error that is a terminal.
        None => !std::io::stderr().is_terminal(),
    }
}
