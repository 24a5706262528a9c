//! Scheduled tasks. The tests bound times from below only, which no load can break.

use std::sync::mpsc;
use std::time::Instant;

use ws_pool::{PoolState, RejectReason, TaskState, any_of};
use ws_testkit::{Drops, Gate, raise, spin_until, watchdog};

use super::*;
use crate::support::*;

const NOW: Duration = Duration::ZERO;
const TICK: Duration = Duration::from_millis(1);

fn with_pool(test: impl FnOnce(Pool)) {
    watchdog(|| test(sized(1).build().unwrap()));
}

#[test]
fn a_task_never_starts_early_nor_waits_for_a_later_timer() {
    with_pool(|pool| {
        let far = [AN_HOUR, Duration::MAX].map(|delay| pool.schedule(delay, || ()).unwrap());
        let start = Instant::now();
        assert!(pool.schedule(BRIEFLY, move || start.elapsed()).unwrap().join() >= BRIEFLY);
        assert!(pool.await_quiescence(FOR_EVER));
        assert_eq!((pool.stats().timers, far[1].state()), (2, TaskState::Queued));
        assert!(pool.stats().to_string().contains("timers 2"));
        assert!(far[0].cancel());
    });
}

#[test]
fn timers_run_in_order_on_one_spare_while_the_only_worker_is_busy() {
    with_pool(|pool| {
        let (_busy, runs) = (occupy(&pool), Counter::default());
        let handles = Vec::from_iter(
            (1..=5).map(|n| pool.schedule(n * TICK, with!(runs => runs.add())).unwrap()),
        );
        assert!(handles.into_iter().map(|handle| outcome(handle).unwrap()).eq(0..5));
        let (beats, _backlog) =
            (Counter::default(), [(); 100].map(|()| pool.submit(|| ()).unwrap()));
        pool.schedule_at_fixed_rate(TICK, TICK, with!(beats => _ = beats.add())).unwrap();
        spin_until(|| beats.get() > 5);
    });
}

/// Each firing races the end of the call that has set it.
#[test]
fn a_periodic_task_that_is_always_behind_goes_on_while_the_only_worker_is_busy() {
    with_pool(|pool| {
        let (_busy, beats, period) = (occupy(&pool), Counter::default(), Duration::from_nanos(1));
        pool.schedule_at_fixed_rate(period, period, with!(beats => _ = beats.add())).unwrap();
        spin_until(|| beats.get() > 200);
    });
}

#[test]
fn with_no_spare_an_overdue_timer_passes_the_backlog() {
    watchdog(|| {
        let (pool, has_run) = (sized(1).max_spares(0).build().unwrap(), Counter::default());
        let busy = occupy(&pool);
        let backlog = pool.submit(with!(has_run => has_run.get())).unwrap();
        pool.schedule(TICK, with!(has_run => has_run.add())).unwrap();
        spin_until(|| pool.stats().queued_tasks > 0);
        drop(busy);
        assert_eq!(outcome(backlog).unwrap(), 1);
    });
}

#[test]
fn timers_that_overrun_for_ever_starve_no_other_task() {
    for spares in [0, 8] {
        watchdog(|| {
            let (pool, beats) = (sized(1).max_spares(spares).build().unwrap(), Counter::default());
            for _ in 0..2 {
                let beat = with!(beats => _ = (std::thread::sleep(4 * TICK), beats.add()));
                pool.schedule_at_fixed_rate(TICK, TICK, beat).unwrap();
            }
            spin_until(|| beats.get() > 4);
            on_worker(&pool, || ());
        });
    }
}

#[test]
fn a_cancelled_timer_is_gone_at_once() {
    with_pool(|pool| {
        let drops = Drops::new();
        let (a, b) = (drops.track(), drops.track());
        let once = pool.schedule(AN_HOUR, || drop(a)).unwrap();
        let again =
            pool.schedule_at_fixed_rate(NOW, AN_HOUR, move || _ = format!("{b:?}")).unwrap();
        spin_until(|| again.state() == TaskState::Running && pool.is_quiescent());
        assert!(pool.stats().timers == 2 && once.cancel() && again.cancel());
        assert_eq!(pool.stats().timers, 0);
        assert!(pool.await_quiescence(FOR_EVER) && drops.live() == 0);
    });
}

#[test]
fn a_timeout_that_loses_its_race_does_not_hold_up_the_drop() {
    with_pool(|pool| {
        let timeout = pool.schedule(AN_HOUR, || None).unwrap();
        assert_eq!(any_of([timeout, pool.submit(|| Some(7)).unwrap()]).join(), Some(7));
    });
}

#[test]
fn eight_runs_take_seven_periods_and_a_panic_ends_them() {
    expecting_unjoined(&[], |pool| {
        for is_rate in [true, false] {
            let (start, mut runs) = (Instant::now(), 0);
            let tick = move || {
                runs += 1;
                if runs == 8 {
                    raise("eighth");
                }
            };
            let handle = match is_rate {
                true => pool.schedule_at_fixed_rate(NOW, TICK, tick),
                false => pool.schedule_with_fixed_delay(NOW, TICK, tick),
            };
            assert_panicked(handle.unwrap().try_join(), "eighth");
            assert!(start.elapsed() >= 7 * TICK && pool.stats().timers == 0);
        }
    });
}

#[test]
fn a_fixed_delay_counts_from_the_end_of_a_run() {
    with_pool(|pool| {
        let (sender, runs) = mpsc::channel();
        let slow = move || {
            let began = Instant::now();
            spin_until(|| began.elapsed() > 2 * TICK);
            _ = sender.send((began, Instant::now()));
        };
        pool.schedule_with_fixed_delay(NOW, TICK, slow).unwrap();
        let runs = Vec::from_iter(runs.iter().take(4));
        assert!(runs.windows(2).all(|pair| pair[1].0 - pair[0].1 >= TICK));
    });
}

#[test]
fn a_periodic_task_can_be_cancelled_while_it_runs() {
    with_pool(|pool| {
        let (began, runs) = (Gate::new(), Counter::default());
        let tick = with!(began, runs => (runs.add(), began.open(), until_cancelled()).2);
        let handle = pool.schedule_at_fixed_rate(NOW, Duration::from_nanos(1), tick).unwrap();
        began.wait();
        assert!(handle.cancel());
        assert_cancelled(handle.try_join());
        assert_eq!((runs.get(), pool.stats().timers), (1, 0));
    });
}

#[test]
fn a_zero_period_is_refused_and_a_huge_one_is_not() {
    with_pool(|pool| {
        let refused = pool.schedule_at_fixed_rate(TICK, NOW, || ()).unwrap_err();
        assert_eq!(
            refused.to_string(),
            "the task was refused: the period must be longer than zero"
        );
        let refused = pool.schedule_with_fixed_delay(TICK, NOW, || ()).unwrap_err();
        assert!(matches!(refused.reason(), RejectReason::ZeroPeriod));

        let runs = Counter::default();
        pool.schedule_at_fixed_rate(NOW, Duration::MAX, with!(runs => _ = runs.add())).unwrap();
        pool.schedule_with_fixed_delay(NOW, Duration::MAX, with!(runs => _ = runs.add())).unwrap();
        spin_until(|| runs.get() == 2);
        pool.schedule(TICK, || ()).unwrap().join();
        assert_eq!(runs.get(), 2);
    });
}

#[test]
fn a_shutdown_runs_a_delayed_task_and_ends_a_periodic_one() {
    with_pool(|pool| {
        let delayed = chain(pool.schedule(BRIEFLY, || 1).unwrap(), 2);
        let never = pool.schedule(Duration::MAX, || ()).unwrap();
        let periodic = pool.schedule_at_fixed_rate(AN_HOUR, TICK, || ()).unwrap();
        pool.shutdown();
        assert_eq!([never.state(), periodic.state()], [TaskState::Cancelled; 2]);
        let refused = pool.schedule(NOW, || 7).unwrap_err();
        assert!(matches!(refused.reason(), RejectReason::ShutDown) && refused.into_task()() == 7);
        drop(pool);
        assert_eq!((delayed.state(), delayed.join()), (TaskState::Succeeded, 3));
    });
}

#[test]
fn a_shutdown_spares_what_a_periodic_task_has_forked() {
    with_pool(|pool| {
        let ((promise, head), (sender, children)) = (promise_in(&pool), mpsc::channel());
        let mut head = Some(head);
        let tick = move || sender.send(chain(head.take().unwrap(), 1)).unwrap();
        let periodic = pool.schedule_at_fixed_rate(NOW, AN_HOUR, tick).unwrap();
        let (child, _busy) = (children.recv().unwrap(), occupy(&pool));
        pool.shutdown();
        promise.complete(1);
        assert_eq!((periodic.state(), child.join()), (TaskState::Cancelled, 2));
    });
}

#[test]
fn a_pool_terminates_once_its_last_timer_is_cancelled() {
    with_pool(|pool| {
        let delayed = pool.schedule(AN_HOUR, || ()).unwrap();
        pool.shutdown();
        assert!(!pool.await_termination(BRIEFLY) && pool.state() == PoolState::Draining);
        assert!(delayed.cancel() && pool.await_termination(FOR_EVER));
    });
}

#[test]
fn shutdown_now_or_the_builders_switch_cancels_the_timers() {
    for is_switched in [true, false] {
        let pool = sized(1).cancel_timers_on_shutdown(is_switched).build().unwrap();
        let delayed = chain(pool.schedule(AN_HOUR, || 1).unwrap(), 2);
        (if is_switched { Pool::shutdown } else { Pool::shutdown_now })(&pool);
        assert!(watchdog(|| pool.await_termination(FOR_EVER)));
        assert_eq!(delayed.state(), TaskState::Cancelled);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn the_timer_thread_starts_on_demand_sleeps_through_and_retires() {
    use std::fs::{read_dir, read_to_string};

    fn status_of_timer_thread() -> Option<String> {
        let threads = read_dir("/proc/self/task").unwrap().flatten();
        let mut statuses = threads.flat_map(|thread| read_to_string(thread.path().join("status")));
        statuses.find(|status| status.contains("-timer\n"))
    }
    let switches = || {
        let status = status_of_timer_thread().filter(|it| it.contains("(sleeping)"))?;
        status.lines().find(|line| line.starts_with("voluntary_ctxt")).map(String::from)
    };
    ws_testkit::in_own_process(|| {
        let pool = sized(1).keep_alive(TICK).build().unwrap();
        assert!(on_worker(&pool, status_of_timer_thread).is_none());
        for _ in 0..2 {
            let far = pool.schedule(AN_HOUR, || ()).unwrap();
            spin_until(|| switches().is_some());
            // A thread that ticked would never keep its count for twenty keep-alives.
            spin_until(|| {
                let before = switches();
                !pool.await_termination(20 * TICK) && before.is_some() && switches() == before
            });
            far.cancel();
            spin_until(|| status_of_timer_thread().is_none());
        }
    });
}
