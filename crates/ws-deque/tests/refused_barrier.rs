//! The split deque when the kernel refuses the barrier, as a sandbox may.
//!
//! A refusal is final for the process, so each test runs again in a child and does its work there.
#![cfg(all(target_os = "linux", not(loom), not(miri)))]

mod stress;

use std::io;
use std::mem::offset_of;
use std::process::Command;
use std::sync::atomic::Ordering::Relaxed;

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, c_ulong, sock_filter};
use stress::{race, with_watchdog};
use ws_deque::conformance::Kit;
use ws_deque::{Deque, Owner, Split, Steal, Stealer, Watch};
use ws_sync::barrier::{self, Redeemed};

fn in_own_process(test: fn()) {
    const IS_CHILD: &str = "WS_DEQUE_TEST_CHILD";
    if std::env::var_os(IS_CHILD).is_some() {
        return with_watchdog(test);
    }
    let name = std::thread::current().name().expect("the harness names it").to_owned();
    let mut child = Command::new(std::env::current_exe().unwrap());
    let output = child.args(["--exact", &name, "--nocapture"]).env(IS_CHILD, "1").output().unwrap();
    eprint!("{}", String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success());
    assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"));
}

/// Makes `membarrier` fail with `EPERM` in every thread of this process.
fn refuse_membarrier() {
    let step = |code: u32, k, jf| sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = [
        step(BPF_LD | BPF_W | BPF_ABS, offset_of!(libc::seccomp_data, nr) as u32, 0),
        step(BPF_JMP | BPF_JEQ | BPF_K, libc::SYS_membarrier as u32, 1),
        step(BPF_RET | BPF_K, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32, 0),
        step(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let filter = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    let [on, unused]: [c_ulong; 2] = [1, 0];
    // SAFETY: it takes only integers.
    let result = unsafe { libc::prctl(libc::PR_SET_NO_NEW_PRIVS, on, unused, unused, unused) };
    assert_eq!(result, 0, "{}", io::Error::last_os_error());
    let (mode, all_threads) = (libc::SECCOMP_SET_MODE_FILTER, libc::SECCOMP_FILTER_FLAG_TSYNC);
    // SAFETY: the kernel copies the filter, which outlives the call.
    let result = unsafe { libc::syscall(libc::SYS_seccomp, mode, all_threads, &raw const filter) };
    assert_eq!(result, 0, "{}", io::Error::last_os_error());
}

/// Whether there is a barrier to withdraw.
fn register() -> bool {
    barrier::register() || {
        eprintln!("skipped: this system refuses membarrier from the start");
        false
    }
}

fn assert_new_deques_are_fenced() {
    assert!(!barrier::register());
    assert!(Split::new().create::<u8>().0.unfenced().is_none());
    Kit::new().check(Split::new()).unwrap();
}

#[test]
fn refused_before_registration() {
    in_own_process(|| {
        refuse_membarrier();
        // This one has the background thread find out.
        Kit::new().check(Split::new()).unwrap();
        assert_new_deques_are_fenced();
    });
}

#[test]
fn refused_while_an_item_is_private() {
    in_own_process(|| {
        if !register() {
            return;
        }
        let (mut owner, stealer) = Split::new().create();
        owner.push(0);
        owner.pop();
        owner.push(1);
        refuse_membarrier();

        let mut forced = None;
        while forced.is_none() {
            let stolen = stealer.steal_counting(&mut |redeemed| forced = Some(redeemed));
            assert!(!matches!(stolen, Steal::Taken(_)), "a private item went without a barrier");
        }
        assert_eq!(forced, Some(Redeemed::Refused));
        assert_eq!(stealer.watch(), Watch::Work);

        // From the owner's next operation on, everything is public at once.
        owner.push(2);
        owner.push(3);
        assert_eq!([(); 3].map(|()| stealer.steal()), [1, 2, 3].map(Steal::Taken));
        assert_eq!(stealer.watch(), Watch::Quiet);
        assert!(owner.offer(4));
        assert_eq!(owner.pop(), Some(4));
        assert_new_deques_are_fenced();
    });
}

#[test]
fn refused_in_mid_race() {
    in_own_process(|| {
        if !register() {
            return;
        }
        race(&Split::new().create(), 2, |forker| {
            forker.tree(12);
            forker.chain(8, &|forker| {
                refuse_membarrier();
                // Some leaf outlasts a thief's patience with an item still private.
                while forker.progress.refusals.load(Relaxed) == 0 {
                    forker.chain(8, &|_| std::thread::yield_now());
                }
                forker.tree(12);
            });
            forker.chain(300, &|forker| forker.stall_until_robbed());
        });
        assert!(!barrier::is_ready());
    });
}
