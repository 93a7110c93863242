//! How much memory this process may take, and how much it has taken.
//!
//! These read the real `/proc` and `/sys`, wherever the `--path.*` flags point.

use std::path::Path;

use rustix::process::{Resource, getrlimit};

use super::{ReadError, attribute, process};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MemoryLimit {
    pub bytes: u64,
    /// What sets it, for messages.
    pub name: &'static str,
    pub used_bytes: u64,
}

impl MemoryLimit {
    /// The tightest one, if there is any.
    pub fn read() -> Option<MemoryLimit> {
        let [mapped, resident, data] = process::memory_bytes().map(Option::unwrap_or_default);
        let mut limits = Vec::new();
        if let Some(bytes) = getrlimit(Resource::Data).current {
            limits.push(MemoryLimit { bytes, name: "RLIMIT_DATA", used_bytes: data });
        }
        if let Some(bytes) = getrlimit(Resource::As).current {
            // The code and the allocator's reservations take address space too.
            let bytes = bytes.saturating_sub(mapped.saturating_sub(data));
            limits.push(MemoryLimit { bytes, name: "RLIMIT_AS", used_bytes: data });
        }
        let cgroups = CgroupMemory::read(Path::new("/sys/fs/cgroup")).unwrap_or_default();
        if let Some(bytes) = cgroups.iter().map(|cgroup| cgroup.limit).min() {
            let name = "the cgroup's memory limit";
            limits.push(MemoryLimit { bytes, name, used_bytes: resident });
        }
        limits.into_iter().min_by_key(|limit| limit.bytes)
    }
}

/// A cgroup that limits this process's memory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CgroupMemory {
    pub limit: u64,
    /// By all of its processes.
    pub used: Option<u64>,
}

impl CgroupMemory {
    /// Of this process's cgroup and those above it, in the hierarchies under `mount`.
    pub fn read(mount: &Path) -> Result<Vec<CgroupMemory>, ReadError> {
        let memberships = attribute::text(Path::new("/proc/self/cgroup"))?;
        CgroupMemory::of(&memberships.unwrap_or_default(), mount)
    }

    /// In a container, the mount's root may itself be the process's cgroup.
    fn of(memberships: &str, mount: &Path) -> Result<Vec<CgroupMemory>, ReadError> {
        let mut all = Vec::new();
        for line in memberships.lines() {
            let fields: Vec<&str> = line.splitn(3, ':').collect();
            let (hierarchy, limit, used, cgroup) = match fields[..] {
                [_, "", cgroup] => ("", "memory.max", "memory.current", cgroup),
                [_, "memory", cgroup] => {
                    ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", cgroup)
                }
                _ => continue,
            };
            for cgroup in Path::new(cgroup.trim_start_matches('/')).ancestors() {
                let folder = mount.join(hierarchy).join(cgroup);
                // Without a limit, it says `max`.
                if let Some(Ok(limit)) = attribute::text(&folder.join(limit))?.map(|it| it.parse())
                {
                    all.push(CgroupMemory { limit, used: attribute::number(&folder.join(used))? });
                }
            }
        }
        Ok(all)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::tree::Tree;

    #[test]
    fn the_least_limit_on_the_way_to_the_root_holds() {
        let tree = Tree::empty();
        tree.write("cgroup/a/memory.max", "2000");
        tree.write("cgroup/a/b/memory.max", "3000");
        tree.write("cgroup/a/b/c/memory.max", "max");
        tree.write("cgroup/memory/memory.limit_in_bytes", "1000");
        tree.write("cgroup/a/memory.current", "300");
        let read = |memberships| CgroupMemory::of(memberships, &tree.path("cgroup"));
        assert_eq!(read("0::/a"), Ok(vec![CgroupMemory { limit: 2000, used: Some(300) }]));
        let limit = |memberships| read(memberships).unwrap().iter().map(|it| it.limit).min();
        assert_eq!(limit("0::/a/b/c"), Some(2000));
        assert_eq!(limit("0::/"), None);
        assert_eq!(limit("4:memory:/docker/1f\n3:cpuset:/a\n0::/"), Some(1000));
        tree.write("cgroup/memory.max", "500");
        assert_eq!(limit("0::/"), Some(500));
        tree.write("cgroup/memory.current", "much");
        assert!(read("0::/").is_err());
    }
}
