//! Typed InferenceX master configs, runners, srt-slurm recipes, and project and cluster files.

pub mod acceptance;
pub mod cluster;
pub mod recipe;
