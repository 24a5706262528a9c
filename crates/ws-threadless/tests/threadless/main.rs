//! What a program can do where no thread can start. A panic may abort, so none is provoked.

mod streams;
mod tasks;
mod waiting;

use std::io;

use ws_pool::deque::{ChaseLev, Crossbeam, Locked, Split};
use ws_pool::{Pool, PoolBuilder};

/// WebAssembly refuses threads by itself, and other systems are made to.
fn threadless() -> PoolBuilder {
    if cfg!(target_family = "wasm") {
        return Pool::builder();
    }
    Pool::builder().spawn_handler(|_| Err(io::ErrorKind::Unsupported.into()))
}

/// Calls `test` with a builder for every deque, of pools that want one thread and several.
fn each_builder(test: impl Fn(PoolBuilder)) {
    for parallelism in [1, 4] {
        let builder = || threadless().parallelism(parallelism);
        test(builder().deque(Split::new()));
        test(builder().deque(Split::fenced()));
        test(builder().deque(ChaseLev));
        test(builder().deque(Crossbeam));
        test(builder().deque(Locked));
        test(builder().guests(false));
    }
    #[cfg(all(target_family = "wasm", target_os = "unknown"))]
    {
        #[link(wasm_import_module = "host")]
        unsafe extern "C" {
            /// Counts a test, since the harness cannot print here.
            safe fn passed();
        }
        passed();
    }
}

/// Calls `test` inside each of those pools, and outside any, which leaves it the global one.
fn everywhere(test: impl Fn() + Sync) {
    if cfg!(target_family = "wasm") {
        test();
    }
    each_builder(|builder| {
        let pool = builder.build().unwrap();
        pool.invoke(&test);
        assert_eq!(pool.stats().threads_started, 0);
    });
}

fn fib(n: u32) -> u32 {
    if n < 2 {
        return n;
    }
    let (a, b) = ws_pool::join(|| fib(n - 1), || fib(n - 2));
    a + b
}
