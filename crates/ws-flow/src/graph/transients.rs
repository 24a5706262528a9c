//! Values that are dropped once nothing can need them.
//!
//! Each dependent holds such a value until it has succeeded, so a failed one still has it for a later `resume`.
//! A node that is yet to be grown may take any value, so all are held while the graph can grow.

use std::any::Any;
use std::mem;
use std::sync::{Arc, Weak};

use ws_sync::Mutex;

use super::Outcome;
use super::nodes::Nodes;

pub(super) type Shared = Arc<dyn Any + Send + Sync>;

#[derive(Default)]
pub(super) struct Transients {
    /// By node, as far as the last that is transient.
    values: Vec<Option<Mutex<Weak<dyn Any + Send + Sync>>>>,
    /// By fixed node, the values that it needs.
    held: Vec<Mutex<Vec<Shared>>>,
    /// How many growing and grown nodes have yet to succeed, and the values that are held for those.
    reserve: Mutex<(usize, Vec<Shared>)>,
}

impl Transients {
    pub(super) fn add(&mut self, node: u32) {
        self.values.resize_with(self.values.len().max(node as usize + 1), || None);
        self.values[node as usize].get_or_insert_with(|| Mutex::new(Weak::<()>::new()));
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    #[inline]
    pub(super) fn has(&self, node: u32) -> bool {
        self.values.get(node as usize).is_some_and(Option::is_some)
    }

    pub(super) fn get(&self, node: u32) -> Option<Shared> {
        self.values.get(node as usize)?.as_ref()?.lock().upgrade()
    }

    /// Holds only what the nodes that are about to run can need.
    pub(super) fn restart<E>(&mut self, nodes: &Nodes<'_, E>) {
        if self.is_empty() {
            return;
        }
        let fixed = 0..nodes.fixed_count();
        let has_succeeded = |&node: &u32| nodes.progress(node).outcome() == Outcome::Succeeded;
        let live = fixed.clone().filter(has_succeeded).filter_map(|it| Some((it, self.get(it)?)));
        let live = Vec::from_iter(live);
        let may_need_any = |node: &u32| !has_succeeded(node) || self.has(nodes.holder(*node));
        let growing = fixed.clone().filter(|&node| nodes.is_growing(node)).filter(may_need_any);
        self.reserve = Mutex::new((growing.count(), Vec::new()));
        self.held = fixed.map(|_| Mutex::default()).collect();
        live.into_iter().for_each(|(node, value)| self.put(nodes, node, value));
    }

    pub(super) fn put<E>(&self, nodes: &Nodes<'_, E>, node: u32, value: Shared) {
        if let Some(slot) = &self.values[node as usize] {
            *slot.lock() = Arc::downgrade(&value);
        }
        for &after in nodes.wiring.dependents(node) {
            if nodes.progress(after).outcome() != Outcome::Succeeded {
                self.held[after as usize].lock().push(Arc::clone(&value));
            }
        }
        if nodes.can_grow()
            && let (1.., reserve) = &mut *self.reserve.lock()
        {
            reserve.push(value);
        }
    }

    /// Notes that a node has been grown.
    pub(super) fn expect_one_more(&self) {
        self.reserve.lock().0 += 1;
    }

    /// Notes that a node has succeeded. If it `stands_for` another, that one's value must stay.
    pub(super) fn release<E>(&self, nodes: &Nodes<'_, E>, node: u32, stands_for: Option<u32>) {
        // Both are dropped outside their locks.
        let _held = self.held.get(node as usize).map(|held| mem::take(&mut *held.lock()));
        let is_counted = stands_for.is_some() || node >= nodes.fixed_count();
        if is_counted && !stands_for.is_some_and(|other| self.has(other)) {
            let _reserve = {
                let (count, reserve) = &mut *self.reserve.lock();
                *count -= 1;
                (*count == 0).then(|| mem::take(reserve))
            };
        }
    }

    /// After a run in which every node succeeded.
    pub(super) fn clear(&mut self) {
        self.reserve = Mutex::default();
    }
}
