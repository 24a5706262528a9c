//! What the operating system knows and does. Processors go by its numbers.

#[cfg(any(target_os = "linux", windows))]
mod labels;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(windows, path = "windows.rs")]
#[cfg_attr(not(any(target_os = "linux", windows)), path = "unsupported.rs")]
mod platform;
#[cfg(any(windows, all(test, target_os = "linux", target_pointer_width = "64")))]
mod records;
#[cfg(target_os = "linux")]
mod sysfs;

pub(crate) use platform::{current_processor, pin, processors, unpin};
