//! Models of `OnceBox`. Loom reports contents that are read before they are published, and leaks.
#![cfg(loom)]

use loom::sync::Arc;
use loom::thread;
use ws_sync::{OnceBox, UnsafeCell};

struct Contents {
    maker: UnsafeCell<u8>,
    _must_not_leak: Arc<()>,
}

// SAFETY: `maker` is written only before the contents are shared.
unsafe impl Sync for Contents {}

impl Contents {
    fn made_by(maker: u8) -> Self {
        Self { maker: UnsafeCell::new(maker), _must_not_leak: Arc::new(()) }
    }

    fn maker(&self) -> u8 {
        // SAFETY: nobody writes any more.
        self.maker.with(|maker| unsafe { *maker })
    }
}

/// This thread fills the box as maker 1, while another runs `rival`.
fn race(rival: fn(&OnceBox<Contents>) -> Option<u8>) {
    loom::model(move || {
        let once = std::sync::Arc::new(OnceBox::default());
        let rival = thread::spawn({
            let once = once.clone();
            move || rival(&once)
        });
        let winner = once.get_or_init(|| Contents::made_by(1)).maker();
        let seen = rival.join().unwrap();
        assert!(seen.is_none_or(|seen| seen == winner), "two boxes were published");
    });
}

#[test]
fn get_sees_nothing_or_the_whole_value() {
    race(|once| once.get().map(Contents::maker));
}

#[test]
fn racing_makers_agree_on_a_winner() {
    race(|once| Some(once.get_or_init(|| Contents::made_by(0)).maker()));
}
