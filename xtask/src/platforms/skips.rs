//! The tests that an emulator cannot run.

use super::platform::Platform;

pub(super) struct Skip {
    pub(super) reason: &'static str,
    /// Parts of the names of the tests that are left out.
    pub(super) names: &'static [&'static str],
}

const QEMU: &[Skip] = &[
    Skip {
        reason: "qemu-user has no seccomp filters",
        names: &[
            "refused_barrier::",
            "refused_before_registration",
            "refused_in_mid_race",
            "while_an_item_is_private",
            "learns_of_a_withdrawal",
            "hides_from_its_substitute",
            "a_child_forked_during",
            "the_drop_waits_for_a_registration",
            "that_a_sandbox_might_forbid",
            "modes::",
            "troubles::",
        ],
    },
    Skip {
        reason: "qemu-user has a thread of its own in each process",
        names: &["a_process_with_one_thread_registers"],
    },
    Skip {
        reason: "qemu-user aborts if the forked child of a process with threads starts one",
        names: &[
            "the_child_of_a_fork_joins",
            "children_and_grandchildren_get_threads",
            "a_child_leaves_the_handles",
        ],
    },
    Skip {
        reason: "`unshare` cannot start an emulated program",
        names: &["proc_belongs_to_an_outer_pid_namespace"],
    },
    Skip {
        reason: "qemu-user ignores limits on the address space",
        names: &["a_refused_monitor_is_reported", "a_thread_that_the_kernel_refuses"],
    },
];

pub(super) fn of(platform: Platform) -> &'static [Skip] {
    match platform {
        Platform::Aarch64 => QEMU,
        _ => &[],
    }
}
