//! The runtime's entry points, behind trait objects.
//!
//! Generic, they would be compiled again, slow paths and all, for every stream in a program. This
//! way they are compiled once, for an indirect call per block.

const ONCE: &str = "the runtime calls each closure exactly once";

/// [`ws_forkjoin::join`], where `b` is told whether it was stolen.
#[inline]
pub(crate) fn join(a: impl FnOnce() + Send, b: impl FnOnce(bool) + Send) {
    let (mut a, mut b) = (Some(a), Some(b));
    join_dyn(&mut || a.take().expect(ONCE)(), &mut |stolen| b.take().expect(ONCE)(stolen));
}

fn join_dyn(a: &mut (dyn FnMut() + Send), b: &mut (dyn FnMut(bool) + Send)) {
    ws_forkjoin::join_context(a, b);
}

#[inline]
pub(crate) fn in_current_pool(work: impl FnOnce() + Send) {
    let mut work = Some(work);
    in_current_pool_dyn(&mut || work.take().expect(ONCE)());
}

fn in_current_pool_dyn(work: &mut (dyn FnMut() + Send)) {
    ws_forkjoin::in_current_pool(work);
}
