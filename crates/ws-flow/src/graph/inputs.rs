//! Typed handles to nodes, and the collections of them that a node can depend on.

use std::any::Any;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;

pub(super) use sealed::Key;
use sealed::Sealed;

mod sealed {
    pub trait Sealed {}

    /// A handle without its type.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Key {
        /// The graph's number, or for a grown node the run's.
        pub(crate) owner: u32,
        pub(crate) index: u32,
    }
}

/// A handle to a node of a [`Graph`](super::Graph), whose value is a `T`.
pub struct Node<T>(Key, PhantomData<fn() -> T>);

impl<T> Node<T> {
    pub(super) fn new(key: Key) -> Self {
        Self(key, PhantomData)
    }

    pub(super) fn key(self) -> Key {
        self.0
    }

    pub(super) fn index(self) -> u32 {
        self.0.index
    }
}

impl<T> Clone for Node<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Node<T> {}

impl<T> PartialEq for Node<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Node<T> {}

impl<T> Hash for Node<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl<T> fmt::Debug for Node<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Node").field(&self.0.index).finish()
    }
}

/// A handle to a limit on how many nodes run at once. See [`Graph::limit`](super::Graph::limit).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Limit(pub(super) Key);

impl Limit {
    #[track_caller]
    pub(super) fn index_in(self, graph: u32) -> u32 {
        assert!(self.0.owner == graph, "the limit belongs to another graph");
        self.0.index
    }
}

/// The nodes whose values a node takes: `()`, a [`Node`], or an `Option`, array, `Vec` or tuple (of up
/// to six) of inputs.
pub trait Inputs: Sealed + Send + Sync + 'static {
    /// The same shape, with a `&T` for each `Node<T>`.
    type Values<'a>;

    #[doc(hidden)]
    fn for_each(&self, visit: &mut impl FnMut(Key));

    #[doc(hidden)]
    fn values<'a>(&self, value_at: &impl Fn(u32) -> Option<&'a dyn Any>) -> Self::Values<'a>;
}

/// The first of the inputs that is wanted.
pub(super) fn find(inputs: &impl Inputs, is_wanted: impl Fn(Key) -> bool) -> Option<Key> {
    let mut found = None;
    inputs.for_each(&mut |key| found = found.or(is_wanted(key).then_some(key)));
    found
}

impl<T> Sealed for Node<T> {}

impl<T: 'static> Inputs for Node<T> {
    type Values<'a> = &'a T;

    fn for_each(&self, visit: &mut impl FnMut(Key)) {
        visit(self.0);
    }

    fn values<'a>(&self, value_at: &impl Fn(u32) -> Option<&'a dyn Any>) -> &'a T {
        let value = value_at(self.0.index).and_then(<dyn Any>::downcast_ref);
        value.expect("a node runs after its inputs have succeeded")
    }
}

impl Sealed for () {}

impl Inputs for () {
    type Values<'a> = ();

    fn for_each(&self, _: &mut impl FnMut(Key)) {}

    fn values<'a>(&self, _: &impl Fn(u32) -> Option<&'a dyn Any>) {}
}

impl<I> Sealed for Option<I> {}

impl<I: Inputs> Inputs for Option<I> {
    type Values<'a> = Option<I::Values<'a>>;

    fn for_each(&self, visit: &mut impl FnMut(Key)) {
        self.iter().for_each(|input| input.for_each(visit));
    }

    fn values<'a>(&self, value_at: &impl Fn(u32) -> Option<&'a dyn Any>) -> Self::Values<'a> {
        self.as_ref().map(|input| input.values(value_at))
    }
}

impl<I, const N: usize> Sealed for [I; N] {}

impl<I: Inputs, const N: usize> Inputs for [I; N] {
    type Values<'a> = [I::Values<'a>; N];

    fn for_each(&self, visit: &mut impl FnMut(Key)) {
        self.iter().for_each(|input| input.for_each(visit));
    }

    fn values<'a>(&self, value_at: &impl Fn(u32) -> Option<&'a dyn Any>) -> Self::Values<'a> {
        self.each_ref().map(|input| input.values(value_at))
    }
}

impl<I> Sealed for Vec<I> {}

impl<I: Inputs> Inputs for Vec<I> {
    type Values<'a> = Vec<I::Values<'a>>;

    fn for_each(&self, visit: &mut impl FnMut(Key)) {
        self.iter().for_each(|input| input.for_each(visit));
    }

    fn values<'a>(&self, value_at: &impl Fn(u32) -> Option<&'a dyn Any>) -> Self::Values<'a> {
        self.iter().map(|input| input.values(value_at)).collect()
    }
}

macro_rules! tuple {
    ($($part:ident $place:tt),+) => {
        impl<$($part),+> Sealed for ($($part,)+) {}

        impl<$($part: Inputs),+> Inputs for ($($part,)+) {
            type Values<'a> = ($($part::Values<'a>,)+);

            fn for_each(&self, visit: &mut impl FnMut(Key)) {
                $(self.$place.for_each(visit);)+
            }

            fn values<'a>(
                &self,
                value_at: &impl Fn(u32) -> Option<&'a dyn Any>,
            ) -> Self::Values<'a> {
                ($(self.$place.values(value_at),)+)
            }
        }
    };
}

tuple!(A 0, B 1);
tuple!(A 0, B 1, C 2);
tuple!(A 0, B 1, C 2, D 3);
tuple!(A 0, B 1, C 2, D 3, E 4);
tuple!(A 0, B 1, C 2, D 3, E 4, F 5);
