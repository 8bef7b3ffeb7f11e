//! The progress indicator on standard error. At most one exists at a time.

use std::io::{self, IsTerminal};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

/// An operation that finishes within this delay shows no indicator.
const DELAY: Duration = Duration::from_millis(400);
const TICK_INTERVAL: Duration = Duration::from_millis(100);

static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);

fn lock_bar() -> MutexGuard<'static, Option<ProgressBar>> {
    BAR.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Clears the indicator when it is dropped.
#[must_use]
pub(crate) struct ProgressGuard(());

impl Drop for ProgressGuard {
    fn drop(&mut self) {
        stop();
    }
}

/// Shows `label`, such as "Compacting", with a spinner and the elapsed time.
pub(crate) fn start(label: &'static str) -> ProgressGuard {
    stop();
    if io::stderr().is_terminal() {
        let bar = ProgressBar::with_draw_target(None, ProgressDrawTarget::hidden()).with_prefix(label);
        set_template(&bar, "{prefix} {spinner} {elapsed}");
        *lock_bar() = Some(bar.clone());
        // If the thread cannot start, the indicator stays hidden.
        drop(std::thread::Builder::new().spawn(move || {
            std::thread::sleep(DELAY);
            // The lock prevents `stop` from running between the check and the first draw.
            let _guard = lock_bar();
            if !bar.is_finished() {
                bar.set_draw_target(ProgressDrawTarget::stderr());
                bar.enable_steady_tick(TICK_INTERVAL);
            }
        }));
    }
    ProgressGuard(())
}

pub(crate) fn stop() {
    if let Some(bar) = lock_bar().take() {
        bar.finish_and_clear();
    }
}

/// Applies `change` to the indicator, if there is one.
pub(crate) fn update(change: impl FnOnce(&ProgressBar)) {
    if let Some(bar) = lock_bar().as_ref() {
        change(bar);
    }
}

pub(crate) fn set_template(bar: &ProgressBar, template: &str) {
    bar.set_style(
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner()),
    );
}

/// Turns the spinner into a progress bar of `total` rows.
pub(crate) fn set_total_rows(total: u64) {
    update(|bar| {
        bar.set_length(total);
        set_template(bar, "{prefix} {wide_bar} {human_pos}/{human_len} rows, {eta} left");
    });
}

pub(super) fn add_rows(row_count: u64) {
    update(|bar| {
        if bar.position() == 0 && bar.length().is_none() {
            set_template(bar, "{prefix} {spinner} {elapsed}, {human_pos} rows");
        }
        bar.inc(row_count);
    });
}

/// Hides the indicator while `write` writes to standard error.
pub(super) fn suspend(write: impl FnOnce()) {
    match &*lock_bar() {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

/// Removes the indicator unless standard output is a file. Other output reaches the screen, possibly through a
/// pager, and the indicator would overwrite it.
pub(super) fn stop_unless_stdout_is_file() {
    let is_active = lock_bar().is_some();
    if is_active && !std::fs::metadata("/dev/stdout").is_ok_and(|output| output.is_file()) {
        stop();
    }
}
