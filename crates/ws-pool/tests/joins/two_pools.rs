//! Calls from one pool into another, and back.

use std::cell::RefCell;

use ws_pool::{Pool, join};
use ws_testkit::{WORKERS, each_deque, stolen_join, tree_sum};

use crate::{check_slow_tree, check_tree};

fn each_pair(sizes: &[usize], test: impl Fn(&Pool, &Pool)) {
    each_deque(|deque| {
        for &workers in sizes {
            for guests in [[true, true], [true, false], [false, true], [false, false]] {
                let [a, b] = guests.map(|guests| {
                    deque.builder().parallelism(workers).guests(guests).build().unwrap()
                });
                test(&a, &b);
            }
        }
    });
}

#[test]
fn a_thread_local_stays_borrowed_across_a_call_into_another_pool() {
    thread_local!(static BUFFER: RefCell<Vec<u64>> = const { RefCell::new(Vec::new()) });
    each_pair(&WORKERS, |a, b| {
        let job = |number| {
            BUFFER.with_borrow_mut(|buffer| {
                buffer.push(number);
                b.invoke(|| check_slow_tree(4));
                b.submit(|| check_tree(4)).unwrap().join();
                buffer.pop().unwrap()
            })
        };
        assert_eq!(a.invoke(|| tree_sum(0..20, &job)), 190);
    });
}

#[test]
fn calls_go_back_and_forth() {
    fn bounce(here: &Pool, there: &Pool, depth: u32) -> u32 {
        here.invoke(|| {
            assert!(here.is_current() && !there.is_current());
            let half = || if depth == 0 { 1 } else { bounce(there, here, depth - 1) };
            let (left, right) = join(half, half);
            assert!(here.is_current());
            left + right
        })
    }
    each_pair(&WORKERS, |a, b| assert_eq!(bounce(a, b, 4), 32));
}

#[test]
fn a_thief_in_the_second_pool_calls_back_into_the_first() {
    each_deque(|deque| {
        for (guests, spares) in [(true, 0), (true, 1), (false, 1), (false, 0)] {
            let a =
                deque.builder().parallelism(1).guests(guests).max_spares(spares).build().unwrap();
            let b = deque.builder().parallelism(2).build().unwrap();
            let halves = a.invoke(|| b.invoke(|| stolen_join(|| 1, || a.invoke(|| 2))));
            assert_eq!(halves, (1, 2));
        }
    });
}

#[test]
fn a_fork_from_another_pool_runs_in_the_pool_of_its_scope() {
    each_pair(&[1, 2], |a, b| {
        let mut ran_in_a = [false; 8];
        a.invoke(|| {
            ws_pool::scope(|scope| {
                for slot in &mut ran_in_a {
                    b.invoke(|| drop(scope.fork(|| *slot = a.is_current())));
                }
            });
        });
        assert_eq!(ran_in_a, [true; 8]);
    });
}

#[test]
fn a_task_may_drop_its_own_pool_on_a_thread_of_another() {
    each_deque(|deque| {
        let [a, b] = [1, 2].map(|workers| deque.builder().parallelism(workers).build().unwrap());
        let (send_pool, own_pool) = std::sync::mpsc::channel::<Pool>();
        let task = a.submit(move || {
            let a = own_pool.recv().unwrap();
            b.invoke(|| stolen_join(|| 1, || drop(a)).0)
        });
        send_pool.send(a).unwrap();
        assert_eq!(task.unwrap().join(), 1);
    });
}
