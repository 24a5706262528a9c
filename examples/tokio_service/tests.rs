use axum::http::StatusCode;
use serde_json::Value;
use tokio::task::JoinSet;
use ws_examples::capture;
use ws_testkit::watchdog;

use super::*;
use crate::client::{Reply, ask, get};

/// It would take hours, so only cancellation ends it before the watchdog does.
const ENDLESS: &str = "/batch/primes?below=4000000000";
const QUEUE: usize = 2;
/// Well above the queue and the requests that take turns on one thread.
const MOST_HELD: usize = 20;

/// Runs `clients` against a service with one thread, on a free port.
fn with_service(deadline: Duration, clients: impl AsyncFnOnce(SocketAddr)) {
    watchdog(|| {
        let service = Arc::new(Service::new(1, QUEUE, deadline).unwrap());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
            let address = listener.local_addr().unwrap();
            tokio::spawn(axum::serve(listener, Arc::clone(&service).routes()).into_future());
            clients(address).await;
        });
    });
}

async fn stats(service: SocketAddr) -> Value {
    ask(service, "/stats".into()).await.unwrap()
}

async fn until(service: SocketAddr, holds: impl Fn(&Value) -> bool) {
    while !holds(&stats(service).await) {}
}

async fn answer(service: SocketAddr, path: &str) -> u64 {
    ask(service, path.into()).await.unwrap()
}

#[test]
fn counts_primes() {
    let report = watchdog(|| capture(run, &["0", "3", "10000"])).unwrap();
    for line in [" 0 primes below 0\n", " 1 primes below 3\n", " 1229 primes below 10000\n"] {
        assert!(report.contains(line), "{report}");
    }
}

#[test]
fn finds_the_smallest_factor_as_an_urgent_request() {
    with_service(Duration::MAX, async |service| {
        for (n, factor) in [(2, 2), (49, 7), (600_851_475_143_u64, 71), (999_983, 999_983)] {
            assert_eq!(answer(service, &format!("/urgent/factor?of={n}")).await, factor);
        }
        let stats = stats(service).await;
        assert_eq!([&stats["urgent"]["started"], &stats["batch"]["started"]], [4, 0]);
    });
}

#[test]
fn a_dropped_connection_stops_its_work() {
    with_service(Duration::MAX, async |service| {
        let client = tokio::spawn(get(service, ENDLESS));
        until(service, |stats| stats["batch"]["started"] == 1).await;
        assert_eq!(stats(service).await["idle"], false);
        client.abort();
        until(service, |stats| stats["idle"] == true).await;
    });
}

/// Adds endless requests to `held` one at a time, and returns the first reply that any gets.
async fn fill(service: SocketAddr, held: &mut JoinSet<Result<Reply>>) -> Reply {
    loop {
        held.spawn(get(service, ENDLESS));
        loop {
            if let Some(reply) = held.try_join_next() {
                return reply.unwrap().unwrap();
            }
            let stats = stats(service).await;
            let [queued, started] = ["queued", "started"].map(|it| stats["batch"][it].as_u64());
            if queued.unwrap() + started.unwrap() >= held.len() as u64 {
                break;
            }
        }
        assert!(held.len() <= MOST_HELD, "requests pile up");
    }
}

#[test]
fn overload_is_refused_while_the_urgent_route_still_answers() {
    with_service(Duration::MAX, async |service| {
        let mut held = JoinSet::new();
        // The pool starts a few queued requests beside the first, which makes room. Once it has no
        // more to give, the queue stays full from the refusal until after the urgent answer.
        loop {
            let refusal = fill(service, &mut held).await;
            assert_eq!(refusal.status(), StatusCode::SERVICE_UNAVAILABLE);
            assert!(refusal.headers().contains_key("retry-after"));
            assert_eq!(answer(service, "/urgent/factor?of=91").await, 7);
            if stats(service).await["batch"]["queued"] == QUEUE {
                break;
            }
        }

        // Those who give up make room again.
        drop(held);
        until(service, |stats| stats["idle"] == true).await;
        assert_eq!(answer(service, "/batch/primes?below=10").await, 4);
    });
}

#[test]
fn a_late_request_gets_a_504_and_its_work_stops() {
    with_service(Duration::from_millis(20), async |service| {
        let reply = get(service, ENDLESS).await.unwrap();
        assert_eq!(reply.status(), StatusCode::GATEWAY_TIMEOUT);
        until(service, |stats| stats["idle"] == true).await;
    });
    let error = watchdog(|| capture(run, &["4000000000", "--deadline=20"])).unwrap_err();
    assert!(error.ends_with("no answer within 20ms"), "{error}");
}

#[test]
fn a_bad_request_is_told_why_and_the_service_goes_on() {
    with_service(Duration::MAX, async |service| {
        for (path, cause) in [
            ("/batch/primes?below=ten", "below: invalid digit"),
            ("/batch/primes?below=4294967296", "below: number too large"),
            ("/batch/primes", "missing field `below`"),
            ("/urgent/factor?of=1", "`of` is 1, and must be from 2 to"),
            ("/urgent/factor?of=1000000000000001", "to 1000000000000000"),
        ] {
            let reply = get(service, path).await.unwrap();
            assert_eq!(reply.status(), StatusCode::BAD_REQUEST, "{path}");
            assert!(reply.body().contains(cause), "{}", reply.body());
        }
        assert_eq!(answer(service, "/batch/primes?below=10").await, 4);
    });
}

#[test]
fn names_a_port_that_is_taken() {
    let taken = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let address = taken.local_addr().unwrap();
    let error = capture(run, &["--listen", &address.port().to_string()]).unwrap_err();
    assert!(error.starts_with(&format!("cannot listen on {address}")), "{error}");
}
