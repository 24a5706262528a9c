//! Ends the process on a fault or a hang, with what it takes to replay the round.

use std::fmt::Display;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;
use std::{panic, process, thread};

use crate::ledger;
use crate::round::Round;

const PATIENCE: Duration = Duration::from_secs(20);

static COMMAND: OnceLock<String> = OnceLock::new();
static ROUND: Mutex<Option<Arc<Round>>> = Mutex::new(None);

pub(crate) fn start(command: String) {
    COMMAND.get_or_init(|| command);
    // Planted panics and cancellations bypass the hook.
    panic::set_hook(Box::new(|panic| {
        let was_stopped = current_round().is_some_and(|round| round.settings.cancels_everything());
        if !(was_stopped && panic.to_string().contains("a task that was cancelled")) {
            fail(format_args!("{panic}\n{}", std::backtrace::Backtrace::force_capture()));
        }
    }));
    thread::spawn(|| {
        loop {
            let before = ledger::tasks();
            thread::sleep(PATIENCE);
            if ledger::tasks() == before {
                fail(format_args!("hang: no task has ended for {PATIENCE:?}"));
            }
        }
    });
}

pub(crate) fn watch(round: &Arc<Round>) {
    *ROUND.lock().unwrap() = Some(Arc::clone(round));
}

fn current_round() -> Option<Arc<Round>> {
    ROUND.lock().unwrap().clone()
}

/// Aborts, so that a debugger or a core file shows every thread as it was.
pub(crate) fn fail(fault: impl Display) -> ! {
    let _one_report = std::io::stderr().lock();
    eprintln!("\nFAILED: {fault}");
    if let (Some(command), Some(round)) = (COMMAND.get(), current_round()) {
        eprintln!("\nreplay: {command} --round {}\n{:?}", round.settings.number, round.settings);
        for (name, pool) in [("round's", &round.pool), ("veteran", &round.veteran)] {
            match pool.upgrade() {
                Some(pool) => eprintln!("\nthe {name} pool: {}", pool.stats()),
                None => eprintln!("\nthe {name} pool is being dropped, or has been"),
            }
        }
    }
    process::abort()
}
