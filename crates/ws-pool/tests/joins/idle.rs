//! Sleeping workers stay asleep.

use std::time::Duration;

use ws_testkit::{Gate, each_builder};

use crate::put_to_sleep;

#[test]
fn one_task_wakes_few_of_many_sleepers() {
    each_builder(&[128], |builder, workers| {
        let pool = builder.build().unwrap();
        put_to_sleep(&pool);
        let (before, ran) = (pool.stats(), Gate::new());
        assert!(before.threads >= workers);

        let opener = ran.clone();
        pool.execute(move || opener.open()).unwrap();
        ran.wait();
        assert!(pool.await_quiescence(Duration::MAX));
        let woken = pool.stats().total().wakeups - before.total().wakeups;
        assert!((1..=4).contains(&woken), "{woken} workers woke");
    });
}

#[test]
#[cfg(target_os = "linux")]
fn no_thread_of_an_idle_pool_is_ever_scheduled() {
    use std::{fs, thread};

    /// Each worker's state, and how often it has left a processor.
    fn workers() -> Vec<String> {
        let tasks = fs::read_dir("/proc/self/task").unwrap();
        let statuses =
            tasks.filter_map(|task| fs::read_to_string(task.ok()?.path().join("status")).ok());
        let is_telling = |line: &&str| line.starts_with("State:") || line.contains("ctxt_switches");
        let of_workers = statuses.filter(|status| status.starts_with("Name:\tws-pool"));
        of_workers.map(|status| status.lines().filter(is_telling).collect()).collect()
    }

    ws_testkit::in_own_process(|| {
        let mut pools = Vec::new();
        each_builder(&ws_testkit::WORKERS, |builder, _| {
            let pool = builder.build().unwrap();
            pool.invoke(|| crate::check_tree(1000));
            put_to_sleep(&pool);
            pools.push(pool);
        });
        let mut asleep = Vec::new();
        ws_testkit::spin_until(|| {
            let earlier = std::mem::replace(&mut asleep, workers());
            earlier == asleep && asleep.iter().all(|worker| worker.contains("(sleeping)"))
        });
        assert!(asleep.len() >= pools.iter().map(|pool| pool.parallelism()).sum());
        thread::sleep(Duration::from_secs(2));
        assert_eq!(workers(), asleep);
    });
}
