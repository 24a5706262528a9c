//! Checks the deque, runs a pool on both parts, and prints what they saw.
#![forbid(unsafe_code)]

use custom_parts::{Metered, NearestFirst, Traffic};
use ws_pool::Pool;
use ws_pool::deque::conformance::Kit;

fn fibonacci(n: u32) -> u64 {
    if n < 2 {
        return n.into();
    }
    let (a, b) = ws_pool::join(|| fibonacci(n - 1), || fibonacci(n - 2));
    a + b
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    Kit::new().check(Metered::default())?;
    println!("The deque passes the conformance kit.");

    let (deque, policy) = (Metered::default(), NearestFirst::default());
    let pool = Pool::builder().deque(deque.clone()).victim_policy(policy.clone()).build()?;
    println!("fibonacci(27) = {}", pool.invoke(|| fibonacci(27)));

    let Traffic { pushed, popped, stolen } = deque.traffic();
    println!("The deques had {pushed} pushes, {popped} pops and {stolen} steals.");
    println!("The policy heard of {} steals.\n\n{}", policy.steals(), pool.stats());
    Ok(())
}
