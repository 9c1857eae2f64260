//! The hidden commands that the pytest plugin calls.

use std::io::Write;

use clap::Subcommand;
use serde_json::json;

use super::ci;
use super::console::to_stdout;
use crate::model::Session;

#[derive(Subcommand)]
pub enum Recorder {
    /// Print a `Facts` record with the CI's labels, the usable CPUs, and the start of a process
    Facts {
        /// The process, when it loaded the plugin, and its CPU time by then, in nanoseconds
        #[arg(num_args = 3)]
        process: Vec<u64>,
    },
    /// Start a sampler that is nobody's child. It writes its totals to standard output, and a byte on standard input ends it
    #[cfg(target_os = "linux")]
    Sample(linux::Sample),
}

impl Recorder {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Facts { process } => {
                let cpus = std::thread::available_parallelism().ok().map(|cpus| cpus.get() as u32);
                let session = Session { cpus, process_start: process_start(&process), ..Session::default() };
                let record =
                    json!({"$report_type": "Facts", "slotscope": {"labels": ci::labels(), "session": session}});
                Ok(to_stdout(false, |out| writeln!(out, "{record}"))?)
            }
            #[cfg(target_os = "linux")]
            Self::Sample(sample) => sample.run(),
        }
    }
}

#[cfg(not(target_os = "linux"))]
fn process_start(_: &[u64]) -> Option<crate::model::Nanos> {
    None
}

#[cfg(target_os = "linux")]
fn process_start(process: &[u64]) -> Option<crate::model::Nanos> {
    use std::time::{Duration, UNIX_EPOCH};
    let &[id, loaded, cpu] = process else { return None };
    let start =
        crate::sampler::process_start(id as i32, UNIX_EPOCH + Duration::from_nanos(loaded), Duration::from_nanos(cpu));
    start.map(crate::model::since_epoch)
}

#[cfg(target_os = "linux")]
mod linux {
    use std::fs::File;
    use std::io::{self, Read};
    use std::os::fd::AsFd;
    use std::path::PathBuf;
    use std::process::Command;

    use crate::sampler::Sampler;

    #[derive(clap::Args)]
    pub struct Sample {
        process: i32,
        thread: i32,
        /// Sample the process tree, and not only whether the process lives
        #[arg(long)]
        tree: bool,
        /// The log that gets the heartbeats
        #[arg(long)]
        log: Option<PathBuf>,
        #[arg(long)]
        detached: bool,
    }

    impl Sample {
        pub fn run(self) -> anyhow::Result<()> {
            if !self.detached {
                // This process now ends, which leaves the sampler an orphan that no test can wait for.
                Command::new(std::env::current_exe()?).args(std::env::args_os().skip(1)).arg("--detached").spawn()?;
                return Ok(());
            }
            let totals = self.tree.then(|| io::stdout().as_fd().try_clone_to_owned()).transpose()?.map(File::from);
            let log = self.log.map(|path| File::options().append(true).open(path)).transpose()?;
            let (dismiss, dismissed) = std::sync::mpsc::channel();
            std::thread::spawn(move || io::stdin().read_exact(&mut [0]).map(|()| dismiss.send(())));
            Ok(Sampler { process: self.process, thread: self.thread, totals, log }.run(&dismissed)?)
        }
    }
}
