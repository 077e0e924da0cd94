//! Cancelling a run from another process.

use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::thread;
use std::time::{Duration, Instant};

use infersweep_source::write_whole;

use super::stopping::{RunProcesses, cancel_marker};
use super::{Run, RunError, RunStatus, status};
use crate::Driving;
use crate::manifest::Manifest;
use crate::store::Lock;

/// How long a driver gets to answer. It may be suspended, or hang on a file system.
const DRIVER_PATIENCE: Duration = Duration::from_secs(10);

/// Ends every job of the run in `folder`, and waits until they are gone. Finished points are kept,
/// and the run can be resumed.
///
/// The jobs are ended even if the run's files can't be read or written; the error then comes
/// afterwards. If the result is still [`driven`](RunStatus::driven), the driver did not answer, and
/// will stop as soon as it goes on.
pub fn cancel(folder: &Path, driving: &Driving) -> Result<RunStatus, RunError> {
    let manifest = Manifest::read(folder).ok().flatten();
    let processes = RunProcesses::new(folder, manifest.as_ref());
    // In this order, or the driver would fill the places of the cancelled jobs.
    ask_driver_to_stop(folder);
    processes.cancel_queued();
    await_driver(folder);
    let stopped = processes.stop(&[]).map_err(RunError::NotStopped);
    await_driver(folder);
    match Run::open(folder) {
        // Even if the queue could not be listed, the run's files know the ids of its jobs.
        Ok(mut run) => drop(run.drive(driving, &AtomicBool::new(true), &mut |_| {})?),
        Err(RunError::Busy(_)) => {
            ask_driver_to_stop(folder);
            stopped?;
        }
        Err(error) => return stopped.and(Err(error)),
    }
    status(folder, driving)
}

/// Where the marker can't be written, the driver can't write either, and so submits nothing more.
fn ask_driver_to_stop(folder: &Path) {
    if Lock::is_held(folder) {
        let _ = write_whole(cancel_marker(folder), "");
    }
}

fn await_driver(folder: &Path) {
    let since = Instant::now();
    while Lock::is_held(folder) && since.elapsed() < DRIVER_PATIENCE {
        ask_driver_to_stop(folder);
        thread::sleep(Duration::from_millis(50));
    }
}
