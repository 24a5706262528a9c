//! What a workload needs of a runtime, at no cost that a direct user would not pay.

/// The value that a runtime passes down a recursion: `&mut Scope` for chili, `&Worker` for forte,
/// and `()`, which takes no register, for the rest.
///
/// `Outlives` is never given. It implies `'s: 'a`, which a `for<'a, 's>` bound cannot state.
pub trait Context<'a, 's, Outlives = &'a &'s ()> {
    /// The value's type.
    type Value;
}

/// The context of the runtime `F`.
pub type Cx<'a, 's, F> = <F as Context<'a, 's>>::Value;

/// A two-way fork.
pub trait Fork: for<'a, 's> Context<'a, 's> {
    /// How the two closures fork in their turn: `Self`, except in static partitioning.
    type Inner: Fork;

    /// Runs both closures, perhaps in parallel.
    fn join<A: Send, B: Send>(
        cx: Cx<Self>,
        a: impl FnOnce(Cx<Self::Inner>) -> A + Send,
        b: impl FnOnce(Cx<Self::Inner>) -> B + Send,
    ) -> (A, B);

    /// Reborrows the context for one call.
    fn lend<'a, 's>(cx: &'a mut Cx<'_, 's, Self>) -> Cx<'a, 's, Self>;
}

/// A pool that an outside thread can call into.
pub trait Runtime: Sync {
    /// How work forks inside it.
    type Fork: Fork;

    /// Runs `work` in the pool and waits for it.
    fn enter<R: Send>(&self, work: impl FnOnce(Cx<Self::Fork>) -> R + Send) -> R;
}

/// Implements [`Fork`] for a runtime whose `join` is a free function.
#[macro_export]
macro_rules! impl_fork {
    ($name:ty, $inner:ty, $join:path) => {
        impl $crate::fork::Context<'_, '_> for $name {
            type Value = ();
        }

        impl $crate::fork::Fork for $name {
            type Inner = $inner;

            #[inline(always)]
            fn join<A: Send, B: Send>(
                (): (),
                a: impl FnOnce(()) -> A + Send,
                b: impl FnOnce(()) -> B + Send,
            ) -> (A, B) {
                $join(move || a(()), move || b(()))
            }

            #[inline(always)]
            fn lend<'a, 's>(
                _: &'a mut $crate::fork::Cx<'_, 's, Self>,
            ) -> $crate::fork::Cx<'a, 's, Self> {
            }
        }
    };
}

/// Runs one closure, then the other.
#[derive(Debug)]
pub struct Sequential;

impl_fork!(Sequential, Self, in_turn);

#[inline(always)]
fn in_turn<A, B>(a: impl FnOnce() -> A, b: impl FnOnce() -> B) -> (A, B) {
    (a(), b())
}

/// No pool to enter.
impl Runtime for Sequential {
    type Fork = Self;

    fn enter<R: Send>(&self, work: impl FnOnce(()) -> R + Send) -> R {
        work(())
    }
}
