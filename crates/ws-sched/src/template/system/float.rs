//! The control bits of the floating-point unit: rounding, flushing to zero, and traps.
//!
//! `fegetenv` would need the maths library, and a type that differs with each C library.
//!
//! Rust code may run only in the default mode. A pool passes on its builder's only so that its
//! threads do not depend on which thread started them.

pub(super) use unit::FloatMode;

#[cfg(target_arch = "x86_64")]
mod unit {
    use std::arch::asm;

    /// The bits of MXCSR that only record what has happened.
    const FLAGS: u32 = 0x3f;

    #[derive(Clone, Copy, PartialEq)]
    pub(crate) struct FloatMode {
        sse: u32,
        x87: u16,
    }

    impl FloatMode {
        #[cfg(target_os = "linux")]
        pub(crate) const DEFAULT: Self = Self { sse: 0x1f80, x87: 0x037f };

        pub(crate) fn current() -> Self {
            let (mut sse, mut x87) = (0_u32, 0_u16);
            // SAFETY: each instruction writes one local, of its own size.
            unsafe {
                asm!(
                    "stmxcsr [{}]", "fnstcw [{}]", in(reg) &raw mut sse, in(reg) &raw mut x87,
                    options(nostack, preserves_flags),
                );
            }
            Self { sse: sse & !FLAGS, x87 }
        }

        pub(crate) fn set(self) {
            // SAFETY: it reads two fields, which hold a mode that a thread of this program had, or
            // the default. Clearing the x87 flags first keeps an old exception from trapping.
            unsafe {
                asm!(
                    "ldmxcsr [{}]", "fnclex", "fldcw [{}]",
                    in(reg) &raw const self.sse, in(reg) &raw const self.x87,
                    options(nostack, readonly),
                );
            }
        }
    }
}

#[cfg(target_arch = "aarch64")]
mod unit {
    use std::arch::asm;

    #[derive(Clone, Copy, PartialEq)]
    pub(crate) struct FloatMode(u64);

    impl FloatMode {
        #[cfg(target_os = "linux")]
        pub(crate) const DEFAULT: Self = Self(0);

        pub(crate) fn current() -> Self {
            let mode;
            // SAFETY: it only reads a register.
            unsafe { asm!("mrs {}, fpcr", out(reg) mode, options(nostack, preserves_flags)) };
            Self(mode)
        }

        pub(crate) fn set(self) {
            // SAFETY: this is a mode that a thread of this program had, or the default.
            unsafe { asm!("msr fpcr, {}", in(reg) self.0, options(nostack, preserves_flags)) };
        }
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod unit {
    #[derive(Clone, Copy, PartialEq)]
    pub(crate) struct FloatMode;

    impl FloatMode {
        #[cfg(target_os = "linux")]
        pub(crate) const DEFAULT: Self = Self;

        pub(crate) fn current() -> Self {
            Self
        }

        pub(crate) fn set(self) {}
    }
}
