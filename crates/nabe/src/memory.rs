//! Checks memory before a large allocation, since a failed allocation aborts the process.

use std::fs;

use crate::advice::Advice;
use crate::{Error, Result};

/// The bytes that this process may use in all, where the system tells.
pub fn limit() -> Option<u64> {
    let number = |file: &str, key: &str| -> Option<u64> {
        let text = fs::read_to_string(file).ok()?;
        let line = text.lines().find_map(|line| line.strip_prefix(key))?;
        line.split_whitespace().next()?.parse().ok()
    };
    let caps = [
        #[cfg(target_os = "macos")]
        installed(),
        number("/proc/meminfo", "MemTotal:").map(|kilobytes| kilobytes << 10),
        number("/sys/fs/cgroup/memory.max", ""),
        number("/proc/self/limits", "Max data size"),
        number("/proc/self/limits", "Max address space"),
    ];
    caps.into_iter().flatten().min()
}

/// The machine's memory, since macOS grants a reservation of any size. Windows grants none that
/// it cannot keep.
#[cfg(target_os = "macos")]
fn installed() -> Option<u64> {
    let mut system = sysinfo::System::new().ok()?;
    system.refresh_memory_specifics(sysinfo::MemoryRefreshKind::nothing().with_ram());
    Some(system.total_memory()).filter(|&bytes| bytes > 0)
}

/// Fails if this many more bytes cannot be allocated. `bytes` is a float so that a product of sizes
/// cannot overflow. `describe` gives the subject of "… would need 3 GB", and the fix.
pub fn require(bytes: f64, describe: impl FnOnce() -> (String, Advice)) -> Result<()> {
    if fits(bytes) {
        return Ok(());
    }
    let (job, fix) = describe();
    Err(Error::OutOfMemory { job, bytes, fix })
}

/// Whether this many more bytes can be allocated.
pub(crate) fn fits(bytes: f64) -> bool {
    const ALWAYS_FITS: f64 = (64 << 20) as f64;
    // Reserving touches no page. It tests what the limits allow on top of the memory in use.
    let can_reserve = || {
        let mut probe = Vec::<u8>::new();
        let reserved = probe.try_reserve_exact(bytes as usize).is_ok();
        // Otherwise the compiler may drop an allocation that is never used.
        std::hint::black_box(probe);
        reserved
    };
    bytes < ALWAYS_FITS || limit().is_none_or(|limit| bytes < limit as f64) && can_reserve()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_beyond_any_machine_is_refused_with_its_size() {
        let job = || ("the covariance".to_owned(), Advice::new("use fewer columns"));
        assert!(require(1e6, job).is_ok());
        let refusal = require(3e17, job).unwrap_err();
        assert!(refusal.to_string().starts_with("the covariance would need 300000.0 TB"));
        assert_eq!(refusal.fix(), Some("use fewer columns".into()));
    }
}
