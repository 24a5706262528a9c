//! Every combination of the built-in parts does the same work.

use std::sync::{Arc, Mutex};
use std::thread;

use ws_pool::policy::{
    Adaptive, Exponential, LastVictim, NeverPark, NoBackoff, ParkAtOnce, Probe, RandomStride,
    RoundRobin, Spin, SpinThenPark, VictimPolicy,
};
use ws_pool::{PoolBuilder, invoke_all_settled};
use ws_testkit::{Gate, Latch, each_builder, each_deque, stolen_join};

use crate::{check_tree, occupy};

type Choice = fn(PoolBuilder) -> PoolBuilder;

const VICTIMS: [Choice; 3] = [
    |builder| builder.victim_policy(RandomStride::default()),
    |builder| builder.victim_policy(RoundRobin::default()),
    |builder| builder.victim_policy(LastVictim::default()),
];
const BACKOFFS: [Choice; 3] = [
    |builder| builder.backoff(Spin),
    |builder| builder.backoff(Exponential),
    |builder| builder.backoff(NoBackoff),
];
const PARKINGS: [Choice; 4] = [
    |builder| builder.parking(Adaptive),
    |builder| builder.parking(ParkAtOnce),
    |builder| builder.parking(SpinThenPark::default()),
    |builder| builder.parking(NeverPark),
];

fn exercise(builder: PoolBuilder) {
    let (pool, submitted) = (builder.build().unwrap(), Gate::new());
    pool.invoke(|| {
        stolen_join(|| check_tree(100), || check_tree(100));
        assert!(invoke_all_settled([|| check_tree(20); 8]).iter().all(Result::is_ok));
    });
    let opener = submitted.clone();
    pool.execute(move || opener.open()).unwrap();
    submitted.wait();
    assert!(pool.stats().total().steals > 0);
}

#[test]
fn every_deque_victim_backoff_and_parking() {
    each_deque(|deque| {
        for victim in VICTIMS {
            for backoff in BACKOFFS {
                for parking in PARKINGS {
                    exercise(parking(backoff(victim(deque.builder().parallelism(3)))));
                }
            }
        }
    });
}

/// Prefers the highest seat, and notes each thread that arrives.
#[derive(Clone)]
struct Highest {
    shortlist: usize,
    arrivals: Arc<Mutex<Vec<usize>>>,
}

impl VictimPolicy for Highest {
    fn choose(&mut self, _: Probe) -> usize {
        unreachable!("the pool offers candidates")
    }

    fn choose_among(&mut self, _: Probe, candidates: &[usize]) -> usize {
        assert!(candidates.is_sorted());
        candidates[candidates.len() - 1]
    }

    fn shortlist(&self) -> usize {
        self.shortlist
    }

    fn arrived(&mut self, thief: usize) {
        self.arrivals.lock().unwrap().push(thief);
    }
}

#[test]
fn a_thief_keeps_the_policys_order_unless_that_lets_it_compare() {
    for (shortlist, expected) in [(0, 1), (1, 1), (2, 3), (usize::MAX, 3)] {
        each_builder(&[1], |builder, _| {
            let policy = Highest { shortlist, arrivals: Arc::default() };
            let pool = builder.victim_policy(policy.clone()).max_spares(0).build().unwrap();
            let (worker, robbed, first) = (occupy(&pool, 1), Gate::new(), Mutex::new(None));
            let offer = |jobs: usize, offered: &Latch| {
                let note = || (first.lock().unwrap().get_or_insert(jobs), robbed.open()).1;
                ws_pool::scope(|scope| {
                    (0..jobs).for_each(|_| drop(scope.fork(note)));
                    ws_pool::blocking(|| {
                        offered.count_down();
                        robbed.wait();
                    });
                });
            };
            thread::scope(|threads| {
                // The second guest has the higher seat, and fewer jobs.
                for jobs in [3, 1] {
                    let (pool, offer, offered) = (&pool, &offer, Latch::new(1));
                    let count = offered.clone();
                    threads.spawn(move || pool.invoke(|| offer(jobs, &count)));
                    offered.wait();
                }
                worker.open();
            });
            assert_eq!(*first.lock().unwrap(), Some(expected));
            assert_eq!(policy.arrivals.lock().unwrap()[..3], [0, 1, 2]);
        });
    }
}
