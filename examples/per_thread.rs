//! A histogram for each thread, added up afterwards, with the `thread_local` crate.
//!
//! A table indexed by `worker_index` would miss guests, which have no index, and spares, whose
//! indices go beyond the parallelism. A `ThreadLocal` has a slot for whichever thread asks.
//!
//! - A new thread inherits the slot of one that has ended, with its value. So a slot does not
//!   identify a thread.
//! - Which slot an item goes to differs between runs, so merge in a way that ignores order.
//! - Each spare adds a value. Keep values small if tasks block, and pad tiny ones to a cache line,
//!   since slots are neighbours.

use std::cell::RefCell;
use std::io::Write;
use std::ops::Range;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use thread_local::ThreadLocal;
use ws_examples::{compare, timed};

/// Count the numbers below LIMIT by the sum of their digits.
#[derive(Parser)]
struct Args {
    /// Where to stop.
    #[arg(default_value_t = 20_000_000)]
    limit: u32,
}

const LEAF_LEN: u32 = 4096;
/// No digit sum of a `u32` reaches this.
const BINS: usize = 90;

struct Histogram([u32; BINS]);

/// The slots are neighbours in memory, so a small value would need padding to a cache line.
type Histograms = ThreadLocal<RefCell<Histogram>>;

impl Default for Histogram {
    fn default() -> Self {
        Self([0; BINS])
    }
}

impl Histogram {
    fn count(&mut self, numbers: Range<u32>) {
        numbers.for_each(|number| self.0[digit_sum(number) as usize] += 1);
    }
}

fn digit_sum(number: u32) -> u32 {
    if number == 0 { 0 } else { number % 10 + digit_sum(number / 10) }
}

fn for_each_leaf(Range { start, end }: Range<u32>, leaf: &(impl Fn(Range<u32>) + Sync)) {
    if end - start <= LEAF_LEN {
        return leaf(start..end);
    }
    let middle = start.midpoint(end);
    ws_pool::join(|| for_each_leaf(start..middle, leaf), || for_each_leaf(middle..end, leaf));
}

/// The borrow spans no join, whose halves might run on this thread and borrow again.
fn count_here(histograms: &Histograms, numbers: Range<u32>) {
    histograms.get_or_default().borrow_mut().count(numbers);
}

fn merge(histograms: Histograms) -> [u32; BINS] {
    let mut total = [0; BINS];
    for Histogram(counts) in histograms.into_iter().map(RefCell::into_inner) {
        total.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
    }
    total
}

fn count_sequentially(numbers: Range<u32>) -> [u32; BINS] {
    let mut histogram = Histogram::default();
    histogram.count(numbers);
    histogram.0
}

fn run(Args { limit }: Args, out: &mut (dyn Write + Send)) -> Result<()> {
    let parallel = timed(|| {
        let histograms = Histograms::new();
        for_each_leaf(0..limit, &|numbers| count_here(&histograms, numbers));
        merge(histograms)
    });
    let (counts, timings) = compare(timed(|| count_sequentially(0..limit)), parallel)?;
    for (sum, count) in counts.iter().enumerate().filter(|&(_, &count)| count > 0) {
        writeln!(out, "{count:>10} with digit sum {sum}")?;
    }
    Ok(writeln!(out, "{timings}")?)
}

fn main() -> ExitCode {
    ws_examples::main(run)
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use ws_examples::capture;
    use ws_pool::Pool;
    use ws_testkit::{Latch, in_own_process, message, payload_of, watchdog};

    use super::*;

    #[test]
    fn counts_the_lucky_tickets() {
        let report = watchdog(|| capture(run, &["1000000"])).unwrap();
        assert!(report.contains(" 55252 with digit sum 27\n"), "{report}");
    }

    #[test]
    fn a_guest_and_spares_each_have_a_slot() {
        const LEAVES: usize = 4;
        let numbers = 0..LEAVES as u32 * LEAF_LEN;
        let pool = Pool::builder().parallelism(1).build().unwrap();
        let (mut histograms, threads) = (Histograms::new(), Mutex::new(Vec::new()));
        let all_running = Latch::new(LEAVES);
        let leaf = |numbers| {
            count_here(&histograms, numbers);
            threads.lock().unwrap().push(ws_pool::worker_index());
            ws_pool::blocking(|| all_running.meet());
        };
        watchdog(|| pool.invoke(|| for_each_leaf(numbers.clone(), &leaf)));

        let threads = threads.into_inner().unwrap();
        assert!(threads.contains(&None), "no guest in {threads:?}");
        assert!(threads.iter().any(|&it| it >= Some(pool.parallelism())), "no spare: {threads:?}");
        // The slots outlive their threads.
        watchdog(|| drop(pool));
        let counted = histograms.iter_mut().map(|slot| slot.get_mut().0.iter().sum::<u32>());
        assert_eq!(Vec::from_iter(counted), [LEAF_LEN; LEAVES]);
        assert_eq!(merge(histograms), count_sequentially(numbers));
    }

    #[test]
    fn a_borrow_that_is_held_across_a_join_clashes_with_its_halves() {
        let histograms = Histograms::new();
        let _held = histograms.get_or_default().borrow_mut();
        let join = || ws_pool::join(|| count_here(&histograms, 0..1), || ());
        assert!(message(&watchdog(|| payload_of(join))).contains("already borrowed"));
    }

    #[test]
    fn a_new_thread_inherits_the_slot_of_one_that_has_ended() {
        // Slots are numbered for the whole process, so another test's thread could take this one.
        in_own_process(|| {
            let mut histograms = Histograms::new();
            for _ in 0..2 {
                let pool = Pool::builder().parallelism(1).guests(false).build().unwrap();
                watchdog(|| pool.invoke(|| count_here(&histograms, 0..1)));
                watchdog(|| drop(pool));
            }
            assert_eq!(Vec::from_iter(histograms.iter_mut().map(|slot| slot.get_mut().0[0])), [2]);
        });
    }
}
