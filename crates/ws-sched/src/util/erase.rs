//! Compiling a slow path once, and not again for each closure that is given to it.

/// Gives `code` to `run` as a trait object, which `run` must call once unless it unwinds.
#[inline]
pub(crate) fn erased<R>(code: impl FnOnce() -> R, run: impl FnOnce(&mut dyn FnMut())) -> R {
    let (mut code, mut result) = (Some(code), None);
    run(&mut || result = code.take().map(|code| code()));
    result.expect("the closure is called once")
}
