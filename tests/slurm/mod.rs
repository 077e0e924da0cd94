//! Runs on the real Slurm that `.ci/slurm-up` starts, and what needs no cluster: scripts and refusals.

mod cluster;
mod engines;
mod faults;
mod planning;
mod project;
mod resuming;
