//! The routes, and how an HTTP request becomes one of the pool's.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Json, Query, State};
use axum::http::StatusCode;
use axum::http::header::RETRY_AFTER;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use serde::Deserialize;
use serde_json::{Value, json};
use ws_pool::{Cancelled, JoinError, Pool, Priority};

use crate::primes;

/// Urgent work holds up the rest, so it has to be small.
const FACTORABLE: RangeInclusive<u64> = 2..=1_000_000_000_000_000;

pub(crate) struct Service {
    pub(crate) pool: Pool,
    pub(crate) deadline: Duration,
}

impl Service {
    /// Up to `queue` requests of each priority may wait to start.
    pub(crate) fn new(threads: usize, queue: usize, deadline: Duration) -> anyhow::Result<Self> {
        let pool = Pool::builder().parallelism(threads).submission_capacity(queue).build()?;
        Ok(Self { pool, deadline })
    }

    pub(crate) fn routes(self: Arc<Self>) -> Router {
        Router::new()
            .route("/urgent/factor", get(factor))
            .route("/batch/primes", get(count_primes))
            .route("/stats", get(stats))
            .with_state(self)
    }

    /// Streams and joins go inside `work`. In a handler they would run on tokio's thread, and stall it.
    async fn compute<T: Send + 'static>(
        &self,
        priority: Priority,
        work: impl FnOnce() -> Result<T, Cancelled> + Send + 'static,
    ) -> Result<T, Failure> {
        let request = self.pool.task().priority(priority).timeout(self.deadline);
        let handle = request.try_submit(work).map_err(|it| Failure::Refused(it.to_string()))?;
        // The server drops this future when the client hangs up. A bare handle would leave the work running.
        let outcome = handle.cancel_on_drop().await;
        outcome.and_then(|answer| Ok(answer?)).map_err(|error| match error {
            JoinError::TimedOut => Failure::Late(self.deadline),
            error => Failure::Broken(error),
        })
    }
}

#[derive(Deserialize)]
struct Factor {
    of: u64,
}

async fn factor(
    State(service): State<Arc<Service>>,
    Query(Factor { of }): Query<Factor>,
) -> Result<Json<u64>, Failure> {
    if !FACTORABLE.contains(&of) {
        return Err(Failure::Unfactorable(of));
    }
    service.compute(Priority::High, move || primes::smallest_factor(of)).await.map(Json)
}

#[derive(Deserialize)]
struct Primes {
    below: u32,
}

async fn count_primes(
    State(service): State<Arc<Service>>,
    Query(Primes { below }): Query<Primes>,
) -> Result<Json<usize>, Failure> {
    service.compute(Priority::Low, move || primes::count_below(below)).await.map(Json)
}

/// It asks the pool for no work, so it answers under any load.
async fn stats(State(service): State<Arc<Service>>) -> Json<Value> {
    let stats = service.pool.stats();
    let [urgent, batch] = [Priority::High, Priority::Low].map(|priority| {
        let queue = stats.priority(priority);
        json!({
            "queued": queue.queued,
            "started": queue.started,
            "total_wait_seconds": queue.total_wait.as_secs_f64(),
            "longest_wait_seconds": queue.longest_wait.as_secs_f64(),
        })
    });
    Json(json!({ "urgent": urgent, "batch": batch, "idle": service.pool.is_quiescent() }))
}

enum Failure {
    Unfactorable(u64),
    Refused(String),
    Late(Duration),
    Broken(JoinError),
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        match self {
            Self::Unfactorable(n) => {
                let (least, most) = FACTORABLE.into_inner();
                let cause = format!("`of` is {n}, and must be from {least} to {most}");
                (StatusCode::BAD_REQUEST, cause).into_response()
            }
            Self::Refused(reason) => {
                let advice = [(RETRY_AFTER, "1")];
                (StatusCode::SERVICE_UNAVAILABLE, advice, reason).into_response()
            }
            Self::Late(deadline) => {
                let cause = format!("no answer within {deadline:?}");
                (StatusCode::GATEWAY_TIMEOUT, cause).into_response()
            }
            Self::Broken(error) => {
                ws_examples::note(format_args!("error: {error}"));
                StatusCode::INTERNAL_SERVER_ERROR.into_response()
            }
        }
    }
}
