//! Made-up recordings, in which every time is known.

use serde_json::{Value, json};

use crate::support::*;

/// Seconds of CPU, run queue and wait.
#[derive(Clone, Copy, Default)]
pub struct Time {
    pub cpu: f64,
    pub runqueue: f64,
    pub wait: f64,
}

impl Time {
    /// On a machine where that takes `crowding` times as long.
    pub fn computing(cpu: f64, crowding: f64) -> Self {
        Self { cpu, runqueue: cpu * (crowding - 1.0), wait: 0.0 }
    }

    /// No test does without any CPU time.
    pub fn asleep(wait: f64) -> Self {
        Self { cpu: 1e-5, runqueue: 0.0, wait }
    }

    fn wall(self) -> f64 {
        self.cpu + self.runqueue + self.wait
    }

    fn add(&mut self, more: Self) {
        *self = Self { cpu: self.cpu + more.cpu, runqueue: self.runqueue + more.runqueue, wait: self.wait + more.wait };
    }

    pub fn counters(self) -> Value {
        let [wall, cpu, runqueue] = [self.wall(), self.cpu, self.runqueue].map(nanos);
        json!([wall, cpu, cpu, 0, runqueue, runqueue, 0, 0, 0, 0])
    }
}

pub fn nanos(seconds: f64) -> i64 {
    (seconds * 1e9).round() as i64
}

/// A run under `--dist load`, whose tests go to the workers in turn.
#[derive(Clone)]
pub struct Recording {
    pub tests: Vec<(String, Time)>,
    pub workers: usize,
    pub cpus: u32,
    /// What a worker does after each test.
    pub between: Time,
    /// How many times as long that takes in the second half of the run.
    pub later_slowness: f64,
    pub start: f64,
    pub startup: f64,
    pub wrap_up: f64,
    /// More facts of the session.
    pub session: Value,
    pub labels: Value,
}

impl Recording {
    /// So many tests that are all alike, in files of ten.
    pub fn of(tests: usize, each: Time, workers: usize, cpus: u32) -> Self {
        Self {
            tests: (0..tests).map(|number| (format!("t{:03}.py::test_{number}", number / 10), each)).collect(),
            workers,
            cpus,
            between: Time::default(),
            later_slowness: 1.0,
            start: 0.0,
            startup: 1.0,
            wrap_up: 0.25,
            session: json!({}),
            labels: json!({}),
        }
    }

    pub fn log(&self) -> String {
        let (mut used, mut records, mut end) = (vec![Time::default(); self.workers], Vec::new(), self.start);
        for (number, (id, time)) in self.tests.iter().enumerate() {
            let (worker, used) = (format!("gw{}", number % self.workers), &mut used[number % self.workers]);
            let start = self.start + used.wall();
            let mut reports = attempt(id, &worker, start, start + time.wall());
            reports[0]["slotscope"] = json!({"counters": used.counters()});
            used.add(*time);
            reports[2]["slotscope"] = json!({"counters": used.counters()});
            end = end.max(start + time.wall());
            let slowness = if 2 * number < self.tests.len() { 1.0 } else { self.later_slowness };
            used.add(Time { cpu: slowness * self.between.cpu, ..self.between });
            records.extend(reports);
        }
        let log = recorded(&session(records), self.start - self.startup, end + self.wrap_up);
        let log = with_facts(&log, json!({"session": self.session, "labels": self.labels}));
        with_facts(&log, json!({"session": {"workers": self.workers, "dist": "load", "cpus": self.cpus}}))
    }
}
