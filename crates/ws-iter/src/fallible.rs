//! A stable stand-in for the standard library's `Try`.

use std::ops::ControlFlow::{self, Break, Continue};

/// `Option`, `Result` or `ControlFlow`: a value that either lets work go on or ends it.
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

/// Passes a success to `next`, and a failure on.
pub(crate) fn and_then<R: Try>(value: R, next: impl FnOnce(R::Output) -> R) -> R {
    match value.branch() {
        Continue(output) => next(output),
        Break(failure) => failure,
    }
}
