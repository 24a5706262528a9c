//! Each item is dropped exactly once, however a stream ends.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use proptest::prelude::*;
use ws_pool::iter::Source;
use ws_pool::prelude::*;

use crate::support::{Census, Counter, Token, check, dawdle, fail, fails, in_each_pool};

/// A length, and a position in it.
fn positions() -> impl Strategy<Value = (usize, usize)> {
    prop_oneof![1..4_usize, 1..600_usize].prop_flat_map(|len| (Just(len), 0..len))
}

#[test]
fn a_panic_drops_every_item_once() {
    check(16, positions, |(len, bad)| {
        let census = Census::new(len);
        let trip = |token: &Token| if token.id == bad { fail() } else { dawdle(token.id as u32) };
        let owned = || census.tokens().into_par_iter().inspect(trip);
        let made = || (0..len).into_par_iter().map(|id| census.token(id)).inspect(trip);
        let push = |mut all: Vec<_>, token| {
            all.push(token);
            all
        };
        let operations: &[&dyn Fn()] = &[
            &|| owned().for_each(drop),
            &|| drop(owned().collect::<Vec<_>>()),
            &|| drop(made().collect::<Vec<_>>()),
            &|| drop(made().deterministic().collect::<Vec<_>>()),
            &|| drop(made().zip(owned()).collect::<Vec<_>>()),
            &|| drop(owned().filter(|token| token.id % 2 == 0).collect::<Vec<_>>()),
            &|| drop(owned().flat_map(|token| vec![token]).collect::<Vec<_>>()),
            &|| drop(owned().map(Some).collect::<Option<Vec<_>>>()),
            &|| drop(owned().map(|token| (token.id % 5, token)).collect::<HashMap<_, _>>()),
            &|| drop(owned().fold(Vec::new, push).collect::<Vec<_>>()),
            &|| drop(owned().max_by_key(|token| token.id)),
            &|| drop(owned().partition::<Vec<_>, Vec<_>, _>(|token| token.id % 2 == 0)),
            &|| drop(owned().group_by_key(|token| token.id % 5)),
            &|| drop(owned().prefix_scan(|_, token| census.token(token.id))),
            &|| owned().for_each_init(|| census.token(0), |kept, token| *kept = token),
            &|| census.tokens().into_iter().par_bridge().for_each(|token| trip(&token)),
            &|| census.tokens().into_iter().inspect(trip).par_bridge().for_each(drop),
        ];
        for (index, operation) in operations.iter().enumerate() {
            assert!(fails(operation), "operation {index} swallowed the panic");
            census.assert_each_dropped_once();
        }
    });
}

#[test]
fn stopping_early_drops_every_item_once() {
    check(16, positions, |(len, last)| {
        let census = Census::new(len);
        let owned = || census.tokens().into_par_iter().inspect(|token| dawdle(token.id as u32));
        assert_eq!(owned().find_first(|token| token.id >= last).map(|token| token.id), Some(last));
        assert_eq!(owned().zip(0..last).count(), last);
        let vetted = owned().map(|token| if token.id == last { Err(token) } else { Ok(token) });
        assert!(vetted.collect::<Result<Vec<_>, _>>().is_err());
        drop(owned());
        census.assert_each_dropped_once();
    });
}

#[test]
fn a_panicking_destructor_spares_the_other_items() {
    struct Bomb<'a>(Token<'a>);
    impl Drop for Bomb<'_> {
        fn drop(&mut self) {
            if self.0.id == 70 {
                fail();
            }
        }
    }
    in_each_pool(|_| {
        let census = Census::new(100);
        let bombs = || Vec::from_iter(census.tokens().into_iter().map(Bomb)).into_par_iter();
        assert!(fails(|| bombs().for_each(drop)));
        assert!(fails(|| bombs().any(|_| true)));
        census.assert_each_dropped_once();
    });
}

/// Ignores where it is cut, and answers `len` and `into_items` as a script tells it.
#[derive(Clone, Copy)]
struct Liar<'a> {
    script: &'a [usize],
    step: &'a Counter,
    census: &'a Census,
}

impl<'a> Source for Liar<'a> {
    type Item = Token<'a>;

    fn len(&self) -> usize {
        self.script[self.step.bump() % self.script.len()]
    }

    fn split_off(&mut self, _: usize) -> Self {
        *self
    }

    fn into_items(self) -> impl Iterator<Item = Token<'a>> {
        (0..self.len()).map(|_| self.census.token(0))
    }
}

#[test]
fn a_lying_source_cannot_corrupt_a_collection() {
    check(
        32,
        || prop::collection::vec(0..40_usize, 1..4),
        |script| {
            let census = Census::new(1);
            let liar = Liar { script: &script, step: &Counter::default(), census: &census };
            let collected =
                catch_unwind(AssertUnwindSafe(|| liar.into_stream().collect::<Vec<_>>()));
            match collected {
                Ok(tokens) => {
                    assert!(tokens.len() == script[0] && tokens.iter().all(|t| t.id == 0))
                }
                Err(payload) => assert!(payload.downcast::<String>().unwrap().contains("`len`")),
            }
            census.assert_each_dropped_once();
        },
    );
}
