//! A worker's process tree, looked at as cheaply as possible.
//!
//! A thread cannot start work, or start a child, without using CPU time. So while a process's CPU clock stands still only
//! its leading thread is read, and its other threads are scanned only when their share of that clock has moved.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io;
use std::time::Duration;

use nix::time::{ClockId, clock_getcpuclockid, clock_gettime};
use nix::unistd::Pid;

use super::proc::{Task, threads};

/// Two clocks that are read one after the other can differ by this many nanoseconds.
const SLACK: u64 = 50_000;

/// In the order of the sampler's totals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    /// The thread that runs the tests is runnable.
    Busy,
    /// It sleeps, but another thread or a descendant is runnable.
    Helped,
    Idle,
}

struct Process {
    id: i32,
    leader: i32,
    task: Task,
    clock: ClockId,
    cpu: u64,
    /// CPU time of the other threads: now, and when they were last scanned.
    others_cpu: u64,
    scanned_cpu: Option<u64>,
    /// Another thread that was runnable when last seen.
    runnable: Option<Task>,
    /// Children of the leading thread, and of the others.
    children: [Vec<i32>; 2],
}

pub struct Tree {
    root: Process,
    descendants: HashMap<i32, Process>,
    /// CPU time that descendants were seen to use, in nanoseconds.
    pub descendant_cpu: u64,
}

impl Tree {
    pub fn new(process: i32, thread: i32) -> io::Result<Self> {
        Ok(Self { root: Process::open(process, thread)?, descendants: HashMap::new(), descendant_cpu: 0 })
    }

    /// Whether the kernel lists children. Without that, work in a child would look like waiting.
    pub fn shows_children(&self) -> bool {
        self.root.task.children().is_some()
    }

    /// What the tree is doing; `None` once the root has ended. Without `deeply` only the root's thread is read.
    pub fn look(&mut self, deeply: bool) -> Option<Activity> {
        let is_busy = self.root.task.is_runnable()?;
        let mut any_runnable = is_busy;
        // A child that is started meanwhile is found, with all its CPU time, as soon as the thread sleeps.
        if deeply && !(is_busy && self.descendants.is_empty()) {
            self.root.refresh();
            any_runnable = any_runnable || self.root.others_are_runnable();
            any_runnable = self.look_at_descendants(any_runnable);
        }
        Some(if is_busy {
            Activity::Busy
        } else if any_runnable {
            Activity::Helped
        } else {
            Activity::Idle
        })
    }

    fn look_at_descendants(&mut self, mut any_runnable: bool) -> bool {
        let mut before = std::mem::take(&mut self.descendants);
        let mut pending = self.root.children.concat();
        while let Some(id) = pending.pop() {
            let Entry::Vacant(place) = self.descendants.entry(id) else { continue };
            // When pytest is a container's first process, it adopts the sampler.
            let open = || Process::open(id, id).ok().filter(|_| id as u32 != std::process::id());
            let Some(mut process) = before.remove(&id).or_else(open) else { continue };
            let Some(used) = process.refresh() else { continue };
            self.descendant_cpu += used;
            any_runnable = any_runnable || process.task.is_runnable() == Some(true) || process.others_are_runnable();
            pending.extend(place.insert(process).children.iter().flatten());
        }
        any_runnable
    }
}

impl Process {
    fn open(id: i32, leader: i32) -> io::Result<Self> {
        let (task, clock) = (Task::open(id, leader)?, clock_getcpuclockid(Pid::from_raw(id))?);
        Ok(Self {
            id,
            leader,
            task,
            clock,
            cpu: 0,
            others_cpu: 0,
            scanned_cpu: None,
            runnable: None,
            children: Default::default(),
        })
    }

    /// Reads the CPU clock, and returns how far it has moved; `None` once the process is gone.
    fn refresh(&mut self) -> Option<u64> {
        let cpu = Duration::from(clock_gettime(self.clock).ok()?).as_nanos() as u64;
        let used = cpu.saturating_sub(std::mem::replace(&mut self.cpu, cpu));
        if used > 0 {
            self.others_cpu = cpu.saturating_sub(self.task.cpu().unwrap_or(0));
            self.children[0] = self.task.children().unwrap_or_default();
        }
        Some(used)
    }

    fn others_are_runnable(&mut self) -> bool {
        if self.runnable.as_ref().is_some_and(|task| task.is_runnable() == Some(true)) {
            return true;
        }
        let was_runnable = self.runnable.take().is_some();
        if !was_runnable && self.scanned_cpu.is_some_and(|scanned| self.others_cpu < scanned + SLACK) {
            return false;
        }
        self.scanned_cpu = Some(self.others_cpu);
        self.children[1].clear();
        for task in threads(self.id)
            .filter(|&thread| thread != self.leader)
            .filter_map(|thread| Task::open(self.id, thread).ok())
        {
            self.children[1].extend(task.children().unwrap_or_default());
            if self.runnable.is_none() && task.is_runnable() == Some(true) {
                self.runnable = Some(task);
            }
        }
        self.runnable.is_some()
    }
}
