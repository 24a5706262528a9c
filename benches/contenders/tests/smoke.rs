//! Runs every row at a tiny size through the real harness, on each Rust contender.
#![cfg(feature = "ws-pool")]

use ws_bench::contender::{Contender, INSTRUMENTS, parts};
use ws_bench::measure::{Case, Effort};
use ws_bench::report::Outcome;
use ws_bench::rows::{Figure, ROWS, Row};

macro_rules! contender {
    ($name:literal) => {
        Contender::new($name, env!(concat!("CARGO_BIN_EXE_contender-", $name)))
    };
}

fn row(name: &str) -> &'static Row {
    ROWS.iter().find(|row| row.name == name).unwrap()
}

fn case(row: &Row, size: usize, threads: usize) -> Case<'_> {
    Case::new(&contender!("sequential"), row, size, threads).unwrap()
}

#[track_caller]
fn assert_measured(row: &Row, outcome: &Outcome) {
    for figure in row.figures {
        let needs_linux = matches!(
            figure,
            Figure::IdleCpu | Figure::Cpu | Figure::PeakMemory | Figure::TaskBytes
        );
        let expected = usize::from(cfg!(target_os = "linux") || !needs_linux);
        assert_eq!(outcome.samples(figure.key()).len(), expected, "{}: {outcome:?}", row.name);
    }
}

#[test]
fn every_contender_agrees_with_sequential_code() {
    let contenders = [
        contender!("ws-pool"),
        contender!("rayon"),
        contender!("chili"),
        contender!("static"),
        contender!("threadpool"),
    ];
    for row in ROWS {
        // Two hundred sleeps are over sooner on many threads.
        let threads = if row.name == "blocking" { 64 } else { 2 };
        let outcomes = case(row, row.test_size, threads).measure(&contenders, Effort::LEAST);
        for (column, outcome) in outcomes.iter().enumerate() {
            if column < 2 || !matches!(outcome, Outcome::Unsupported) {
                assert_measured(row, outcome);
            }
        }
    }
}

#[test]
fn ws_pool_takes_every_setting_that_the_harness_offers() {
    let settings = parts().chain(INSTRUMENTS.iter().map(|&name| name.to_owned()));
    let variants: Vec<_> = settings.map(|one| contender!("ws-pool").with(vec![one])).collect();
    for outcome in case(row("fib"), 12, 2).measure(&variants, Effort::LEAST) {
        assert_measured(row("fib"), &outcome);
        assert_eq!(outcome.samples("steals").len(), 1);
    }
}

#[test]
fn the_recursions_give_their_known_answers() {
    let answer = |name, size| case(row(name), size, 1).expected;
    assert_eq!(answer("fib", 20), 6765);
    assert_eq!(answer("queens", 8), 92);
    assert_eq!(answer("skynet", 1000), 499_500);
    assert_eq!(answer("tree-pre-order", 3), 3 + 2 * 2 + 4);
    assert_eq!(answer("tree-post-order", 3), 3 + 2 * 2 + 4);
    assert_eq!(answer("merge-sort", 1001), answer("sort", 1001));
}

#[test]
fn a_wrong_answer_is_a_failure() {
    let case = Case { expected: 56, ..case(row("fib"), 10, 2) };
    let outcomes = case.measure(&[contender!("rayon")], Effort::LEAST);
    assert!(matches!(&outcomes[0], Outcome::Failed(why) if why == "wrong answer: 55, not 56"));
}

#[test]
fn a_contender_that_dies_leaves_the_others_running() {
    let contenders = [contender!("ws-pool").with(vec!["nonsense".to_owned()]), contender!("rayon")];
    let outcomes = case(row("fib"), 10, 2).measure(&contenders, Effort::LEAST);
    assert!(matches!(&outcomes[0], Outcome::Failed(why) if why.starts_with("it ended")));
    assert_measured(row("fib"), &outcomes[1]);
}

#[test]
fn counters_can_be_taken_with_every_worker_started() {
    let contender = contender!("ws-pool").with(vec!["start-all".to_owned()]);
    let outcomes = case(row("fib"), 1, 8).measure(&[contender], Effort::LEAST);
    assert_eq!(outcomes[0].samples("threads"), [8.0]);
}

#[test]
#[cfg(feature = "service")]
fn every_server_answers_every_request() {
    use ws_bench::service::measure::{self, BATCHES, Effort, SERVERS};

    let effort = Effort { rounds: 1, requests: 2 };
    let run = measure::run(&contender!("service"), 100, 2, effort).unwrap();
    for (server, batch) in SERVERS.into_iter().flat_map(|server| BATCHES.map(|b| (server, b))) {
        assert_eq!(run.values(server, batch, "latency").len(), 2);
        assert_eq!(run.values(server, "idle", "latency").len(), 2);
        assert_eq!(run.values(server, &format!("{batch}-alone"), "request_leaves"), [0.0]);
    }
}

#[test]
#[should_panic = "wrong sum"]
fn a_server_that_skips_a_leaf_is_caught() {
    use ws_bench_contenders::{protocol, service};

    let workload = "stream-alone".to_owned();
    let request = protocol::Request { workload, size: 100, threads: 1, settings: Vec::new() };
    service::sampler(&request, |job| {
        job.run(|job| job.leaves.clone().skip(1).map(|number| job.leaf(number)).sum());
    });
}
