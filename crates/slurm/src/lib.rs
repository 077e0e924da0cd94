//! A typed Slurm client: batch scripts, submission, steps, job states and host lists.
