//! Every combination of the built-in parts does the same work.

use ws_pool::policy::{
    Exponential, LastVictim, NeverPark, NoBackoff, ParkAtOnce, RandomStride, RoundRobin, Spin,
    SpinThenPark,
};
use ws_pool::{PoolBuilder, invoke_all_settled};
use ws_testkit::{Gate, each_deque, stolen_join};

use crate::check_tree;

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
const PARKINGS: [Choice; 3] = [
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
