//! The adapters that are a sequential adapter applied to each block.

/// Turns a block's items into others.
pub trait Stage<T>: Send + Sync {
    /// The items that come out.
    type Out: Send;

    /// Whether exactly one item comes out for each that goes in.
    const ONE_TO_ONE: bool;

    /// Adapts one block.
    fn apply(&self, items: impl Iterator<Item = T>) -> impl Iterator<Item = Self::Out>;
}

/// Marks the stages whose `ONE_TO_ONE` is true: they keep a stream indexed.
pub trait OneToOne {}

/// Defines a stage that hands its closure to the `Iterator` method of the same name.
macro_rules! stage {
    ($name:ident, $method:ident, [$($generics:tt)*], [$($closure:tt)*], $out:ty, $one:literal) => {
        #[doc = concat!("The stage that applies `Iterator::", stringify!($method), "`.")]
        #[derive(Clone, Debug)]
        pub struct $name<F>(pub(crate) F);

        impl<$($generics)*, F: Send + Sync + $($closure)*> Stage<T> for $name<F> {
            type Out = $out;
            const ONE_TO_ONE: bool = $one;

            fn apply(&self, items: impl Iterator<Item = T>) -> impl Iterator<Item = $out> {
                items.$method(&self.0)
            }
        }
    };
}

stage!(Map, map, [T, R: Send], [Fn(T) -> R], R, true);
stage!(Inspect, inspect, [T: Send], [Fn(&T)], T, true);
stage!(Filter, filter, [T: Send], [Fn(&T) -> bool], T, false);
stage!(FilterMap, filter_map, [T, R: Send], [Fn(T) -> Option<R>], R, false);
stage!(FlatMapIter, flat_map, [T, I: IntoIterator<Item: Send>], [Fn(T) -> I], I::Item, false);

/// The stage that applies `Iterator::cloned`.
#[derive(Clone, Debug)]
pub struct Cloned;

impl<'a, T: Clone + Send> Stage<&'a T> for Cloned {
    type Out = T;
    const ONE_TO_ONE: bool = true;

    fn apply(&self, items: impl Iterator<Item = &'a T>) -> impl Iterator<Item = T> {
        items.cloned()
    }
}

impl<F> OneToOne for Map<F> {}
impl<F> OneToOne for Inspect<F> {}
impl OneToOne for Cloned {}
