//! Watches a pytest process from outside, on Linux: whether anything in its process tree can run, and whether it lives.

mod proc;
mod tree;

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime};

use nix::time::{ClockId, clock_gettime};
pub use proc::process_start;
use tree::{Activity, Tree};

use crate::model::{seconds, since_epoch};

const TICK: Duration = Duration::from_millis(10);
const HEARTBEAT: Duration = Duration::from_secs(1);
/// The share of a CPU that sampling may use. Past it, and past a burst, ticks come less often.
const BUDGET: f64 = 0.007;
const BURST: f64 = 0.005;
/// The debt, in CPU seconds, at which ticks are twice as far apart. Paying for a scan in one long pause would blur the view.
const DEBT: f64 = 0.01;

/// What to watch, and where to say what was seen.
pub struct Sampler {
    pub process: i32,
    /// The thread that runs the tests.
    pub thread: i32,
    /// Gets four running totals at its start, in nanoseconds, as native 64-bit numbers: the time in which the thread was
    /// runnable, in which only something else in the tree was, and in which nothing was; and the CPU time of descendants.
    pub totals: Option<File>,
    /// Gets an `Alive` record every second and when the process dies, so that a killed test keeps its length.
    pub log: Option<File>,
}

impl Sampler {
    /// Samples until a message dismisses it, or the process ends, which also closes the channel.
    pub fn run(mut self, dismissed: &Receiver<()>) -> io::Result<()> {
        let mut tree = Tree::new(self.process, self.thread)?;
        let totals_file = self.totals.take().filter(|_| tree.shows_children());
        let (mut totals, mut credit, mut pause) = ([0u64; 4], BURST, TICK);
        let (mut last_tick, mut last_beat, mut cpu_used) = (Instant::now(), Instant::now(), own_cpu());
        let mut before: Option<Activity> = None;
        loop {
            match dismissed.recv_timeout(if totals_file.is_some() { pause } else { HEARTBEAT }) {
                Ok(()) => return Ok(()),
                Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) => {}
            }
            let Some(activity) = tree.look(totals_file.is_some()) else { break };
            let elapsed = std::mem::replace(&mut last_tick, Instant::now());
            let elapsed = last_tick - elapsed;
            if let Some(file) = &totals_file {
                // A change between two ticks is as likely to have come early as late.
                for seen in [activity, before.replace(activity).unwrap_or(activity)] {
                    totals[seen as usize] += elapsed.as_nanos() as u64 / 2;
                }
                totals[3] = tree.descendant_cpu;
                file.write_all_at(totals.map(u64::to_ne_bytes).as_flattened(), 0)?;
            }
            if last_beat.elapsed() >= HEARTBEAT {
                last_beat = last_tick;
                self.beat();
            }
            let cpu_before = std::mem::replace(&mut cpu_used, own_cpu());
            credit = (credit + BUDGET * elapsed.as_secs_f64() - (cpu_used - cpu_before)).min(BURST);
            pause = TICK.mul_f64(1.0 + (credit.min(0.0) / DEBT).powi(2)).min(HEARTBEAT);
        }
        self.beat();
        Ok(())
    }

    fn beat(&mut self) {
        if let Some(log) = &mut self.log {
            let record =
                format!("{{\"$report_type\":\"Alive\",\"stop\":{:.6}}}\n", seconds(since_epoch(SystemTime::now())));
            // On a full disk the plugin warns; sampling goes on.
            let _ = log.write_all(record.as_bytes());
        }
    }
}

fn own_cpu() -> f64 {
    clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).map_or(0.0, |time| Duration::from(time).as_secs_f64())
}
