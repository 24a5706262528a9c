use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::thread;

use ws_pool::{RejectReason, Submission};
use ws_testkit::{spin_until, watchdog};

use super::*;

type Task = fn() -> u32;

/// A submission, and a count of its wakes.
struct Waiter(Submission<Task>, Counter);

impl Waiter {
    fn in_line(submission: Submission<Task>) -> Self {
        let mut waiter = Self(submission, Counter::default());
        assert!(waiter.poll().is_none());
        waiter
    }

    fn poll(&mut self) -> Option<Result<JoinHandle<u32>, String>> {
        let waker = Waker::from(Arc::new(self.1.clone()));
        match Pin::new(&mut self.0).poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(outcome) => Some(outcome.map_err(|error| error.reason().to_string())),
            Poll::Pending => None,
        }
    }
}

/// Calls `test` with a busy pool whose queue is full, the tasks in that queue, and a way to submit to it.
fn with_full_queue(
    capacity: usize,
    test: impl Fn(&Pool, Vec<JoinHandle<u32>>, &dyn Fn() -> Submission<Task>),
) {
    for priority in [None, Some(Priority::Normal), Some(Priority::Low)] {
        watchdog(|| {
            let pool = sized(1).submission_capacity(capacity).build().unwrap();
            let _occupied = occupy(&pool);
            let submit = || match priority {
                Some(priority) => at(&pool, priority).submit_async((|| 7) as Task),
                None => pool.submit_async((|| 7) as Task),
            };
            let queued =
                Vec::from_iter((0..capacity).map(|_| pollster::block_on(submit()).unwrap()));
            test(&pool, queued, &submit);
        });
    }
}

#[test]
fn room_goes_to_those_who_wait_in_the_order_of_arrival() {
    with_full_queue(1, |_, mut queued, submit| {
        let (mut line, mut last) =
            (Vec::from_iter((0..5).map(|_| Waiter::in_line(submit()))), queued.remove(0));
        while !line.is_empty() {
            last.cancel();
            let mut first = line.remove(0);
            drop(Waiter::in_line(submit()));
            assert!(line.iter_mut().all(|later| later.1.get() == 0 && later.poll().is_none()));
            assert_eq!(first.1.get(), 1);
            last = first.poll().unwrap().unwrap();
        }
        assert_eq!(last.join(), 7);
    });
}

#[test]
fn one_that_gives_up_passes_its_room_on_and_can_keep_its_task() {
    with_full_queue(1, |pool, queued, submit| {
        let [first, second, mut third] = [(); 3].map(|()| Waiter::in_line(submit()));
        queued[0].cancel();
        drop(first);
        assert_eq!((second.1.get(), third.1.get()), (1, 0));
        assert_eq!(second.0.into_task().unwrap()(), 7);
        assert_eq!((third.1.get(), pool.stats().queued_submissions), (1, 0));
        assert_eq!(third.poll().unwrap().unwrap().join(), 7);
    });
}

#[test]
fn one_that_is_not_polled_keeps_only_its_own_place_from_others() {
    with_full_queue(2, |_, queued, submit| {
        let [mut first, mut second] = [(); 2].map(|()| Waiter::in_line(submit()));
        queued.iter().for_each(|handle| _ = handle.cancel());
        assert!(second.poll().is_some() && first.poll().is_some());
    });
}

#[test]
fn a_thread_that_would_block_does_not_pass_a_future() {
    watchdog(|| {
        let pool = sized(1).submission_capacity(1).build().unwrap();
        let (_occupied, queued) = (occupy(&pool), pool.submit(|| ()).unwrap());
        let mut future = Waiter::in_line(pool.submit_async((|| 7) as Task));
        queued.cancel();
        let refused = pool.task().timeout(BRIEFLY).submit(|| ()).unwrap_err();
        assert!(matches!(refused.reason(), RejectReason::TimedOut) && future.poll().is_some());
    });
}

#[test]
fn a_cancelled_submission_frees_its_place_at_once_in_a_queue_of_any_length() {
    for capacity in [3, 300] {
        with_full_queue(capacity, |_, queued, submit| {
            for cancelled in [&queued[1], &queued[capacity - 1]] {
                cancelled.cancel();
                assert!(Waiter(submit(), Counter::default()).poll().is_some());
            }
            let mut waiter = Waiter::in_line(submit());
            queued[0].cancel();
            assert!(waiter.1.get() == 1 && waiter.poll().is_some());
        });
    }
}

#[test]
fn a_shutdown_hands_back_the_tasks_that_wait() {
    with_full_queue(1, |pool, _, submit| {
        let mut line = [(); 2].map(|()| Waiter::in_line(submit()));
        pool.shutdown();
        for waiter in line.iter_mut().rev() {
            assert_eq!(waiter.1.get(), 1);
            assert_eq!(waiter.poll().unwrap().unwrap_err(), "the pool has been shut down");
        }
    });
}

#[test]
fn a_full_queue_keeps_no_other_priority_out_and_a_timeout_ends_the_wait() {
    watchdog(|| {
        let pool = sized(1).submission_capacity(1).build().unwrap();
        let (occupied, low) = (occupy(&pool), at(&pool, Priority::Low));
        low.submit(|| ()).unwrap();
        assert!(matches!(low.try_submit(|| ()).unwrap_err().reason(), RejectReason::Full));
        assert!(
            pool.try_submit(|| ()).is_ok() && at(&pool, Priority::High).try_submit(|| ()).is_ok()
        );

        let (brief, task) = (low.timeout(BRIEFLY), || 7);
        for refused in [brief.submit(task), pollster::block_on(brief.submit_async(task))] {
            assert!(matches!(refused.as_ref().unwrap_err().reason(), RejectReason::TimedOut));
            assert_eq!(refused.unwrap_err().into_task()(), 7);
        }
        thread::scope(|threads| {
            let waiter = threads.spawn(|| pollster::block_on(low.submit_async(task)).unwrap());
            drop(occupied);
            spin_until(|| waiter.is_finished());
        });
    });
}

#[test]
fn one_whose_timeout_has_passed_keeps_no_place_although_it_is_not_polled() {
    with_full_queue(1, |pool, queued, _| {
        for priority in [Priority::Normal, Priority::Low] {
            let request = at(pool, priority);
            let filler = request.try_submit(|| 7);
            let mut late = Waiter::in_line(
                request.timeout(Duration::from_millis(200)).submit_async((|| 7) as Task),
            );
            spin_until(|| late.1.get() > 0);
            queued.iter().chain(&filler).for_each(|it| _ = it.cancel());
            assert!(request.try_submit(|| 7).unwrap().cancel());
            assert_eq!(late.poll().unwrap().unwrap_err(), RejectReason::TimedOut.to_string());
        }
    });
}

#[test]
fn submissions_that_are_cancelled_in_any_order_free_their_places_and_leave_the_rest_in_order() {
    watchdog(|| {
        let (pool, ran) = (
            sized(1).submission_capacity(50).build().unwrap(),
            Arc::new(std::sync::Mutex::new(vec![])),
        );
        let (occupied, mut queued) = (occupy(&pool), Vec::<(usize, JoinHandle<()>)>::new());
        for n in 0..1000 {
            if queued.len() == 50 {
                assert!(pool.try_submit(|| ()).is_err());
                assert!(queued.remove(n * n % 50).1.cancel());
            }
            queued.push((n, pool.try_submit(with!(ran => ran.lock().unwrap().push(n))).unwrap()));
            assert_eq!(pool.stats().queued_submissions, queued.len());
        }
        drop(occupied);
        assert!(pool.await_quiescence(FOR_EVER));
        assert!(ran.lock().unwrap().iter().eq(queued.iter().map(|(n, _)| n)));
    });
}
