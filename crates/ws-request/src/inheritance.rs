//! Priority inheritance. A *lender* waits for a task of its *borrower*.
//!
//! Each request has the best priority that reaches it along loans. A change visits only the requests whose
//! priority may depend on it, so a long chain costs no more for each link than a short one.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use ws_sched::{Priority, address_of};
use ws_sync::atomic::Ordering;

use crate::request::Request;

/// By a request's address. A loan that is made twice is listed twice.
#[derive(Default)]
pub(crate) struct Loans {
    borrowers_of: HashMap<usize, Vec<Arc<Request>>>,
    lenders_of: HashMap<usize, Vec<Arc<Request>>>,
}

fn address(request: &Arc<Request>) -> usize {
    address_of(Some(request))
}

fn in_effect(request: &Request) -> Priority {
    request.standing().priority
}

impl Loans {
    /// Returns the requests whose priority has changed.
    pub(crate) fn begin(
        &mut self,
        lender: &Arc<Request>,
        borrower: &Arc<Request>,
    ) -> Vec<Arc<Request>> {
        self.borrowers_of.entry(address(lender)).or_default().push(Arc::clone(borrower));
        self.lenders_of.entry(address(borrower)).or_default().push(Arc::clone(lender));
        let raised = self.reach(borrower, |it| in_effect(it) < in_effect(lender));
        raised.iter().for_each(|it| it.in_effect.store(in_effect(lender) as u8, Ordering::Relaxed));
        raised
    }

    /// Returns the requests whose priority has changed.
    pub(crate) fn end(
        &mut self,
        lender: &Arc<Request>,
        borrower: &Arc<Request>,
    ) -> Vec<Arc<Request>> {
        unlist(&mut self.borrowers_of, lender, borrower);
        unlist(&mut self.lenders_of, borrower, lender);
        let lent = in_effect(lender);
        let mut affected = self.reach(borrower, |it| in_effect(it) == lent && it.priority < lent);
        // In a cycle each would otherwise vouch for the next. So all go back to their own priority, and
        // then take what is still lent from outside.
        let mut lowered =
            HashMap::<_, _>::from_iter(affected.iter().map(|it| (address(it), it.priority)));
        let mut to_visit = affected.clone();
        while let Some(request) = to_visit.pop() {
            let priority = |it| lowered.get(&address(it)).copied().unwrap_or_else(|| in_effect(it));
            let best =
                self.lenders_of.get(&address(&request)).into_iter().flatten().map(priority).max();
            if let Some(best) = best.filter(|&best| best > lowered[&address(&request)]) {
                lowered.insert(address(&request), best);
                to_visit.extend(
                    self.borrowers(&request)
                        .filter(|it| lowered.contains_key(&address(it)))
                        .cloned(),
                );
            }
        }
        affected.retain(|it| lowered[&address(it)] != lent);
        affected
            .iter()
            .for_each(|it| it.in_effect.store(lowered[&address(it)] as u8, Ordering::Relaxed));
        affected
    }

    fn borrowers(&self, lender: &Arc<Request>) -> impl Iterator<Item = &Arc<Request>> {
        self.borrowers_of.get(&address(lender)).into_iter().flatten()
    }

    /// `start` and all that it lends to at any remove, as far as they are `wanted`.
    fn reach(
        &self,
        start: &Arc<Request>,
        is_wanted: impl Fn(&Request) -> bool,
    ) -> Vec<Arc<Request>> {
        let (mut reached, mut seen, mut next) = (Vec::new(), HashSet::new(), vec![start]);
        while let Some(request) = next.pop() {
            if is_wanted(request) && seen.insert(address(request)) {
                reached.push(Arc::clone(request));
                next.extend(self.borrowers(request));
            }
        }
        reached
    }
}

fn unlist(
    lists: &mut HashMap<usize, Vec<Arc<Request>>>,
    owner: &Arc<Request>,
    other: &Arc<Request>,
) {
    let list = lists.get_mut(&address(owner)).expect("the loan has begun");
    // A thread ends its newest loan first.
    list.remove(list.iter().rposition(|it| Arc::ptr_eq(it, other)).expect("the loan has begun"));
    if list.is_empty() {
        lists.remove(&address(owner));
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use ws_sched::Priority::{High, Low, Normal};

    use super::*;

    #[test]
    fn each_request_has_the_best_priority_that_reaches_it() {
        let all = [Low, Low, Low, Low, Normal, Normal, High]
            .map(|it| Arc::new(Request::new(1, it, None, None)));
        let (mut loans, mut open, mut random) = (Loans::default(), Vec::new(), 1_usize);
        for _ in 0..3000 {
            random = random.wrapping_mul(48_271) % 65_537;
            let before = all.each_ref().map(|it| in_effect(it));
            let changed = if random % 12 < open.len() {
                let (from, to): (usize, usize) = open.remove(random % 12);
                loans.end(&all[from], &all[to])
            } else {
                let (from, to) = (random / 12 % 7, random / 84 % 7);
                open.push((from, to));
                loans.begin(&all[from], &all[to])
            };
            let mut expected = all.each_ref().map(|it| it.priority);
            for &(from, to) in open.iter().cycle().take(7 * open.len()) {
                expected[to] = expected[to].max(expected[from]);
            }
            assert_eq!(all.each_ref().map(|it| in_effect(it)), expected);
            assert_eq!(changed.len(), (0..7).filter(|&it| before[it] != expected[it]).count());
        }
    }
}
