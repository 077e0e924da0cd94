//! srt-slurm recipes: how to start the workers of one topology.

mod role;

pub use self::role::Role;
