//! Long chains and wide fans, on stacks that a frame for each task would overflow.

use ws_pool::{all_of, fork, fork_after, fork_async};
use ws_testkit::{raise, watchdog};

use super::*;
use crate::support::*;

const TASKS: usize = 10_000;
const STACK: usize = 192 << 10;

fn on_small_stacks(test: fn(Pool)) {
    for workers in [1, 2] {
        let test = move || test(sized(workers).stack_size(STACK).build().unwrap());
        watchdog(|| {
            std::thread::Builder::new().stack_size(STACK).spawn(test).unwrap().join().unwrap()
        });
    }
}

#[test]
fn a_chain_is_run_by_the_workers_or_by_its_joiner() {
    on_small_stacks(|pool| {
        let (promise, head) = promise_in(&pool);
        let last = chain(head, TASKS);
        promise.complete(0);
        assert_eq!(outcome(last).unwrap(), TASKS);
        let _busy = occupy(&pool);
        assert_eq!(chain(pool.submit(|| 0).unwrap(), TASKS).join(), TASKS);
        assert!(pool.stats().threads_started <= pool.parallelism() as u64);
    });
}

#[test]
fn a_chain_fails_and_is_cancelled_from_either_end() {
    on_small_stacks(|pool| {
        let (promise, head) = promise_in(&pool);
        let last = chain(head.then(|()| raise("head")), TASKS);
        promise.complete(());
        assert_panicked(last.try_join(), "head");

        let (promise, head) = promise_in(&pool);
        let last = chain(head, TASKS);
        assert!(last.cancel());
        drop((last, promise));
    });
}

#[test]
fn an_unfinished_chain_is_dropped_with_its_pool() {
    for_each_kind_of_link(|link| {
        let pool = sized(1).stack_size(STACK).build().unwrap();
        let (_unkept, head) = promise_in(&pool);
        let last = pool.invoke(|| (0..TASKS).fold(head, |last, _| link(last)));
        drop(pool);
        assert_cancelled(last.try_join());
    });
}

#[test]
fn a_chain_of_any_kind_runs() {
    for_each_kind_of_link(|link| {
        let pool = sized(1).stack_size(STACK).build().unwrap();
        let (promise, head) = promise_in(&pool);
        let last = pool.invoke(|| (0..TASKS).fold(head, |last, _| link(last)));
        promise.complete(());
        last.join();
    });
}

type Link = fn(JoinHandle<()>) -> JoinHandle<()>;

fn for_each_kind_of_link(test: fn(Link)) {
    let links: [Link; 3] = [
        |last| last.then(|()| ()),
        |last| fork_after([last.completion()], || ()),
        |last| fork_async(async { last.await.unwrap() }),
    ];
    for link in links {
        let thread = std::thread::Builder::new().stack_size(STACK).spawn(move || test(link));
        watchdog(|| thread.unwrap().join().unwrap());
    }
}

#[test]
fn a_fan_goes_out_and_comes_in() {
    on_small_stacks(|pool| {
        let sum = on_worker(&pool, || {
            let head = fork(|| ());
            let fan = all_of((0..TASKS).map(|n| fork_after([head.completion()], move || n)));
            fan.join().into_iter().sum::<usize>()
        });
        assert_eq!(sum, TASKS * (TASKS - 1) / 2);
    });
}

/// It has more paths than could ever be walked.
#[test]
fn the_joiner_of_a_grid_passes_each_edge_once() {
    on_small_stacks(|pool| {
        let (_busy, runs) = (occupy(&pool), Counter::default());
        let mut row = vec![pool.submit(|| ()).unwrap().completion(); 51];
        for cell in (0..50).flat_map(|_| 1..=50) {
            row[cell] = fork_after(row[cell - 1..=cell].to_vec(), runs.adder()).completion();
        }
        fork_after(row.pop(), || ()).join();
        assert_eq!(runs.get(), 50 * 50);
    });
}

#[test]
fn nested_races_are_won_and_cancelled() {
    on_small_stacks(|pool| {
        let nest = |head| (0..TASKS).fold(head, |last, _| ws_pool::any_of([last]));
        assert_eq!(nest(pool.submit(|| 7).unwrap()).join(), 7);
        let (promise, head) = promise_in(&pool);
        assert!(nest(head).cancel());
        ws_testkit::spin_until(|| promise.is_cancelled());
    });
}

/// Of the futures in between, every third ends at once, and the others sleep.
#[test]
fn a_cancellation_reaches_the_innermost_of_nested_futures() {
    fn nest(depth: usize, innermost: Promise<()>, held: Promise<()>) {
        fork_async(async move {
            if depth == 0 {
                let _held = (innermost.complete(()), held);
                return std::future::pending().await;
            }
            nest(depth - 1, innermost, held);
            if !depth.is_multiple_of(3) {
                std::future::pending::<()>().await;
            }
        });
    }
    on_small_stacks(|pool| {
        let [(innermost, reached), (held, dropped)] = [(); 2].map(|()| promise_in(&pool));
        let root = pool.submit_future(async {
            nest(TASKS, innermost, held);
            std::future::pending::<()>().await;
        });
        reached.join();
        assert!(root.unwrap().cancel());
        assert_cancelled(dropped.try_join());
    });
}

#[test]
fn a_sleeping_future_outlives_its_maker_and_is_cancelled_with_an_ancestor() {
    on_small_stacks(|pool| {
        let [(asleep, is_asleep), (ended, has_ended), (held, dropped)] =
            [(); 3].map(|()| promise_in::<()>(&pool));
        let sleeper = async move {
            let _held = (asleep.complete(()), held);
            std::future::pending::<()>().await;
        };
        let root = pool.submit_future(async {
            _ = fork_async(async { (drop(fork_async(sleeper)), is_asleep.await) }).await;
            ended.complete(());
            std::future::pending::<()>().await;
        });
        has_ended.join();
        assert!(root.unwrap().cancel());
        assert_cancelled(dropped.try_join());
    });
}
