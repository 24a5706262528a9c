//! What a pool tells a `tracing` subscriber.

use std::io;

use tracing::{Event, Level, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use ws_pool::{Pool, PoolBuilder, blocking};
use ws_testkit::{Latch, in_own_process};

use crate::log::Log;

fn one_worker() -> PoolBuilder {
    Pool::builder().parallelism(1).thread_name(|index| format!("w{index}"))
}

/// Blocks a worker and the only spare at once, and drops the pool.
fn saturate() {
    let (pool, both) = (one_worker().max_spares(1).build().unwrap(), Latch::new(2));
    for both in [both.clone(), both.clone()] {
        pool.execute(move || blocking(|| both.meet())).unwrap();
    }
    both.wait();
    assert_eq!(pool.stats().saturations, 1);
}

#[test]
fn workers_spares_saturation_and_shutdown_are_events() {
    in_own_process(|| {
        let log = Log::install();
        saturate();
        let values = |text, field| {
            let mut values = Vec::from_iter(log.find(text).iter().map(|e| e.fields[field].clone()));
            values.sort();
            values
        };
        assert_eq!(values("worker started", "worker"), ["w0", "w1"]);
        assert_eq!(values("worker stopped", "worker"), ["w0", "w1"]);
        assert_eq!(values("compensating", "spare"), ["w1"]);
        assert_eq!(values("saturated", "blocked"), ["2"]);
        assert_eq!(values("shutting down", "cancelling"), ["false"]);
        assert!(log.find("").iter().all(|entry| entry.level == Level::DEBUG));
    });
}

#[test]
fn a_refused_thread_and_an_unjoined_panic_are_louder() {
    in_own_process(|| {
        let log = Log::install();
        let refusing = one_worker().spawn_handler(|_| Err(io::Error::other("no threads today")));
        assert!(refusing.build().unwrap().execute(|| ()).is_err());
        let refusal = log.wait_for("could not start a worker");
        assert_eq!((refusal.level, &*refusal.fields["error"]), (Level::WARN, "no threads today"));

        one_worker().build().unwrap().execute(|| panic!("lost")).unwrap();
        let panic = log.wait_for("panicked");
        assert_eq!((panic.level, &*panic.fields["panic"]), (Level::ERROR, "lost"));
    });
}

#[test]
fn a_subscriber_that_panics_does_not_harm_the_pool() {
    struct Panicking;
    impl<S: Subscriber> Layer<S> for Panicking {
        fn on_event(&self, _: &Event<'_>, _: Context<'_, S>) {
            ws_testkit::raise("from the subscriber");
        }
    }
    in_own_process(|| {
        let subscriber = tracing_subscriber::registry().with(Panicking);
        tracing::subscriber::set_global_default(subscriber).unwrap();
        saturate();
    });
}
