//! Programs that the compiler must refuse, as doctests.
//!
//! Each has a twin that differs in one place and runs, which shows that nothing else is wrong with
//! it. Stable rustdoc ignores the error codes: `RUSTC_BOOTSTRAP=1` has it check them too.

/// The program is `before`, `bad`, `after`. Its twin has `good` in the middle.
macro_rules! refused {
    ($name:ident, $code:ident: $before:literal [$bad:literal | $good:literal] $after:literal) => {
        #[doc = concat!("```compile_fail,", stringify!($code))]
        #[doc = "use {std::cell::Cell, std::rc::Rc, ws_pool::*};"]
        #[doc = concat!($before, $bad, $after, "\n```\n```")]
        #[doc = "use {std::sync::*, ws_pool::*};"]
        #[doc = concat!($before, $good, $after, "\n```")]
        mod $name {}
    };
}

// Borrows that escape.
refused!(halves_share_a_mutable_borrow, E0499:
    "let mut pair = (0, 0); join(|| pair.0 += 1, || pair." ["0" | "1"] " += 1);");
refused!(tasks_share_a_mutable_borrow, E0499:
    "let mut pair = (0, 0); scope(|s| { s.fork(|| pair.0 += 1); s.fork(|| pair."
    ["0" | "1"] " += 1); });");
refused!(a_task_borrows_from_the_body, E0373:
    "scope(|s| { let local = 1; s.fork(" ["" | "move "] "|| local + 1); });");
refused!(a_task_borrows_from_its_parent, E0373:
    "scope(|s| { s.fork(|| { let local = 1; s.fork(" ["" | "move "] "|| local + 1); }); });");
refused!(a_fallible_task_borrows_from_the_body, E0373:
    "let _: Result<(), ()> = try_scope(|s| { let local = 1; s.fork("
    ["" | "move "] "|| Ok(local + 1)); Ok(()) });");
refused!(a_forgotten_handle_ends_a_borrow, E0505:
    "let text = String::new(); scope(|s| { std::mem::forget(s.fork(|| text.len())); drop("
    ["text" | "text.clone()"] "); });");
refused!(a_detached_fork_borrows, E0373:
    "let local = 1; fork(" ["" | "move "] "|| local + 1).join();");
refused!(a_submission_borrows, E0373:
    "let local = 1; Pool::new().submit(" ["" | "move "] "|| local + 1).unwrap();");
refused!(an_executed_task_borrows, E0373:
    "let local = 1; Pool::new().execute(" ["" | "move "] "|| assert_eq!(local, 1)).unwrap();");

// Handles and scopes that escape.
refused!(a_handle_is_stored_outside, E0521:
    "let mut kept = None; scope(|s| kept = Some(s.fork(|| 1)" ["" | ".join()"] "));");
refused!(a_scope_is_stored_outside, E0521:
    "let mut kept = None; scope(|s| kept = Some(" ["s" | "1"] "));");
refused!(an_outer_task_gets_an_inner_handle, E0521:
    "scope(|outer| scope(|inner| { let kept = inner.fork(|| 1)"
    ["" | ".join()"] "; outer.fork(move || drop(kept)); }));");
refused!(a_thread_gets_the_scope, E0521:
    "std::thread::scope(|t| scope(|s| { t.spawn(move || drop(" ["s" | "1"] ")); }));");

// Captures, results and errors that are not `Send`.
refused!(first_half_captures, E0277:
    "let kept = " ["Rc" | "Arc"] "::new(1); join(|| *kept, || ());");
refused!(second_half_captures, E0277:
    "let kept = " ["Rc" | "Arc"] "::new(1); join(|| (), || *kept);");
refused!(first_half_returns, E0277:
    "join(|| " ["Rc" | "Arc"] "::new(1), || ());");
refused!(second_half_returns, E0277:
    "join(|| (), || " ["Rc" | "Arc"] "::new(1));");
refused!(try_join_fails_with, E0277:
    "let _ = try_join(|| Ok(()), || Err::<(), _>(" ["Rc" | "Arc"] "::new(1)));");
refused!(scoped_task_captures, E0277:
    "let kept = " ["Rc" | "Arc"] "::new(1); scope(|s| drop(s.fork(|| *kept)));");
refused!(scoped_task_returns, E0277:
    "scope(|s| drop(s.fork(|| " ["Rc" | "Arc"] "::new(1))));");
refused!(try_scope_fails_with, E0277:
    "let _ = try_scope(|_| Err::<(), _>(" ["Rc" | "Arc"] "::new(1)));");
refused!(detached_fork_captures, E0277:
    "let kept = " ["Rc" | "Arc"] "::new(1); fork(move || *kept).join();");
refused!(detached_fork_returns, E0277:
    "fork(|| " ["Rc" | "Arc"] "::new(1)).join();");
refused!(invoke_captures, E0277:
    "let kept = " ["Rc" | "Arc"] "::new(1); Pool::new().invoke(|| *kept);");
refused!(invoke_returns, E0277:
    "Pool::new().invoke(|| " ["Rc" | "Arc"] "::new(1));");
refused!(a_shared_handle_lends_what_is_not_sync, E0277:
    "let kept = fork(|| "
    ["Cell" | "Mutex"] "::new(1)).shared(); fork(move || drop(kept)).join();");
