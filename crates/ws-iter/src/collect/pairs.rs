//! Filling two collections in one pass.

use either::Either;

use super::{FromParallelIterator, ParallelExtend, in_place, pieces};
use crate::sealed::Key;
use crate::{IntoParallelIterator, ParallelIterator};

/// The pieces of two lists, which `deal` fills.
fn deal_out<I: ParallelIterator, A: Send, B: Send>(
    stream: I,
    deal: impl Fn(&mut Vec<A>, &mut Vec<B>, I::Item) + Sync,
) -> (Vec<Vec<A>>, Vec<Vec<B>>) {
    pieces(stream, |(a, b): &mut (Vec<A>, Vec<B>), item| deal(a, b, item)).into_iter().unzip()
}

fn joined<T: Send>(pieces: Vec<Vec<T>>) -> Vec<T> {
    let mut items = Vec::new();
    in_place::concat(&mut items, pieces);
    items
}

/// Appends the halves of the pairs to two `Vec`s.
pub(crate) fn unzip_into<A: Send, B: Send, I: ParallelIterator<Item = (A, B)>>(
    stream: I,
    (firsts, seconds): (&mut Vec<A>, &mut Vec<B>),
) {
    if const { I::MAY_KNOW_LEN }
        && let Some(len) = in_place::certain_len(&stream)
    {
        return in_place::extend_both((firsts, seconds), stream, len);
    }
    let (a, b) = deal_out(stream, |firsts, seconds, (first, second)| {
        firsts.push(first);
        seconds.push(second);
    });
    in_place::concat(firsts, a);
    in_place::concat(seconds, b);
}

fn unzip<A: Send, B: Send>(stream: impl ParallelIterator<Item = (A, B)>) -> (Vec<A>, Vec<B>) {
    let (mut firsts, mut seconds) = (Vec::new(), Vec::new());
    unzip_into(stream, (&mut firsts, &mut seconds));
    (firsts, seconds)
}

impl<A: Send, B: Send, FromA, FromB> ParallelExtend<(A, B)> for (FromA, FromB)
where
    FromA: ParallelExtend<A>,
    FromB: ParallelExtend<B>,
{
    fn par_extend<I: IntoParallelIterator<Item = (A, B)>>(&mut self, stream: I) {
        let (firsts, seconds) = unzip(stream.into_par_iter());
        self.0.extend_with_vec(firsts, Key);
        self.1.extend_with_vec(seconds, Key);
    }
}

impl<L: Send, R: Send, A, B> ParallelExtend<Either<L, R>> for (A, B)
where
    A: ParallelExtend<L>,
    B: ParallelExtend<R>,
{
    fn par_extend<I: IntoParallelIterator<Item = Either<L, R>>>(&mut self, stream: I) {
        let (lefts, rights) = separate(stream.into_par_iter());
        self.0.extend_with_vec(lefts, Key);
        self.1.extend_with_vec(rights, Key);
    }
}

fn separate<L: Send, R: Send>(
    stream: impl ParallelIterator<Item = Either<L, R>>,
) -> (Vec<L>, Vec<R>) {
    let (lefts, rights) = deal_out(stream, |lefts, rights, item| match item {
        Either::Left(left) => lefts.push(left),
        Either::Right(right) => rights.push(right),
    });
    (joined(lefts), joined(rights))
}

impl<A: Send, B: Send, FromA, FromB> FromParallelIterator<(A, B)> for (FromA, FromB)
where
    FromA: FromParallelIterator<A>,
    FromB: FromParallelIterator<B>,
{
    fn from_par_iter<I: IntoParallelIterator<Item = (A, B)>>(stream: I) -> Self {
        let (firsts, seconds) = unzip(stream.into_par_iter());
        (FromA::from_gathered(firsts, Key), FromB::from_gathered(seconds, Key))
    }
}

impl<L: Send, R: Send, A, B> FromParallelIterator<Either<L, R>> for (A, B)
where
    A: FromParallelIterator<L>,
    B: FromParallelIterator<R>,
{
    fn from_par_iter<I: IntoParallelIterator<Item = Either<L, R>>>(stream: I) -> Self {
        let (lefts, rights) = separate(stream.into_par_iter());
        (A::from_gathered(lefts, Key), B::from_gathered(rights, Key))
    }
}
