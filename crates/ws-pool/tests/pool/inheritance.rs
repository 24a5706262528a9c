//! A pool's threads are like its builder, whichever thread starts them.

use std::sync::mpsc;
use std::time::Duration;
use std::{fs, thread};

use ws_pool::{Pool, PoolBuilder, WorkerThread, global};
use ws_testkit::{Latch, in_own_process, spin_until};

use crate::attributes::*;
use crate::support::*;

/// Runs `code` on a new thread, after `change`.
fn after<T: Send>(change: fn(), code: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| scope.spawn(|| (change(), code()).1).join().unwrap())
}

/// Each test changes only the threads that it starts, unless it has its own process.
fn each_change(test: impl Fn(&str, fn())) {
    for &(name, change) in CHANGES {
        if after(change, attributes) == attributes() {
            eprintln!("skipped: this system does not let a thread change its {name}");
        } else {
            ws_testkit::watchdog_for(name, || test(name, change));
        }
    }
}

fn can_undo(name: &str) -> bool {
    match name {
        "nice value" | "idle policy" => may_raise_priority(),
        // A worker must not take a signal that its starter keeps for `sigwait`.
        "signal mask" => false,
        _ => true,
    }
}

fn pin_worker(builder: PoolBuilder) -> PoolBuilder {
    builder.on_thread_start(|index| (index == 0).then(pin).unwrap_or_default())
}

#[test]
fn a_worker_is_not_like_the_submitter_that_started_it() {
    each_change(|name, change| {
        let pool = sized(1).build().unwrap();
        let (before, worker, now) =
            after(change, || (attributes(), on_worker(&pool, attributes), attributes()));
        assert_eq!(before, now, "the submitter has been changed");
        assert_eq!(worker, if can_undo(name) { attributes() } else { before });
    });
}

#[test]
fn a_worker_is_as_the_builder_was() {
    each_change(|_, change| {
        let (pool, builder) = after(change, || (sized(1).build().unwrap(), attributes()));
        assert_eq!(on_worker(&pool, attributes), builder);
    });
}

#[test]
fn a_spare_is_not_like_the_task_that_blocked() {
    each_change(|name, change| {
        let pool = sized(1).build().unwrap();
        let (task, spare) = on_worker(&pool, move || {
            change();
            let (sender, seen) = mpsc::channel();
            ws_pool::fork(move || sender.send(attributes()));
            (attributes(), ws_pool::blocking(|| seen.recv().unwrap()))
        });
        assert_eq!(spare, if can_undo(name) { attributes() } else { task });
    });
}

#[test]
fn a_start_hook_pins_its_own_worker_and_no_other() {
    ws_testkit::watchdog(|| {
        let pool = pin_worker(sized(2)).build().unwrap();
        let task = || (affinity(0), outcome(ws_pool::fork(|| affinity(0))).unwrap());
        let (first, second) = after(pin, || on_worker(&pool, task));
        assert_eq!((first.len(), second), (1, affinity(0)));
    });
}

#[test]
fn a_spawn_handlers_threads_are_left_as_it_made_them() {
    each_change(|_, change| {
        let spawn = move |worker: WorkerThread| {
            thread::Builder::new().spawn(move || (change(), worker.run())).map(drop)
        };
        let pool = sized(1).spawn_handler(spawn).build().unwrap();
        assert_eq!(on_worker(&pool, attributes), after(change, attributes));
    });
}

#[test]
fn the_monitor_is_not_like_the_first_guest() {
    in_own_process(|| {
        let pool = sized(1).detect_blocking(Duration::from_millis(1)).build().unwrap();
        after(pin, || pool.invoke(|| ()));
        let name = |id| fs::read_to_string(format!("/proc/self/task/{id}/comm"));
        let is_monitor = |id| name(id).is_ok_and(|name| name == "ws-pool-monitor\n");
        spin_until(|| thread_ids().into_iter().any(is_monitor));
        let monitor = thread_ids().into_iter().find(|&id| is_monitor(id)).unwrap();
        assert_eq!(affinity(monitor), affinity(0));
    });
}

#[test]
fn the_global_pool_is_not_like_its_first_user() {
    in_own_process(|| {
        let change = || {
            let is_followed = |name| ["signal mask", "timer slack", "memory policy"].contains(name);
            let changes = CHANGES.iter().filter(|(name, _)| can_undo(name) && !is_followed(name));
            changes.filter(|(name, _)| *name != "real-time policy").for_each(|change| change.1());
        };
        assert_eq!(after(change, || on_worker(global(), attributes)), attributes());
    });
}

#[test]
fn the_global_pool_is_not_confined_by_a_pinned_main_thread() {
    in_own_process(|| {
        let everywhere = affinity(0);
        if own_id() != main_id() {
            set_affinity(main_id(), &everywhere[..1]);
        }
        assert_eq!(on_worker(global(), || affinity(0)), everywhere);
    });
}

/// Does what `taskset -a` and `renice` do, and returns what a thread then has.
fn confine_process() -> (Vec<usize>, i32) {
    let (only, nicer) = (affinity(0)[..1].to_vec(), (nice() + 3).min(19));
    for id in thread_ids() {
        set_affinity(id, &only);
        set_nice(id, nicer);
    }
    (only, nicer)
}

#[test]
fn a_change_to_the_whole_process_reaches_later_workers() {
    in_own_process(|| {
        let [unused, used] = [(); 2].map(|()| sized(2).build().unwrap());
        on_worker(&used, || ());
        let expected = confine_process();
        let look = || (affinity(0), nice());
        assert_eq!(after(|| (), || on_worker(&unused, look)), expected);
        let latch = Latch::new(2);
        let tasks =
            [(); 2].map(|()| used.submit(with!(latch => (latch.meet(), look()).1)).unwrap());
        assert_eq!(tasks.map(|task| outcome(task).unwrap()), [expected.clone(), expected]);
    });
}

#[test]
fn a_change_to_the_main_thread_alone_does_not() {
    in_own_process(|| {
        let (pool, everywhere) = (sized(2).build().unwrap(), affinity(0));
        let _first = start(&pool, until_cancelled);
        set_affinity(main_id(), &everywhere[..1]);
        set_affinity(0, &everywhere[..1]);
        assert_eq!(on_worker(&pool, || affinity(0)), everywhere);
        pool.shutdown_now();
    });
}

#[test]
fn a_worker_that_is_stuck_with_its_starters_priority_makes_way() {
    in_own_process(|| {
        give_up_privileges();
        for change in [be_nice, be_idle] {
            let pool = sized(1).keep_alive(Duration::from_secs(3600)).build().unwrap();
            assert_eq!(after(change, || on_worker(&pool, attributes)), after(change, attributes));
            spin_until(|| pool.stats().threads == 0);
            assert_eq!(on_worker(&pool, attributes), attributes());
        }
    });
}

#[test]
fn an_unprivileged_pool_undoes_everything_else() {
    in_own_process(|| {
        give_up_privileges();
        a_worker_is_not_like_the_submitter_that_started_it();
    });
}

#[test]
fn a_thread_that_starts_the_workers_passes_on_even_what_cannot_be_undone() {
    in_own_process(|| {
        give_up_privileges();
        let (sender, workers) = mpsc::channel::<WorkerThread>();
        thread::spawn(|| workers.into_iter().for_each(|worker| _ = thread::spawn(|| worker.run())));
        let spawn = move |worker| sender.send(worker).map_err(std::io::Error::other);
        let pool = sized(1).spawn_handler(spawn).build().unwrap();
        assert_eq!(after(be_nice, || on_worker(&pool, attributes)), attributes());
    });
}

#[test]
fn threads_that_are_alike_need_no_call_that_a_sandbox_might_forbid() {
    in_own_process(|| {
        let earlier = Pool::new();
        kill_process_on(&[
            libc::SYS_sched_setaffinity,
            libc::SYS_sched_setscheduler,
            libc::SYS_setpriority,
            libc::SYS_ioprio_get,
            libc::SYS_ioprio_set,
            libc::SYS_get_mempolicy,
            libc::SYS_set_mempolicy,
        ]);
        for pool in [&earlier, &Pool::new(), global()] {
            assert_eq!(on_worker(pool, || fib(15)), 610);
        }
    });
}
