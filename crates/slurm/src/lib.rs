//! A typed Slurm client: batch scripts, submission, steps, job states and host lists.
//!
//! [`BatchScript`] and [`Step`] are plain values that can be printed before anything runs.
//! [`Slurm`] calls the command-line clients, each under a time-out, and needs no accounting
//! database. It uses only flags and formats that Slurm 22.05 and later share.
//!
//! ```
//! use infersweep_slurm::{BatchScript, Options, hostlist};
//!
//! let options = Options::new().with("nodes", 2).with("time", "10:00");
//! let script = BatchScript::new("hello", options)?.command(["srun", "echo", "it's $HOME"]);
//! assert!(script.to_string().ends_with("srun echo 'it'\\''s $HOME'\n"));
//! assert_eq!(hostlist::expand("gpu-[08-10]")?, ["gpu-08", "gpu-09", "gpu-10"]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! With a cluster at hand:
//!
//! ```no_run
//! # use infersweep_slurm::{BatchScript, Options, Slurm};
//! # let script = BatchScript::new("hello", Options::new())?;
//! let slurm = Slurm::new();
//! let id = slurm.submit(&script, "hello.sbatch".as_ref())?;
//! for job in slurm.jobs(&[id])? {
//!     println!("{} is {} ({})", job.id, job.state, job.reason);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod call;
mod cause;
mod client;
#[cfg(test)]
mod fuzz;
pub mod hostlist;
mod job;
mod options;
mod partition;
mod script;
mod step;
mod time;

pub use call::Error;
pub use cause::is_fault_of_cluster;
pub use client::Slurm;
pub use job::{Exit, JobId, JobState, JobStatus, LiveJob, Reason};
pub use options::{InvalidOption, Options};
pub use partition::{Node, Partition};
pub use script::{BatchScript, literal_path, quote};
pub use step::Step;
pub use time::{InvalidTimeLimit, TimeLimit};
