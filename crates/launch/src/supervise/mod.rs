//! Starts a [`Deployment`](crate::Deployment), watches it, and leaves nothing of it behind.
//!
//! A [`Supervisor`] gives the deployment's symbols their values, and has a [`Spawner`] turn each
//! process into a program on this machine: the process itself, or a launcher such as `srun`.
//! Everything blocks; the only threads are those of the readiness probes.
//!
//! ```no_run
//! # use std::sync::atomic::AtomicBool;
//! use infersweep_launch::supervise::{LocalSpawner, Site, Supervisor};
//! # fn demo(deployment: &infersweep_launch::Deployment) -> Result<(), Box<dyn std::error::Error>> {
//! let site = Site::new("runs/demo/logs", ".");
//! let supervisor = Supervisor::new(deployment, Box::new(LocalSpawner), site)?;
//! supervisor.start(&AtomicBool::new(false), &mut |event| eprintln!("{event}"))?;
//! println!("serving at {}", supervisor.endpoint());
//! # Ok(()) }
//! ```

mod binding;
mod command;
mod container;
mod error;
mod gpus;
mod group;
mod log;
mod mounts;
mod orphans;
mod ports;
mod prepare;
mod preview;
mod probe;
mod secrets;
mod site;
mod spawner;
mod startup;
mod supervisor;
#[cfg(test)]
mod tests;

pub use self::command::Command;
pub use self::container::Container;
pub use self::error::Error;
pub use self::log::Tail;
pub use self::orphans::stop_orphans;
pub use self::preview::preview;
pub use self::secrets::without_secrets;
pub use self::site::{Site, expand};
pub use self::spawner::{Address, LocalSpawner, Spawner};
pub use self::startup::Event;
pub use self::supervisor::{Background, Supervisor};
