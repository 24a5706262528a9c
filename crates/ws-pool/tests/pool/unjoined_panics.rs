//! A panic that nobody joins.

use std::sync::mpsc;

use tracing::{Event, Level, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use ws_pool::fork;
use ws_testkit::{Drops, Latch, Panics, WORKERS, each_builder, in_own_process, raise};

use crate::support::*;

#[test]
fn the_handler_hears_once_and_no_worker_or_queued_task_is_lost() {
    each_builder(&WORKERS, |builder, workers| {
        let (panics, runs) = (Panics::new(), Counter::default());
        let pool = builder.panic_handler(panics.handler()).build().unwrap();
        let busy = occupy(&pool);
        pool.execute(with!(runs => {
            drop((fork(runs.adder()), fork::<(), _>(|| raise("forked"))));
            raise("executed")
        }))
        .unwrap();
        drop(pool.submit::<(), _>(|| raise("dropped early")).unwrap());
        let late = pool.submit::<(), _>(|| raise("dropped late")).unwrap();
        let shared = pool.submit::<(), _>(|| raise("never awaited")).unwrap().shared();
        let joined = pool.submit::<(), _>(|| raise("joined")).unwrap();
        pool.execute(runs.adder()).unwrap();
        drop(busy);
        assert!(pool.await_quiescence(FOR_EVER));
        drop((late, shared.clone(), shared, joined.try_join()));

        let mut heard = panics.messages();
        heard.sort();
        assert_eq!(heard, ["dropped early", "dropped late", "executed", "forked", "never awaited"]);
        meet(&pool, workers, Latch::meet);
        assert_eq!((runs.get(), pool.stats().threads_started), (2, workers as u64));
    });
}

#[test]
fn a_result_or_a_cancelled_closure_may_panic_as_it_drops() {
    each_builder(&[1], |builder, _| {
        let (panics, drops) = (Panics::new(), Drops::new());
        let pool = builder.panic_handler(panics.handler()).build().unwrap();
        let busy = occupy(&pool);
        drop(pool.submit(with!(drops => drops.bomb())).unwrap());
        let bomb = drops.bomb();
        assert!(pool.submit(|| drop(bomb)).unwrap().cancel());
        drop(busy);
        assert_eq!(on_worker(&pool, || 7), 7);
        drop(pool);
        assert_eq!((panics.messages(), drops.live()), (vec!["bomb".to_owned(); 2], 0));
    });
}

#[test]
fn the_handler_may_panic_too_and_so_may_the_payload() {
    each_builder(&[1], |builder, _| {
        let drops = Drops::new();
        let pool = builder.panic_handler(|payload| std::panic::resume_unwind(payload));
        let pool = pool.build().unwrap();
        pool.execute(with!(drops => raise(drops.bomb()))).unwrap();
        assert_eq!(on_worker(&pool, || 7), 7);
        assert_eq!((drops.dropped(), pool.stats().threads_started), (1, 1));
    });
}

/// Sends each error.
struct Errors(mpsc::Sender<String>);

impl<S: Subscriber> Layer<S> for Errors {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        if *event.metadata().level() == Level::ERROR {
            self.0.send(format!("{event:?}")).unwrap();
        }
    }
}

#[test]
fn by_default_it_is_logged_as_an_error() {
    in_own_process(|| {
        let (sender, errors) = mpsc::channel();
        tracing::subscriber::set_global_default(
            tracing_subscriber::registry().with(Errors(sender)),
        )
        .unwrap();
        sized(1).build().unwrap().execute(|| raise("out of ink")).unwrap();
        let errors = Vec::from_iter(errors.try_iter());
        assert!(matches!(&errors[..], [error] if error.contains("out of ink")), "{errors:?}");
    });
}
