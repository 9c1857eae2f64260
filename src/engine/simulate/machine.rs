//! A runner's CPUs, and who competes for them.

/// Threads that want a CPU are taken to share the cores equally, as Linux has them do within one cgroup.
#[derive(Clone, Copy, Debug)]
pub struct Machine {
    /// Infinite if it is unknown.
    pub cores: f64,
    /// How many threads of other programs want a CPU at any time, for each core.
    pub other_load: f64,
}

impl Machine {
    pub fn quiet(cores: Option<f64>) -> Self {
        Self { cores: cores.unwrap_or(f64::INFINITY), other_load: 0.0 }
    }

    /// How many times longer CPU work takes while this many of our threads want a CPU.
    pub fn crowding(self, threads: f64) -> f64 {
        (threads / self.cores + self.other_load).max(1.0)
    }
}
