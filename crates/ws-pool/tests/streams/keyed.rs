//! `reduce_by_key`, `distinct`, `group_by_key` and the hash collections, beside plain loops.

use std::collections::{HashMap, HashSet};
use std::hash::{Hash, Hasher};
use std::sync::Mutex;

use ws_pool::prelude::*;

use crate::sorts::scramble;
use crate::support::{Census, Counter, fail, fails, in_each_pool, with_pools};

/// Equal by its key alone, so that it shows which of two was kept.
#[derive(Clone, Copy, Debug)]
struct Tagged {
    key: usize,
    position: usize,
}

impl PartialEq for Tagged {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl Eq for Tagged {}

impl Hash for Tagged {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key.hash(state);
    }
}

/// The positions under each key, in the order in which the keys first come.
fn plain_groups(keys: &[usize]) -> Vec<Vec<usize>> {
    let (mut places, mut groups) = (HashMap::new(), Vec::<Vec<_>>::new());
    for (position, key) in keys.iter().enumerate() {
        let place = *places.entry(key).or_insert_with(|| (groups.len(), groups.push(Vec::new())).0);
        groups[place].push(position);
    }
    groups
}

#[test]
fn every_operation_matches_a_loop() {
    type Pattern = fn(usize) -> usize;
    let inputs: [(usize, Pattern); 6] = [
        (0, scramble),
        (500, |i| scramble(i) % 7),
        (6000, |i| (scramble(i) % 2000) << (usize::BITS / 2)),
        (6000, scramble),
        (6000, |i| if i < 3000 { i % 5 } else { i / 2 }),
        (70_000, |i| if i % 3 == 0 { 0 } else { i % 20_000 }),
    ];
    for (len, pattern) in inputs {
        let keys = Vec::from_iter((0..len).map(pattern));
        let groups = plain_groups(&keys);
        let tagged =
            || keys.par_iter().enumerate().map(|(position, &key)| Tagged { key, position });
        let firsts = || groups.iter().map(|group| group[0]);
        in_each_pool(|workers| {
            if len > 10_000 && workers == 1 {
                return;
            }
            let distinct: Vec<_> = tagged().distinct().map(|it| it.position).collect();
            assert!(distinct.into_iter().eq(firsts()));

            let lists = tagged()
                .map(|it| (it, vec![it.position]))
                .reduce_by_key(|mut a, b| (a.extend(b), a).1);
            let (kept, lists): (Vec<_>, Vec<_>) = lists.unzip();
            assert!(lists == groups && kept.iter().map(|it| it.position).eq(firsts()));

            let map = (0..len).into_par_iter().group_by_key(|&position| keys[position]);
            assert!(map.len() == groups.len() && groups.iter().all(|it| map[&keys[it[0]]] == *it));

            let map: HashMap<_, _> = tagged().map(|it| (it, it.position)).collect();
            let set: HashSet<_> = tagged().filter(|_| true).collect();
            assert_eq!([map.len(), set.len()], [groups.len(); 2]);
            for group in &groups {
                let probe = Tagged { key: keys[group[0]], position: 0 };
                let (key, last) = map.get_key_value(&probe).unwrap();
                assert_eq!((key.position, Some(last)), (group[0], group.last()));
                assert_eq!(set.get(&probe).unwrap().position, group[0]);
            }
        });
    }
}

#[test]
fn a_map_that_is_too_large_for_the_cache_keeps_the_last_values() {
    let entries = (0..14_000).into_par_iter().map(|index| (index % 13_000, [index; 128]));
    let map: HashMap<usize, _> = entries.collect();
    assert_eq!(map.len(), 13_000);
    assert!(
        map.iter().all(|(&key, value)| value[0] == if key < 1000 { key + 13_000 } else { key })
    );
}

#[test]
fn entries_that_are_combined_on_the_way_keep_their_order() {
    with_pools(&[1], |pool, _| {
        const KEYS: usize = 20_000;
        let spans = (0..15 * KEYS).into_par_iter().map(|i| (i % KEYS, (i / KEYS, i / KEYS + 1)));
        let join = |a: (usize, usize), b: (usize, usize)| (assert_eq!(a.1, b.0), (a.0, b.1)).1;
        let totals: Vec<_> = pool.invoke(|| spans.reduce_by_key(join).collect());
        assert!(totals.into_iter().eq((0..KEYS).map(|key| (key, (0, 15)))));
    });
}

#[test]
fn deterministic_totals_have_the_same_bits_on_any_pool() {
    let results = Mutex::new(Vec::new());
    in_each_pool(|_| {
        let entries =
            (0..40_000).into_par_iter().map(|i| (scramble(i) % 3000, 1.0 / (i + 1) as f32));
        let totals: Vec<_> = entries.reduce_by_key(|a, b| a + b).deterministic().collect();
        results.lock().unwrap().push(totals);
    });
    assert!(results.into_inner().unwrap().windows(2).all(|it| it[0] == it[1]));
}

#[test]
fn a_panicking_operator_drops_every_value_once() {
    in_each_pool(|_| {
        for bad in [0, 1500, 2999] {
            let (census, calls) = (Census::new(6000), Counter::default());
            let entries = census.tokens().into_par_iter().map(|token| (token.id % 3000, token));
            let op = |a, _| if calls.bump() == bad { fail() } else { a };
            assert!(fails(|| entries.reduce_by_key(op).count()));
            census.assert_each_dropped_once();
        }
    });
}
