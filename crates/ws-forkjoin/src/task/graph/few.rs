//! A list that needs no allocation for two, which is as many edges as most tasks have.

pub(crate) enum Few<T> {
    /// Filled from the front.
    Inline([Option<T>; 2]),
    Spilled(Vec<T>),
}

impl<T> Default for Few<T> {
    #[inline]
    fn default() -> Self {
        Self::Inline([None, None])
    }
}

impl<T> Few<T> {
    #[inline]
    pub(super) fn push(&mut self, item: T) {
        match self {
            Self::Inline([free @ None, _] | [_, free @ None]) => *free = Some(item),
            _ => self.push_on_heap(item),
        }
    }

    fn push_on_heap(&mut self, item: T) {
        match self {
            Self::Inline(pair) => {
                let mut items = Vec::with_capacity(4);
                items.extend(pair.iter_mut().filter_map(Option::take).chain([item]));
                *self = Self::Spilled(items);
            }
            Self::Spilled(items) => items.push(item),
        }
    }

    /// Call before a push. If that would grow the list, it returns the items that are `dead`, which
    /// costs each push a constant.
    #[inline]
    pub(super) fn purge(&mut self, is_dead: impl Fn(&T) -> bool) -> Option<Vec<T>> {
        match self {
            Self::Spilled(items) if items.len() == items.capacity() => {
                let dead = Vec::from_iter(items.extract_if(.., |item| is_dead(item)));
                items.reserve_exact(items.len());
                Some(dead)
            }
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = &T> {
        let (inline, spilled): (&[Option<T>], &[T]) = match self {
            Self::Inline(pair) => (pair, &[]),
            Self::Spilled(items) => (&[], items),
        };
        inline.iter().flatten().chain(spilled)
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Inline(pair) => pair.iter().flatten().count(),
            Self::Spilled(items) => items.len(),
        }
    }

    #[inline]
    pub(super) fn drain(&mut self, visit: impl FnMut(T)) {
        match self {
            Self::Inline(pair) => pair.iter_mut().filter_map(Option::take).for_each(visit),
            Self::Spilled(items) => items.drain(..).for_each(visit),
        }
    }
}

impl<T> FromIterator<T> for Few<T> {
    #[inline]
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut items = items.into_iter().fuse();
        if items.size_hint().0 > 2 {
            return Self::Spilled(items.collect());
        }
        match [items.next(), items.next(), items.next()] {
            [first, second, None] => Self::Inline([first, second]),
            three => Self::Spilled(three.into_iter().flatten().chain(items).collect()),
        }
    }
}
