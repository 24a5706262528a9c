//! A stable stand-in for the standard library's `Try`.

use std::ops::ControlFlow::{self, Break, Continue};
use std::task::Poll::{self, Pending, Ready};

/// `Option`, `Result` or `ControlFlow`: a value that either lets work go on or ends it.
#[diagnostic::on_unimplemented(
    message = "a `try_` operation needs a `Result`, `Option` or `ControlFlow`, not `{Self}`"
)]
pub trait Try {
    /// The value that work goes on with.
    type Output;

    /// Wraps a success.
    fn from_output(output: Self::Output) -> Self;

    /// Unwraps a success, or hands a failure back.
    fn branch(self) -> ControlFlow<Self, Self::Output>
    where
        Self: Sized;

    /// Whether this ends the work.
    fn is_failure(&self) -> bool;
}

macro_rules! impl_try {
    ($type:ty, $success:ident, $is_failure:ident $(, $failure:ident)?) => {
        impl<T $(, $failure)?> Try for $type {
            type Output = T;

            fn from_output(output: T) -> Self {
                $success(output)
            }

            fn branch(self) -> ControlFlow<Self, T> {
                match self {
                    $success(output) => Continue(output),
                    failure => Break(failure),
                }
            }

            fn is_failure(&self) -> bool {
                self.$is_failure()
            }
        }
    };
}

impl_try!(Option<T>, Some, is_none);
impl_try!(Result<T, E>, Ok, is_err, E);
impl_try!(ControlFlow<B, T>, Continue, is_break, B);

impl<T, E> Try for Poll<Result<T, E>> {
    type Output = Poll<T>;

    fn from_output(output: Poll<T>) -> Self {
        output.map(Ok)
    }

    fn branch(self) -> ControlFlow<Self, Poll<T>> {
        match self {
            Ready(result) => result.branch().map_break(Ready).map_continue(Ready),
            Pending => Continue(Pending),
        }
    }

    fn is_failure(&self) -> bool {
        matches!(self, Ready(Err(_)))
    }
}

impl<T, E> Try for Poll<Option<Result<T, E>>> {
    type Output = Poll<Option<T>>;

    fn from_output(output: Poll<Option<T>>) -> Self {
        output.map(|item| item.map(Ok))
    }

    fn branch(self) -> ControlFlow<Self, Poll<Option<T>>> {
        self.map(Option::transpose).branch().map_break(|failure| failure.map(Result::transpose))
    }

    fn is_failure(&self) -> bool {
        matches!(self, Ready(Some(Err(_))))
    }
}

/// Passes a success to `next`, and a failure on.
pub(crate) fn and_then<R: Try>(value: R, next: impl FnOnce(R::Output) -> R) -> R {
    match value.branch() {
        Continue(output) => next(output),
        Break(failure) => failure,
    }
}

/// `Iterator::try_fold`, from a value that may have failed already.
#[inline]
pub(crate) fn try_fold<T, R: Try>(
    start: R,
    mut items: impl Iterator<Item = T>,
    step: impl Fn(R::Output, T) -> R,
) -> R {
    and_then(start, |acc| match items.try_fold(acc, |acc, item| step(acc, item).branch()) {
        Continue(acc) => R::from_output(acc),
        Break(failure) => failure,
    })
}
