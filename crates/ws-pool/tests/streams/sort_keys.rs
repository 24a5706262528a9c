//! The sorts that know their keys to be numbers or strings must give what comparing would.

use std::borrow::Cow;
use std::cell::Cell;
use std::cmp::Reverse;
use std::sync::{Arc, Mutex};

use ws_pool::prelude::*;

use crate::sorts::scramble;
use crate::support::{Census, Counter, Token, fail, fails, with_pools};

fn wide(index: usize) -> u64 {
    (scramble(index) as u64) << 40 ^ (scramble(index + 1) as u64) << 20 ^ scramble(2 * index) as u64
}

/// Sorts by these keys in every way that can see their type.
fn matches_the_standard_sort<K: Ord + Clone + Send>(keys: impl Iterator<Item = K>) {
    let input = Vec::from_iter(keys.enumerate());
    let mut expected = input.clone();
    expected.sort_by(|a, b| a.1.cmp(&b.1));
    let name = std::any::type_name::<K>();

    let mut items = input.clone();
    items.par_sort_by_key(|item| item.1.clone());
    assert!(items == expected, "{name}, stably");
    let mut keys = Vec::from_iter(input.into_iter().map(|item| item.1));
    keys.par_sort_unstable();
    assert!(keys.iter().eq(expected.iter().map(|item| &item.1)), "{name}");
}

#[test]
fn numbers_of_each_width_and_sign() {
    macro_rules! check {
        ($($key:expr),*) => {$(
            // All widths of number, and so also ties, zeros and both extremes.
            let bits = (0..3000).map(|i| (wide(i) as i64 >> (i % 3 * 31)) as u64 ^ u64::from(i % 5 == 0) << 63);
            matches_the_standard_sort(bits.map($key));
        )*};
    }
    check!(|x| x as i8, |x| x as u16, |x| x as i32, |x| x, |x| i128::from(x as i64) << (x % 65));
    check!(|x| Reverse(x as i32), |x| (x as i32 % 9, (x >> 9) as i32), |x| (
        x % 99,
        (x >> 9) as u32
    ));
}

fn text(index: usize) -> String {
    let seed = scramble(index);
    let prefix =
        ["", "a", "a long prefix that many share/", "a long prefix that many share/and more"]
            [seed % 4];
    // NUL is what a short string's chunk is filled up with.
    let letters = (0..seed / 4 % 17).map(|at| ['\0', 'a', 'é'][scramble(seed / 68 % 40 + at) % 3]);
    prefix.chars().chain(letters).collect()
}

#[test]
fn strings_with_prefixes_nuls_and_ties() {
    with_pools(&[1, 4], |pool, _| {
        pool.invoke(|| {
            for len in [70, 300, 9000] {
                let texts = Vec::from_iter((0..len).map(text));
                matches_the_standard_sort(texts.iter().map(String::as_str));
                matches_the_standard_sort(texts.iter().map(|it| it.clone().into_bytes()));
                let (mut cached, mut expected) = (Vec::from_iter(0..len), Vec::from_iter(0..len));
                cached.par_sort_by_cached_key(|&index| text(index));
                expected.sort_by_key(|&index| &texts[index]);
                assert!(cached == expected);
            }
        });
    });
    matches_the_standard_sort((0..300).map(|index| Arc::<str>::from(text(index))));
    matches_the_standard_sort((0..300).map(|index| Cow::<str>::from(text(index))));
}

/// Each chunk tells only one string from the others.
#[test]
fn strings_that_are_prefixes_of_each_other_need_little_stack() {
    let long = "x".repeat(7 * 1500);
    let mut texts = Vec::from_iter((0..1500).map(|index| &long[..index * 611 % 1500 * 7]));
    std::thread::scope(|scope| {
        let small = std::thread::Builder::new().stack_size(256 << 10);
        small.spawn_scoped(scope, || texts.par_sort()).unwrap();
    });
    assert!(texts.is_sorted());
}

/// So large that a few thousand fill a buffer.
type Record<T> = (T, [u8; 500]);

#[test]
fn ties_end_in_one_order_on_any_pool() {
    type Item = Record<(usize, usize)>;
    let sorts: [fn(&mut [Item]); 3] = [
        |items| items.par_sort_unstable_by_key(|it| it.0.0),
        |items| items.par_sort_unstable_by(|a, b| a.0.0.cmp(&b.0.0)),
        |items| _ = items.par_select_nth_unstable_by_key(5000, |it| it.0.0),
    ];
    let patterns: [fn(usize) -> usize; 3] = [
        |i| scramble(i) % 900,
        |i| scramble(i) % 3,
        |i| if i % 99 == 0 { scramble(i) % 999 } else { i / 20 },
    ];
    for (which, sort) in sorts.into_iter().enumerate() {
        for pattern in patterns {
            let results = Mutex::new(Vec::new());
            with_pools(&[1, 2, 8], |pool, _| {
                let mut items = Vec::from_iter((0..20_000).map(|i| ((pattern(i), i), [0; 500])));
                pool.invoke(|| sort(&mut items));
                assert!(which == 2 || items.is_sorted_by_key(|it| it.0.0));
                results.lock().unwrap().push(Vec::from_iter(items.iter().map(|it| it.0.1)));
            });
            assert!(results.into_inner().unwrap().windows(2).all(|it| it[0] == it[1]));
        }
    }
}

#[test]
fn numbers_that_outgrow_the_buffer() {
    with_pools(&[1, 2], |pool, _| {
        let mut numbers = Vec::from_iter((0..150_000).map(|i| u128::from(wide(i)) << 64 | 1));
        let sum = |numbers: &[u128]| numbers.iter().copied().fold(0, u128::wrapping_add);
        let before = sum(&numbers);
        pool.invoke(|| numbers.par_sort());
        assert!(numbers.is_sorted() && sum(&numbers) == before);
    });
}

#[test]
fn keys_that_panic_or_change_lose_no_item_and_no_change_to_one() {
    const LEN: usize = 9000;
    type Item<'a> = Record<(Token<'a>, Cell<usize>)>;
    type Key<'a> = &'a (dyn Fn(&Item) -> usize + Sync);
    let sorts: [fn(&mut [Item], Key); 4] = [
        |items, key| items.par_sort_by_key(key),
        |items, key| items.par_sort_unstable_by_key(key),
        |items, key| items.par_sort_by_key(|item| key(item).to_string()),
        |items, key| items.par_sort_unstable_by_key(|item| key(item).to_string()),
    ];
    with_pools(&[4], |pool, _| {
        for sort in sorts {
            // From the call `bad` on, keys panic or are random.
            let run = |bad: usize, panics: bool| {
                let (census, calls) = (Census::new(LEN), Counter::default());
                let tokens = census.tokens().into_iter();
                let mut items = Vec::from_iter(tokens.map(|it| ((it, Cell::new(0)), [0; 500])));
                let key = |((token, looks), _): &Item| {
                    looks.set(looks.get() + 1);
                    match calls.bump() {
                        call if call < bad => scramble(token.id),
                        _ if panics => fail(),
                        call => scramble(call),
                    }
                };
                assert_eq!(fails(|| pool.invoke(|| sort(&mut items, &key))), panics);
                assert_eq!(items.iter().map(|it| it.0.1.get()).sum::<usize>(), calls.get());
                drop(items);
                census.assert_each_dropped_once();
                calls.get()
            };
            let calls = run(usize::MAX, false);
            for bad in [1, 3, 5, 7].map(|eighths| calls / 8 * eighths) {
                run(bad, true);
            }
            assert!(run(calls / 3, false) < 100 * calls);
        }
    });
}

#[test]
fn a_key_that_is_longer_at_each_call_ends_the_sort() {
    let mut lens = Vec::from_iter((0..200).map(|index| Cell::new(scramble(index) % 3000)));
    lens.par_sort_by_key(|len| "a".repeat(len.replace(len.get() + 5000)));
    // A pivot's key is made once for each item, so only the sum of the calls is bounded.
    let calls: usize = lens.iter().map(|len| len.get() / 5000).sum();
    assert!(calls < 100 * lens.len(), "{calls} calls");
}
