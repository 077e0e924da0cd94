//! Runs a set of benchmark jobs locally or through Slurm, and keeps them in a run directory.
