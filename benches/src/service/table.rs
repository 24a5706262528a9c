//! A run as a table of latencies, a table of throughputs, and how ws-pool stands to its aims.

use super::measure::{BATCHES, OVERLOADS, Run, SERVERS};
use crate::rows::Figure;
use crate::stats::{median, percentile, spread};
use crate::table::{markdown, threads, three_digits, with_unit};

pub(super) const LEGEND: &str = "\
Latency runs from the submit to the request's end, and start to its first instruction. Sent late is
how long after it was due the submit began. Throughput is leaves a second until every job has ended,
over that of the batch alone: above 1 is faster. Half of the samples lie within the ±.";

const OURS: &str = "ws-pool";
const PLAIN: &str = "ws-pool-plain";

pub(super) fn render(run: &Run) -> String {
    let heading = format!("### {}", threads(run.threads));
    let mut paragraphs = vec![heading, latencies(run), throughputs(run), overloads(run), aims(run)];
    for (batch, server) in cases(&BATCHES) {
        let missed: f64 = run.values(server, batch, "after_batch").iter().sum();
        paragraphs.extend((missed > 0.0).then(|| {
            format!("Disturbed: {missed} requests to {server} were sent after the {batch} ended.")
        }));
    }
    paragraphs.join("\n\n")
}

fn cases<'a>(loads: &'a [&str]) -> impl Iterator<Item = (&'a str, &'a str)> {
    loads.iter().flat_map(|&load| SERVERS.map(|server| (load, server)))
}

fn latency(run: &Run, server: &str, load: &str, percent: usize) -> f64 {
    percentile(run.values(server, load, "latency"), percent).unwrap_or(f64::NAN)
}

fn over_idle(run: &Run, server: &str, load: &str) -> f64 {
    latency(run, server, load, 99) / latency(run, server, "idle", 50)
}

fn over_ours(run: &Run, server: &str, load: &str) -> f64 {
    latency(run, server, load, 99) / latency(run, OURS, load, 99)
}

/// The median time of a sample, and its leaves: the batch's and the requests'.
fn work(run: &Run, server: &str, load: &str) -> [f64; 3] {
    ["seconds", "batch_leaves", "request_leaves"]
        .map(|figure| median(run.values(server, load, figure)).unwrap_or(f64::NAN))
}

/// Beside `batch` alone on `base`: the speed of the batch's leaves, and that of all leaves.
fn throughput(run: &Run, server: &str, batch: &str, base: &str) -> [f64; 2] {
    let [alone, ..] = work(run, base, &format!("{batch}-alone"));
    let [seconds, of_batch, of_requests] = work(run, server, batch);
    [1.0, 1.0 + of_requests / of_batch].map(|leaves| leaves * alone / seconds)
}

fn latencies(run: &Run) -> String {
    let line = |(load, server): (&str, &str)| {
        let time = |figure, percent| {
            let seconds = percentile(run.values(server, load, figure), percent);
            with_unit(seconds.unwrap_or(f64::NAN), Figure::Time)
        };
        vec![
            load.to_owned(),
            server.to_owned(),
            run.values(server, load, "latency").len().to_string(),
            time("latency", 50),
            time("latency", 99),
            time("start", 50),
            time("start", 99),
            time("lateness", 99),
            three_digits(over_idle(run, server, load)),
            three_digits(over_ours(run, server, load)),
        ]
    };
    let header = vec![
        "Batch",
        "Server",
        "Requests",
        "p50",
        "p99",
        "Start, p50",
        "Start, p99",
        "Sent late, p99",
        "p99 / idle p50",
        "p99 / ws-pool's",
    ];
    markdown(header, 2, cases(&["idle"]).chain(cases(&BATCHES)).map(line).collect())
}

fn throughputs(run: &Run) -> String {
    let line = |(batch, server): (&str, &str)| {
        let time = |load: &str| {
            let spread = spread(run.values(server, load, "seconds"));
            let spread = spread.map(|spread| format!(" ±{:.1}%", spread * 100.0));
            with_unit(work(run, server, load)[0], Figure::Time) + &spread.unwrap_or_default()
        };
        let mut line =
            vec![batch.to_owned(), server.to_owned(), time(&format!("{batch}-alone")), time(batch)];
        let [gross, net] = throughput(run, server, batch, server);
        let [_, over_plain] = throughput(run, server, batch, PLAIN);
        line.extend([gross, net, over_plain].map(|ratio| format!("{ratio:.3}")));
        line
    };
    let header = vec![
        "Batch",
        "Server",
        "Alone",
        "With requests",
        "Throughput, batch's leaves",
        "All leaves",
        "All, over plain ws-pool alone",
    ];
    markdown(header, 2, cases(&BATCHES).map(line).collect())
}

fn overloads(run: &Run) -> String {
    let line = |server: &str| {
        let share = |load| {
            format!("{:.2}", median(run.values(server, load, "in_time")).unwrap_or(f64::NAN))
        };
        [server.to_owned()].into_iter().chain(OVERLOADS.map(share)).collect()
    };
    let header = ["In time, over the capacity"].into_iter().chain(OVERLOADS).collect();
    markdown(header, 1, SERVERS.map(line).to_vec())
}

fn aims(run: &Run) -> String {
    let line = |aim: &str, figure: &dyn Fn(&str) -> f64, is_met: fn(f64) -> bool| {
        let cell = |value| format!("{value:.3}, {}", if is_met(value) { "met" } else { "MISSED" });
        [aim.to_owned()].into_iter().chain(BATCHES.map(figure).map(cell)).collect()
    };
    let net = |batch: &str, base| throughput(run, OURS, batch, base)[1];
    let lines = vec![
        line("p99 under 3 times the idle p50", &|b| over_idle(run, OURS, b), |x| x < 3.0),
        line("One rayon pool's p99 10 times as long", &|b| over_ours(run, "rayon", b), |x| {
            x >= 10.0
        }),
        line("Throughput of all leaves at least 0.95", &|b| net(b, OURS), |x| x >= 0.95),
        line("The same over plain ws-pool alone", &|b| net(b, PLAIN), |x| x >= 0.95),
    ];
    markdown(["Aim for ws-pool"].into_iter().chain(BATCHES).collect(), 1, lines)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_aims_use_the_tail_and_credit_the_requests_work() {
        let mut run = Run { threads: 2, samples: Default::default() };
        let mut set = |server, load, figure: &str, values: &[f64]| {
            let figures = run.samples.entry(server).or_default().entry(load).or_default();
            figures.insert(figure.to_owned(), values.to_vec());
        };
        set(OURS, "idle", "latency", &[1.0, 1.0, 9.0]);
        set(OURS, "stream", "latency", &[1.0, 1.0, 4.0]);
        set("rayon", "stream", "latency", &[1.0, 1.0, 48.0]);
        set(OURS, "stream", "seconds", &[11.0]);
        set(OURS, "stream", "batch_leaves", &[100.0]);
        set(OURS, "stream", "request_leaves", &[10.0]);
        set(OURS, "stream-alone", "seconds", &[10.0]);
        set(PLAIN, "stream-alone", "seconds", &[9.0]);
        let text = render(&run).split_whitespace().collect::<Vec<_>>().join(" ");
        for part in [
            "| 10.0 s | 11.0 s | 0.909 | 1.000 | 0.900 |",
            "idle p50 | 4.000, MISSED",
            "as long | 12.000, met",
            "0.95 | 1.000, met",
            "alone | 0.900, MISSED",
        ] {
            assert!(text.contains(part), "{part}: {text}");
        }
    }
}
