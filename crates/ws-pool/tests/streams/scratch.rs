//! Scratch state that is not `Send` is made, used and dropped on one thread.

use std::marker::PhantomData;
use std::thread::{self, ThreadId};

use ws_pool::prelude::*;

use crate::support::{Counter, check, dawdle, fail, fails};

#[derive(Default)]
struct Ledger {
    made: Counter,
    dropped: Counter,
    /// Uses and drops on another thread.
    strays: Counter,
}

struct Local<'a> {
    home: ThreadId,
    ledger: &'a Ledger,
    not_send: PhantomData<*mut ()>,
}

impl<'a> Local<'a> {
    fn new(ledger: &'a Ledger) -> Self {
        ledger.made.bump();
        Self { home: thread::current().id(), ledger, not_send: PhantomData }
    }

    fn touch(&mut self) {
        if thread::current().id() != self.home {
            self.ledger.strays.bump();
        }
    }
}

impl Drop for Local<'_> {
    fn drop(&mut self) {
        self.touch();
        self.ledger.dropped.bump();
    }
}

#[test]
fn scratch_state_stays_on_its_thread_however_the_stream_ends() {
    let inputs = || (300..700_u32, 0..1200_u32);
    check(4, inputs, |(len, bad)| {
        let ledger = &Ledger::default();
        let init = || Local::new(ledger);
        let work = |local: &mut Local<'_>, n: u32| {
            // A thread that waits in a join must not lend the state that it is using a second time.
            let is_bad = ws_pool::join(|| n == bad, || dawdle(n % 100 + 200)).0;
            local.touch();
            if is_bad { fail() } else { n }
        };
        let numbers = || (0..len).into_par_iter();
        let mapped = || numbers().map_init(init, work);
        let streams: [&dyn Fn(); 6] = [
            &|| numbers().for_each_init(init, |local, n| _ = work(local, n)),
            &|| assert!(mapped().collect::<Vec<_>>().into_iter().eq(0..len)),
            &|| assert!(mapped().rev().zip(mapped()).all(|(down, up)| down + up == len - 1)),
            &|| assert_eq!(mapped().chunks(7).flatten().map_init(init, work).count(), len as usize),
            &|| assert_eq!(mapped().find_first(|&n| n == len - 1), Some(len - 1)),
            &|| (0..len).par_bridge().for_each_init(init, |local, n| _ = work(local, n)),
        ];
        for (index, stream) in streams.into_iter().enumerate() {
            assert_eq!(fails(stream), bad < len, "stream {index}");
            assert_eq!(ledger.strays.get(), 0, "stream {index}");
            assert_eq!(ledger.made.get(), ledger.dropped.get(), "stream {index}");
        }
    });
}
