//! How much CPU time this process may use. The standard library tells only whole CPUs, and rounds a quota down.

use std::fs::read_to_string;
use std::path::Path;

use crate::model::{Session, count};

/// A session with the facts on CPUs, and no others.
pub fn facts() -> Session {
    let whole = std::thread::available_parallelism().ok().map(|cpus| count(cpus.get()));
    let quota = read_to_string("/proc/self/cgroup").ok().and_then(|groups| quota(&groups, Path::new("/sys/fs/cgroup")));
    with_quota(whole, affinity(), quota)
}

fn with_quota(whole: Option<u32>, affinity: Option<u32>, quota: Option<f64>) -> Session {
    let quota = quota.filter(|&quota| quota.fract() > 0.0 && affinity.is_some_and(|cpus| quota < f64::from(cpus)));
    Session { cpus: quota.map(|quota| quota.ceil() as u32).or(whole), cpu_quota: quota, ..Session::default() }
}

#[cfg(target_os = "linux")]
fn affinity() -> Option<u32> {
    use nix::sched::{CpuSet, sched_getaffinity};
    let allowed = sched_getaffinity(nix::unistd::Pid::this()).ok()?;
    Some(count((0..CpuSet::count()).filter(|&cpu| allowed.is_set(cpu) == Ok(true)).count()))
}

#[cfg(not(target_os = "linux"))]
fn affinity() -> Option<u32> {
    None
}

/// The least quota of the process's `groups`, one a line, and of those above them. In a container only the top is there.
fn quota(groups: &str, mount: &Path) -> Option<f64> {
    let quotas = groups.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (top, files) = match controllers {
            "" => (mount.into(), &["cpu.max"][..]),
            _ if controllers.split(',').any(|name| name == "cpu") => {
                (mount.join("cpu"), &["cpu.cfs_quota_us", "cpu.cfs_period_us"][..])
            }
            _ => return None,
        };
        let folders = Path::new(group.trim_start_matches('/')).ancestors();
        folders.filter_map(|folder| ratio(&top.join(folder), files)).reduce(f64::min)
    });
    quotas.reduce(f64::min)
}

/// The files hold the allowed time and its period. No limit is written as `max` or -1.
fn ratio(folder: &Path, files: &[&str]) -> Option<f64> {
    let text = files.iter().map(|file| read_to_string(folder.join(file)).ok()).collect::<Option<Vec<_>>>()?.join(" ");
    let mut numbers = text.split_whitespace().map(|word| word.parse::<std::num::NonZeroU32>().ok());
    Some(f64::from(numbers.next()??.get()) / f64::from(numbers.next()??.get()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quota_keeps_its_fraction_in_both_versions_of_cgroups() {
        let mount = tempfile::tempdir().unwrap();
        let files = [
            ("pod/cpu.max", "190000 100000\n"),
            ("pod/job/cpu.max", "max 100000\n"),
            ("cpu/cpu.cfs_quota_us", "50000\n"),
            ("cpu/cpu.cfs_period_us", "100000\n"),
            ("cpu/free/cpu.cfs_quota_us", "-1\n"),
            ("cpu/free/cpu.cfs_period_us", "100000\n"),
        ];
        for (file, text) in files.map(|(file, text)| (mount.path().join(file), text)) {
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, text).unwrap();
        }
        let groups = ["0::/pod/job\n", "3:cpuset:/pod\n2:cpu,cpuacct:/free\n", "2:cpu:/docker/outside\n", "0::/\n"];
        assert_eq!(groups.map(|groups| quota(groups, mount.path())), [Some(1.9), Some(0.5), Some(0.5), None]);

        let session = with_quota(Some(1), Some(8), Some(1.9));
        assert_eq!((session.cpus, session.usable_cpus()), (Some(2), Some(1.9)));
        assert_eq!(with_quota(Some(1), Some(1), Some(1.9)).usable_cpus(), Some(1.0));
    }
}
