//! `RecursiveTask` and `RecursiveAction`.

use ws_pool::prelude::*;
use ws_testkit::{each_pool, each_pool_of, message, payload_of, raise, watchdog};

use crate::support::*;

#[derive(Clone, Copy, Debug)]
enum Style {
    Pair,
    All,
    Detached,
    Scoped,
}

const STYLES: [Style; 4] = [Style::Pair, Style::All, Style::Detached, Style::Scoped];

#[derive(Clone, Copy)]
struct Fib {
    n: u64,
    style: Style,
    fails_at: Option<u64>,
}

impl RecursiveTask for Fib {
    type Output = u64;

    fn compute(self) -> u64 {
        if Some(self.n) == self.fails_at {
            raise("leaf");
        }
        if self.n < 2 {
            return self.n;
        }
        let [a, b] = [1, 2].map(|less| Self { n: self.n - less, ..self });
        let (a, b) = match self.style {
            Style::Pair => a.join_with(b),
            Style::All => return Self::invoke_all([a, b]).iter().sum(),
            Style::Detached => {
                let (a, b) = (a.fork(), b.fork());
                (a.join(), b.join())
            }
            Style::Scoped => ws_pool::scope(|scope| {
                let a = a.fork_in(scope);
                (b.invoke(), a.join())
            }),
        };
        a + b
    }
}

/// Numbers the slots that it borrows.
struct Fill<'a>(&'a mut [usize], usize, Style);

impl RecursiveAction for Fill<'_> {
    fn compute(self) {
        let Self(slots, first, style) = self;
        if let [slot] = slots {
            return *slot += first;
        }
        let middle = slots.len() / 2;
        let (left, right) = slots.split_at_mut(middle);
        let (left, right) = (Self(left, first, style), Self(right, first + middle, style));
        match style {
            Style::Pair => left.join_with(right),
            Style::All => Self::invoke_all([left, right]),
            _ => ws_pool::scope(|scope| {
                left.fork_in(scope);
                right.invoke();
            }),
        }
    }
}

#[test]
fn every_style_gives_the_same_result_from_a_guest_or_a_worker() {
    each_pool(|pool| {
        for style in STYLES {
            let task = Fib { n: 12, style, fails_at: None };
            assert_eq!(pool.invoke(|| task.invoke()), 144, "{style:?}");
            assert_eq!(on_worker(pool, move || task.compute()), 144, "{style:?}");
        }
    });
}

#[test]
fn every_style_works_outside_every_pool() {
    watchdog(|| {
        for task in STYLES.map(|style| Fib { n: 12, style, fails_at: None }) {
            assert_eq!([task.compute(), task.invoke(), task.fork().join()], [144; 3]);
        }
    });
}

#[test]
fn a_panic_in_a_leaf_climbs_to_the_root() {
    each_pool(|pool| {
        for task in STYLES.map(|style| Fib { n: 7, style, fails_at: Some(0) }) {
            assert_eq!(message(&payload_of(|| pool.invoke(|| task.invoke()))), "leaf");
        }
    });
}

#[test]
fn actions_borrow_and_touch_each_slot_once() {
    each_pool(|pool| {
        for style in [Style::Pair, Style::All, Style::Scoped] {
            let mut slots = [0; 300];
            pool.invoke(|| Fill(&mut slots, 0, style).invoke());
            assert_eq!(slots, std::array::from_fn(|index| index));
        }
    });
}

#[test]
fn a_forked_action_has_run_when_its_join_returns() {
    struct Add(Counter);
    impl RecursiveAction for Add {
        fn compute(self) {
            self.0.add();
        }
    }
    each_pool(|pool| {
        let counter = Counter::default();
        pool.invoke(|| Add(counter.clone()).fork().join());
        assert_eq!(counter.get(), 1);
    });
}

#[test]
fn invoke_all_keeps_the_order_for_any_number_of_tasks() {
    each_pool(|pool| {
        for count in 0..=9 {
            let tasks = (0..count).map(|n| Fib { n, style: Style::Pair, fails_at: None });
            let results = pool.invoke(|| Fib::invoke_all(tasks));
            assert_eq!(results, [0, 1, 1, 2, 3, 5, 8, 13, 21][..count as usize]);
        }
    });
}

#[test]
fn invoke_all_panics_if_any_member_does_once_the_others_have_run() {
    struct Member<'a>(bool, &'a Counter);
    impl RecursiveAction for Member<'_> {
        fn compute(self) {
            if self.0 { raise("member") } else { _ = self.1.add() }
        }
    }
    each_pool(|pool| {
        for failing in 0..5 {
            let finished = Counter::default();
            let members = (0..5).map(|index| Member(index == failing, &finished));
            let payload = payload_of(|| pool.invoke(|| Member::invoke_all(members)));
            assert_eq!((message(&payload).as_str(), finished.get()), ("member", 4));
        }
    });
}

#[test]
fn the_surplus_counts_queued_forks_and_joins() {
    assert_eq!(ws_pool::surplus(), 0);
    each_pool_of(&[1], |pool| {
        pool.invoke(|| {
            assert_eq!(ws_pool::surplus(), 0);
            (0..3).for_each(|_| drop(ws_pool::fork(|| ())));
            assert_eq!(ws_pool::surplus(), 3);
            assert_eq!(ws_pool::join(ws_pool::surplus, ws_pool::surplus), (4, 3));
            pool.help_quiesce();
            assert_eq!(ws_pool::surplus(), 0);
        });
    });
}

#[test]
fn the_surplus_is_negative_while_threads_want_work() {
    each_pool_of(&[8], |pool| assert_eq!(pool.invoke(ws_pool::surplus), -7));
}
