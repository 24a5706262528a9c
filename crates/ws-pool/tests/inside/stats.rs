//! The counters, and the table that they print as.

use std::time::Duration;

use ws_pool::{Pool, blocking, join};
use ws_testkit::{Gate, Latch, watchdog};

#[test]
fn a_new_pool_prints_an_empty_table() {
    let expected = "\
parallelism 3, threads 0, spares 0, active 0, blocked 0
queued: tasks 0, submissions 0
threads started 0, refused 0, saturations 0, barriers 0

worker  queued  tasks  steals  forced  failed probes  parks  fruitless wake-ups   busy
guests       -      0       0       0              0      0                   0  0.0ns
 total       0      0       0       0              0      0                   0  0.0ns";
    assert_eq!(Pool::builder().parallelism(3).build().unwrap().stats().to_string(), expected);
}

#[test]
fn a_workers_row_shows_its_steals() {
    let pool = Pool::builder().parallelism(2).max_spares(0).build().unwrap();
    watchdog(|| {
        for stolen in [Gate::new(), Gate::new(), Gate::new()] {
            pool.invoke(|| join(|| stolen.wait(), || stolen.open()));
        }
        assert!(pool.await_quiescence(Duration::MAX));
    });
    let stats = pool.stats();
    assert_eq!((stats.total().tasks, stats.total().steals), (3, 3));
    assert!(stats.guests.busy > Duration::ZERO);

    let table = stats.to_string();
    let rows = Vec::from_iter(table.lines().skip(4));
    assert!(rows.iter().all(|row| row.chars().count() == rows[0].len()), "{table}");
    assert_eq!(rows.len(), stats.workers.len() + 3);
    for (row, worker) in rows[1..].iter().zip(&stats.workers) {
        let c = worker.counters;
        let cells =
            Vec::from_iter(row.split_whitespace().map_while(|cell| cell.parse::<u64>().ok()));
        let counts = [c.tasks, c.steals, c.forced_steals, c.failed_probes, c.parks];
        assert_eq!(
            cells,
            [&[worker.index as u64, 0], &counts[..], &[c.fruitless_wakeups]].concat()
        );
    }
}

#[test]
fn the_heading_shows_blocked_threads_spares_and_queues() {
    let pool = Pool::builder().parallelism(1).max_spares(1).build().unwrap();
    let (started, release) = (Latch::new(2), Gate::new());
    let task = || {
        let (started, release) = (started.clone(), release.clone());
        move || {
            blocking(|| {
                started.count_down();
                release.wait();
            });
        }
    };
    let table = watchdog(|| {
        (0..2).for_each(|_| pool.execute(task()).unwrap());
        started.wait();
        (0..3).for_each(|_| pool.execute(|| ()).unwrap());
        pool.stats().to_string()
    });
    release.open();
    let heading = "parallelism 1, threads 2, spares 1, active 0, blocked 2\n\
                   queued: tasks 0, submissions 3\n\
                   threads started 2, refused 0, saturations 1,";
    assert!(table.starts_with(heading), "{table}");
}
