//! The memory limits of Linux control groups, of version 1 and 2. A group is bound by its own limit
//! and by that of every group above it.

use std::fs;
use std::path::{Path, PathBuf};

use super::number_after;

/// A limit, and the memory under it that the system cannot take back by dropping cached files.
#[derive(Debug, PartialEq)]
pub(super) struct Limit {
    pub bytes: u64,
    pub used: u64,
}

/// Version 1 writes "no limit" as a number near 2⁶³.
const UNLIMITED: u64 = 1 << 62;

/// Every limit on this process. `root` is `/`, except in tests.
pub(super) fn limits(root: &Path) -> Vec<Limit> {
    let read = |path: PathBuf| fs::read_to_string(path).unwrap_or_default();
    let [groups, mounts] = ["cgroup", "mountinfo"].map(|it| read(root.join("proc/self").join(it)));
    let mut limits = Vec::new();
    for mount in mounts.lines().filter_map(Mount::parse) {
        let (file, usage) = match mount.is_version_2 {
            true => ("memory.max", "anon "),
            false => ("memory.limit_in_bytes", "total_rss "),
        };
        let top = root.join(mount.point.trim_start_matches('/').replace(r"\040", " "));
        for group in mount.own_group(&groups).ancestors().map(|group| top.join(group)) {
            let stated = number_after(&read(group.join(file)), "");
            if let Some(bytes) = stated.filter(|&bytes| bytes < UNLIMITED) {
                let used = number_after(&read(group.join("memory.stat")), usage).unwrap_or(0);
                limits.push(Limit { bytes, used });
            }
        }
    }
    limits
}

/// A mounted hierarchy that may control memory.
struct Mount<'a> {
    /// The control group at the top of the hierarchy. In a container, that is often the container's
    /// own.
    group: &'a str,
    point: &'a str,
    is_version_2: bool,
}

fn has_memory(controllers: &str) -> bool {
    controllers.split(',').any(|controller| controller == "memory")
}

impl<'a> Mount<'a> {
    /// Parses a line of `/proc/self/mountinfo`.
    fn parse(line: &'a str) -> Option<Self> {
        let (place, file_system) = line.split_once(" - ")?;
        let (mut place, mut file_system) = (place.split(' ').skip(3), file_system.split(' '));
        let is_version_2 = match (file_system.next()?, file_system.nth(1)?) {
            ("cgroup2", _) => true,
            ("cgroup", options) if has_memory(options) => false,
            _ => return None,
        };
        Some(Self { group: place.next()?, point: place.next()?, is_version_2 })
    }

    /// This process's group below the top, given `/proc/self/cgroup`.
    fn own_group<'b>(&self, groups: &'b str) -> &'b Path {
        let own = groups.lines().find_map(|line| {
            let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
            let is_own =
                if self.is_version_2 { controllers.is_empty() } else { has_memory(controllers) };
            Path::new(group).strip_prefix(self.group).ok().filter(|_| is_own)
        });
        own.unwrap_or(Path::new(""))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limits_of(files: &[(&str, &str)]) -> Vec<(u64, u64)> {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            fs::create_dir_all(root.path().join(name).parent().unwrap()).unwrap();
            fs::write(root.path().join(name), text).unwrap();
        }
        limits(root.path()).iter().map(|limit| (limit.bytes, limit.used)).collect()
    }

    #[test]
    fn a_limit_on_a_group_above_counts() {
        let found = limits_of(&[
            ("proc/self/cgroup", "0::/jobs/one/step\n"),
            ("proc/self/mountinfo", "29 23 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw\n"),
            ("cg/jobs/one/step/memory.max", "max\n"),
            ("cg/jobs/one/memory.max", "5000\n"),
            ("cg/jobs/one/memory.stat", "anon 1200\nfile 3000\nanon_thp 0\n"),
            ("cg/jobs/memory.max", "9000\n"),
            ("cg/jobs/other/memory.max", "10\n"),
        ]);
        assert_eq!(found, [(5000, 1200), (9000, 0)]);
    }

    #[test]
    fn version_1_counts_in_a_container_whose_group_is_the_top() {
        let mounts = "37 36 0:33 /docker/a /cg/cpu rw - cgroup cgroup rw,cpu\n\
                      40 36 0:36 /docker/a /cg/memory rw - cgroup cgroup rw,memory\n";
        let found = limits_of(&[
            ("proc/self/cgroup", "5:cpu:/docker/a/x\n4:memory:/docker/a/worker\n0::/\n"),
            ("proc/self/mountinfo", mounts),
            ("cg/memory/worker/memory.limit_in_bytes", "9223372036854771712\n"),
            ("cg/memory/memory.limit_in_bytes", "4096\n"),
            ("cg/memory/memory.stat", "rss 1\ntotal_rss 700\ntotal_rss_huge 0\n"),
        ]);
        assert_eq!(found, [(4096, 700)]);
    }
}
