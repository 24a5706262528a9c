//! LIFO, FIFO, and fairness to outside work.

use std::sync::{Arc, mpsc};

use ws_pool::{Order, Pool, fork};
use ws_testkit::{Gate, Latch, WORKERS, each_builder, each_deque};

use crate::support::*;

const ORDERS: [Order; 2] = [Order::Lifo, Order::Fifo];

#[test]
fn the_default_is_lifo_and_one_call_gives_fifo() {
    assert_eq!([Pool::new().order(), Pool::new_fifo().order()], ORDERS);
    assert_eq!(Pool::new_fifo().parallelism(), std::thread::available_parallelism().unwrap().get());
}

#[test]
fn a_worker_runs_its_own_forks_in_the_pools_order() {
    each_deque(|deque| {
        for (order, expected) in ORDERS.into_iter().zip([[3, 2, 1, 0], [0, 1, 2, 3]]) {
            let pool = deque.builder().parallelism(1).order(order).build().unwrap();
            let (sender, receiver) = mpsc::channel();
            let fork_one = move |n| drop(fork(with!(sender => sender.send(n))));
            pool.execute(|| (0..4).for_each(fork_one)).unwrap();
            assert_eq!(Vec::from_iter(receiver), expected);
        }
    });
}

#[test]
fn submissions_start_oldest_first() {
    each_builder(&[1], |builder, _| {
        let (pool, turns) = (builder.build().unwrap(), Counter::default());
        let busy = occupy(&pool);
        let handles = [(); 100].map(|()| pool.submit(with!(turns => turns.add())).unwrap());
        drop(busy);
        assert_eq!(handles.map(|handle| outcome(handle).unwrap()), std::array::from_fn(|n| n));
    });
}

#[test]
fn a_fifo_worker_joins_out_of_turn() {
    each_builder(&[1], |builder, _| {
        let pool = builder.order(Order::Fifo).build().unwrap();
        let turns = on_worker(&pool, || {
            let turns = Counter::default();
            let [older, newer] = [(); 2].map(|()| fork(with!(turns => turns.add())));
            [newer.join(), older.join(), fib(10) as usize]
        });
        assert_eq!(turns, [0, 1, 55]);
    });
}

fn refork_until(stop: Gate) {
    if !stop.is_open() {
        drop(fork(|| refork_until(stop)));
    }
}

#[test]
fn a_submission_starts_soon_though_every_worker_keeps_forking() {
    for order in ORDERS {
        each_builder(&WORKERS, |builder, workers| {
            let pool = Arc::new(builder.order(order).build().unwrap());
            let (go, stop) = (Latch::new(workers + 1), Gate::new());
            for _ in 0..workers {
                start(&pool, with!(go, stop => (go.meet(), refork_until(stop))));
            }
            // Whichever worker takes it has run only so many tasks, however the system schedules.
            let tasks_before = pool.submit(with!(pool => {
                stop.open();
                pool.stats().workers[ws_pool::worker_index().unwrap()].counters.tasks
            }));
            go.count_down();
            let tasks_before = outcome(tasks_before.unwrap()).unwrap();
            assert!(tasks_before <= 64, "{order:?}: it waited for {tasks_before} tasks");
            assert!(pool.await_quiescence(FOR_EVER));
        });
    }
}

#[test]
fn an_outside_callers_forks_start_though_every_worker_keeps_forking() {
    for order in ORDERS {
        each_builder(&WORKERS, |builder, workers| {
            let (pool, stop) = (builder.order(order).build().unwrap(), Gate::new());
            (0..workers).for_each(|_| drop(start(&pool, with!(stop => refork_until(stop)))));
            pool.invoke(|| drop(fork(with!(stop => stop.open()))));
            stop.wait();
        });
    }
}
