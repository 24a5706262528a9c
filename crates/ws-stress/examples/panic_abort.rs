//! Cancellation where nothing can unwind. Run it with `--profile abort`.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ws_pool::prelude::*;
use ws_pool::{Cancelled, cancellation_point, is_cancelled, try_scope, uncancellable};

fn main() -> Result<(), &'static str> {
    if cfg!(panic = "unwind") {
        return Err("this checks a build in which panics abort: pass `--profile abort`");
    }
    for parallelism in [1, 4] {
        let pool = ws_pool::Pool::builder().parallelism(parallelism).build().expect("valid");
        let has_failed = AtomicBool::new(false);
        let outcome: Result<(), _> = pool.invoke(|| {
            try_scope(|scope| {
                let fail_once = |_| {
                    if !has_failed.swap(true, Relaxed) {
                        _ = scope.fork(|| Err::<(), _>("failed")).try_join();
                    }
                };
                let endless = (0..usize::MAX).into_par_iter();
                assert!(endless.until_cancelled().map(fail_once).count() > 0);

                assert_eq!(
                    (0..9).into_par_iter().cancellable().sum::<Result<u8, _>>(),
                    Err(Cancelled)
                );
                cancellation_point();
                assert!(is_cancelled() && !uncancellable(is_cancelled));
                assert_eq!((0..1000).into_par_iter().count(), 1000);
                assert!(ws_pool::fork(is_cancelled).join());
                Ok(())
            })
        });
        assert_eq!(outcome, Err("failed"));
    }
    println!("cancellation works where panics abort");
    Ok(())
}
