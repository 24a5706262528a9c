use ws_pool::{PoolState, TaskState};
use ws_testkit::{Drops, each_pool_of, raise, spin_until, watchdog};

use super::*;

#[test]
fn a_timeout_stops_running_work_and_says_so() {
    for work in ENDLESS {
        each_pool_of(&[1, 3], |pool| {
            let request = pool.task().timeout(BRIEFLY);
            assert_timed_out(outcome(request.submit(move || work(&|| ())).unwrap()));
            assert_timed_out(request.invoke(|| work(&|| ())));
        });
    }
    assert_eq!(JoinError::TimedOut.to_string(), "the task timed out");
}

#[test]
fn a_continuation_of_a_task_that_timed_out_says_so_too() {
    each_pool_of(&[1, 3], |pool| {
        let late = pool.task().timeout(BRIEFLY).submit(|| stream(&|| ())).unwrap();
        assert_timed_out(outcome(late.then(|()| 1).then(|n| n + 1)));
    });
}

#[test]
fn a_task_that_stops_by_the_clock_hears_of_its_deadline_at_once() {
    let work = || {
        let deadline = ws_pool::deadline().unwrap();
        while std::time::Instant::now() < deadline {}
        ws_pool::check_cancelled()
    };
    each_pool_of(&[1], |pool| {
        let request = pool.task().timeout(Duration::from_millis(2));
        for _ in 0..10 {
            assert_timed_out(request.invoke(work));
            assert_timed_out(outcome(request.submit(move || ws_pool::fork(work).join()).unwrap()));
        }
    });
}

#[test]
fn a_queued_task_times_out_on_time_and_frees_its_place() {
    watchdog(|| {
        let (pool, drops) = (sized(1).submission_capacity(1).build().unwrap(), Drops::new());
        let _occupied = occupy(&pool);
        for timeout in [Duration::ZERO, BRIEFLY] {
            let held = drops.track();
            let queued = pool.task().timeout(timeout).try_submit(move || -> () { raise(held) });
            assert_timed_out(outcome(queued.unwrap()));
            spin_until(|| pool.stats().queued_submissions == 0);
            assert_eq!(drops.live(), 0);
        }
        let queue = pool.stats().priority(Priority::Normal);
        assert!((queue.started, queue.abandoned) == (0, 2) && queue.longest_wait > Duration::ZERO);
    });
}

#[test]
fn an_invocation_that_waits_for_a_worker_times_out_on_time() {
    watchdog(|| {
        let (entries, drops) = (Counter::default(), Drops::new());
        let builder = sized(1).guests(false).max_spares(0);
        let pool = builder.on_guest_enter(with!(entries => _ = entries.add())).build().unwrap();
        let occupied = occupy(&pool);
        for priority in [Priority::Low, Priority::Normal, Priority::High] {
            for timeout in [Duration::ZERO, BRIEFLY] {
                let (request, held) = (at(&pool, priority).timeout(timeout), drops.track());
                assert_timed_out::<()>(request.max_threads(1).invoke(move || raise(held)));
            }
        }
        assert_eq!((drops.live(), entries.get()), (0, 0));
        drop(occupied);
        for work in ENDLESS {
            assert_timed_out(pool.task().timeout(BRIEFLY).invoke(|| work(&|| ())));
        }
        assert!(pool.await_quiescence(FOR_EVER));
    });
}

#[test]
fn a_task_whose_time_is_up_never_starts() {
    each_pool_of(&[2], |pool| {
        let request = pool.task().timeout(Duration::ZERO);
        assert_timed_out::<()>(request.invoke(|| raise("started")));
        assert_timed_out::<()>(request.submit(|| raise("started")).unwrap().try_join());
    });
}

#[test]
fn the_deadline_reaches_descendants_that_outlive_the_task_and_its_pool_but_not_a_shield() {
    each_pool_of(&[3], |pool| {
        let (sender, handles) = std::sync::mpsc::channel();
        let work = || {
            let running = ws_pool::fork(until_cancelled);
            let ends = running.completion();
            let is_spared = move || (spin_until(|| ends.is_finished()), !ws_pool::is_cancelled()).1;
            sender.send((running, ws_pool::uncancellable(|| ws_pool::fork(is_spared)))).unwrap();
        };
        // It is tried again only if its time was up before it began.
        let (running, shielded) = loop {
            _ = sized(1).build().unwrap().task().timeout(4 * BRIEFLY).invoke(|| pool.invoke(work));
            if let Ok(handles) = handles.try_recv() {
                break handles;
            }
        };
        outcome(running).unwrap();
        assert!(outcome(shielded).unwrap());
    });
}

#[test]
fn the_dependents_of_a_request_that_was_told_are_skipped_though_its_handle_is_gone() {
    each_pool_of(&[1], |pool| {
        let busy = occupy(pool);
        let request = pool.task().timeout(4 * BRIEFLY).submit(until_cancelled).unwrap();
        let dependent = ws_pool::fork_after([request.completion()], || ());
        drop((request, busy));
        assert_cancelled(outcome(dependent));
    });
}

#[test]
fn the_error_names_the_first_cause_and_passes_to_a_continuation() {
    each_pool_of(&[2], |pool| {
        let (brief, long) = (pool.task().timeout(BRIEFLY), pool.task().timeout(AN_HOUR));
        assert_timed_out(brief.submit(until_cancelled).unwrap().then(|()| 1).try_join());
        let cancelled = long.submit(until_cancelled).unwrap();
        cancelled.cancel();
        assert_cancelled(cancelled.try_join());
        assert!(matches!(long.invoke(|| -> () { raise("own") }), Err(JoinError::Panicked(_))));

        assert_timed_out(brief.invoke(|| assert_cancelled(long.invoke(until_cancelled))));
        assert_timed_out(long.invoke(|| brief.invoke(until_cancelled)).unwrap());
    });
}

#[test]
fn a_deadline_that_is_far_off_holds_up_no_drop_and_is_no_scheduled_task() {
    for timeout in [AN_HOUR, Duration::MAX, Duration::from_secs(1 << 40)] {
        each_pool_of(&[1], |pool| {
            assert_eq!(pool.task().timeout(timeout).invoke(|| 7).unwrap(), 7)
        });
        watchdog(|| {
            let pool = sized(2).build().unwrap();
            let kept = pool.task().timeout(timeout).submit(|| 7).unwrap();
            assert_eq!(pool.stats().timers, 0);
            drop(pool);
            assert_eq!(kept.join(), 7);
        });
    }
}

#[test]
fn deadlines_hold_while_a_pool_drains_and_after_it_has_ended() {
    watchdog(|| {
        let pool = sized(1).cancel_timers_on_shutdown(true).build().unwrap();
        let running = pool.task().timeout(4 * BRIEFLY).submit(until_cancelled).unwrap();
        pool.shutdown();
        assert_timed_out(outcome(running));
        assert!(pool.await_termination(FOR_EVER) && pool.state() == PoolState::Terminated);
        assert_timed_out(pool.task().timeout(BRIEFLY).invoke(until_cancelled));
    });
}

#[test]
fn shutdown_now_drops_queued_requests_of_every_priority() {
    watchdog(|| {
        let pool = sized(1).max_spares(0).build().unwrap();
        let _occupied = occupy(&pool);
        let all = [Priority::Low, Priority::Normal, Priority::High];
        let queued = all.map(|it| at(&pool, it).timeout(AN_HOUR).submit(|| ()).unwrap());
        pool.shutdown_now();
        assert!(queued.iter().all(|handle| handle.state() == TaskState::Cancelled));
        assert_eq!(pool.stats().queued_submissions, 0);
    });
}

#[test]
fn a_guard_cancels_when_dropped_and_is_otherwise_a_handle() {
    each_pool_of(&[2], |pool| {
        let guard = begin(pool.task(), || stream(&|| ())).cancel_on_drop();
        let (completion, guard) = (guard.completion(), guard.join_timeout(BRIEFLY).unwrap_err());
        drop(guard);
        spin_until(|| completion.state() == TaskState::Cancelled);

        let guarded = || pool.submit(|| 7).unwrap().cancel_on_drop();
        assert_eq!((guarded().join(), pollster::block_on(guarded()).unwrap()), (7, 7));
        assert_eq!(guarded().into_inner().join(), 7);
    });
}
