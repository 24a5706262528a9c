//! The runtime's entry points, behind trait objects.
//!
//! Generic, they would be compiled again, slow paths and all, for every stream in a program. This
//! way they are compiled once, for an indirect call per block.

const ONCE: &str = "the runtime calls each closure exactly once";

/// [`ws_forkjoin::join`], where `b` is told whether it was stolen.
#[inline]
pub(super) fn join<A: Send, B: Send>(
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce(bool) -> B + Send,
) -> (A, B) {
    let (mut a, mut b, mut from_a, mut from_b) = (Some(a), Some(b), None, None);
    join_dyn(&mut || from_a = Some(a.take().expect(ONCE)()), &mut |stolen| {
        from_b = Some(b.take().expect(ONCE)(stolen));
    });
    (from_a.expect(ONCE), from_b.expect(ONCE))
}

fn join_dyn(a: &mut (dyn FnMut() + Send), b: &mut (dyn FnMut(bool) + Send)) {
    ws_forkjoin::join_context(a, b);
}

#[inline]
pub(super) fn in_current_pool<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    let (mut work, mut result) = (Some(work), None);
    in_current_pool_dyn(&mut || result = Some(work.take().expect(ONCE)()));
    result.expect(ONCE)
}

fn in_current_pool_dyn(work: &mut (dyn FnMut() + Send)) {
    ws_forkjoin::in_current_pool(work);
}
