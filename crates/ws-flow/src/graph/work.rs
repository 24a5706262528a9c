//! A node's closure and value, behind one trait object.

use std::any::{Any, TypeId};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use ws_sync::Mutex;

use super::progress::NONE;
use super::transients::Shared;
use super::{Growth, Inputs, Node};

/// What a node has to show for having been called.
pub(super) enum Held<'a> {
    Nothing,
    Value(&'a dyn Any),
    /// It stands for this other node.
    Other(u32),
}

/// What a node keeps from being called. A graph skips the steps that none of its nodes needs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Keeps {
    Nothing,
    Value,
    Other,
}

pub(super) type BoxedWork<'env, E> = Box<dyn Work<'env, E> + 'env>;

pub(super) trait Work<'env, E>: Send + Sync {
    /// Returns the node that this one stands for from now on, if it has no value of its own.
    fn call(&self, growth: &Growth<'_, 'env, E>) -> Result<Option<u32>, E>;

    fn held(&self) -> Held<'_>;

    /// Visits the nodes whose values it takes.
    fn inputs(&self, visit: &mut dyn FnMut(u32));

    fn is_growing(&self) -> bool {
        false
    }

    /// Points a node that stands for another straight at the one with the value, so that a long
    /// line of them is not walked.
    fn shorten(&self, _holder: u32) {}

    /// Forgets what it holds. A value goes `into` an `Option` of its type, or else is dropped.
    fn take(&mut self, into: Option<&mut dyn Any>);

    /// Moves out a value of its own that takes room, as a transient one.
    fn take_shared(&mut self) -> Option<Shared> {
        None
    }
}

pub(super) fn plain<'env, E, I: Inputs, T: Send + Sync + 'static>(
    inputs: I,
    work: impl FnMut(I::Values<'_>) -> Result<T, E> + Send + 'env,
) -> (BoxedWork<'env, E>, Keeps) {
    let work = Mutex::new(work);
    if TypeId::of::<T>() == TypeId::of::<()>() {
        return (Box::new(Plain { inputs, work, value: Unit }), Keeps::Nothing);
    }
    (Box::new(Plain { inputs, work, value: OnceLock::new() }), Keeps::Value)
}

pub(super) fn growing<'env, E, I: Inputs, T>(
    inputs: I,
    mut work: impl FnMut(I::Values<'_>, &Growth<'_, 'env, E>) -> Result<Node<T>, E> + Send + 'env,
) -> (BoxedWork<'env, E>, Keeps) {
    let work = move |inputs: &I, growth: &Growth<'_, 'env, E>| {
        let other = work(inputs.values(&|index| growth.value(index)), growth)?;
        Ok(growth.nodes().check(other.key()))
    };
    (
        Box::new(Growing { inputs, work: Mutex::new(work), other: AtomicU32::new(NONE) }),
        Keeps::Other,
    )
}

/// Where a node's value is kept.
trait Slot<T>: Send + Sync {
    fn put(&self, value: T);
    fn held(&self) -> Held<'_>;
    fn take(&mut self, into: Option<&mut dyn Any>);
}

impl<T: Send + Sync + 'static> Slot<T> for OnceLock<T> {
    fn put(&self, value: T) {
        self.get_or_init(|| value);
    }

    fn held(&self) -> Held<'_> {
        self.get().map_or(Held::Nothing, |value| Held::Value(value))
    }

    fn take(&mut self, into: Option<&mut dyn Any>) {
        give(OnceLock::take(self), into);
    }
}

/// For a `T` that is `()`, which needs neither room nor a lock.
struct Unit;

impl<T> Slot<T> for Unit {
    fn put(&self, _: T) {}

    fn held(&self) -> Held<'_> {
        Held::Value(&())
    }

    fn take(&mut self, into: Option<&mut dyn Any>) {
        give(Some(()), into);
    }
}

fn give<T: 'static>(value: Option<T>, into: Option<&mut dyn Any>) {
    if let Some(into) = into.and_then(<dyn Any>::downcast_mut) {
        *into = value;
    }
}

struct Plain<I, F, S> {
    inputs: I,
    /// Never contended: it lets the one thread that runs the node call an `FnMut`.
    work: Mutex<F>,
    value: S,
}

impl<'env, E, I, F, T, S> Work<'env, E> for Plain<I, F, S>
where
    I: Inputs,
    F: FnMut(I::Values<'_>) -> Result<T, E> + Send,
    T: Send + Sync + 'static,
    S: Slot<T>,
{
    fn call(&self, growth: &Growth<'_, 'env, E>) -> Result<Option<u32>, E> {
        let value = self.work.lock()(self.inputs.values(&|index| growth.value(index)))?;
        if size_of::<S>() > 0 && growth.is_transient() {
            growth.keep_transient(Arc::new(value));
        } else {
            self.value.put(value);
        }
        Ok(None)
    }

    fn inputs(&self, visit: &mut dyn FnMut(u32)) {
        self.inputs.for_each(&mut |key| visit(key.index));
    }

    fn held(&self) -> Held<'_> {
        self.value.held()
    }

    fn take(&mut self, into: Option<&mut dyn Any>) {
        self.value.take(into);
    }

    fn take_shared(&mut self) -> Option<Shared> {
        let mut value = None::<T>;
        self.value.take(Some(&mut value));
        Some(Arc::new(value.filter(|_| size_of::<S>() > 0)?))
    }
}

struct Growing<I, F> {
    inputs: I,
    /// Never contended: it lets the one thread that runs the node call an `FnMut`.
    work: Mutex<F>,
    /// Relaxed: the node's `Progress` orders it.
    other: AtomicU32,
}

impl<'env, E, I: Inputs, F> Work<'env, E> for Growing<I, F>
where
    F: FnMut(&I, &Growth<'_, 'env, E>) -> Result<u32, E> + Send,
{
    fn call(&self, growth: &Growth<'_, 'env, E>) -> Result<Option<u32>, E> {
        let other = self.work.lock()(&self.inputs, growth)?;
        self.other.store(other, Ordering::Relaxed);
        Ok(Some(other))
    }

    fn held(&self) -> Held<'_> {
        match self.other.load(Ordering::Relaxed) {
            NONE => Held::Nothing,
            other => Held::Other(other),
        }
    }

    fn inputs(&self, visit: &mut dyn FnMut(u32)) {
        self.inputs.for_each(&mut |key| visit(key.index));
    }

    fn is_growing(&self) -> bool {
        true
    }

    fn shorten(&self, holder: u32) {
        self.other.store(holder, Ordering::Relaxed);
    }

    fn take(&mut self, _: Option<&mut dyn Any>) {
        *self.other.get_mut() = NONE;
    }
}
