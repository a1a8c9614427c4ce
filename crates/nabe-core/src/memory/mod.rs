//! Checks memory before a large allocation, since a failed allocation aborts the process.

mod cgroup;

use std::fs;
use std::path::Path;

use crate::advice::Advice;
use crate::{Error, Result};

fn number_after(text: &str, key: &str) -> Option<u64> {
    let line = text.lines().find_map(|line| line.strip_prefix(key))?;
    line.split_whitespace().next()?.parse().ok()
}

/// The numbers after these keys in a file under `/proc`.
fn numbers<const N: usize>(file: &str, keys: [&str; N]) -> [Option<u64>; N] {
    let text = fs::read_to_string(file).unwrap_or_default();
    keys.map(|key| number_after(&text, key))
}

/// The bytes that this process may use in all, where the system tells.
pub fn limit() -> Option<u64> {
    let stated = numbers("/proc/self/limits", ["Max data size", "Max address space"]);
    let groups = cgroup::limits(Path::new("/")).into_iter().map(|limit| limit.bytes);
    stated.into_iter().flatten().chain(installed()).chain(groups).min()
}

/// The bytes that are left under the limits that the system enforces by killing, and not by
/// refusing an allocation.
fn headroom() -> Option<u64> {
    let [swap] = numbers("/proc/meminfo", ["SwapFree:"]).map(|it| it.unwrap_or(0) << 10);
    let [used] = numbers("/proc/self/status", ["RssAnon:"]).map(|it| it.unwrap_or(0) << 10);
    let machine = installed().map(|bytes| bytes.saturating_sub(used.saturating_sub(swap)));
    let groups = cgroup::limits(Path::new("/"));
    groups.iter().map(|limit| limit.bytes.saturating_sub(limit.used)).chain(machine).min()
}

#[cfg(not(target_os = "macos"))]
fn installed() -> Option<u64> {
    numbers("/proc/meminfo", ["MemTotal:"])[0].map(|kilobytes| kilobytes << 10)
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

/// Calls [`require`] for a `job` that takes this many bytes for each row.
pub fn require_per_row(job: &str, rows: usize, bytes: usize) -> Result<()> {
    require(rows as f64 * bytes as f64, || (format!("{job} {rows} rows"), "use fewer rows".into()))
}

/// Fails unless each thread can sort a column of this many rows.
pub fn require_column_sorts(rows: usize) -> Result<()> {
    // A value with its weight and class, and its rank, in lists that double as they grow.
    const CELL_BYTES: usize = 64;
    require_per_row("sorting the columns of", rows, CELL_BYTES * rayon::current_num_threads())
}

/// Whether this many more bytes can be allocated.
pub fn fits(bytes: f64) -> bool {
    const MB: f64 = (1 << 20) as f64;
    // Left for the small allocations that are never checked.
    const RESERVE: f64 = 40.0 * MB;
    // A trial allocation takes microseconds and reading the limits a hundred, so each is skipped
    // where filling the memory would take little longer.
    let is_granted = || bytes < MB || nabe_kernels::can_allocate((bytes + RESERVE) as usize);
    (bytes < 16.0 * MB || headroom().is_none_or(|free| bytes + RESERVE < free as f64))
        && is_granted()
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
