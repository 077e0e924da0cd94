//! Expands a project's configs into jobs. Usage: matrix PROJECT

use std::error::Error;
use std::path::PathBuf;

use infersweep_matrix::{FullSweep, Overrides, Project, full_sweep, table};

fn main() -> Result<(), Box<dyn Error>> {
    let folder = PathBuf::from(std::env::args_os().nth(1).ok_or("name a project")?);
    let project = Project::open(&folder, &Overrides::default())?;
    if let Some(error) = project.findings().iter().find(|it| it.is_error()) {
        return Err(error.message.clone().into());
    }
    let jobs = full_sweep(&project, &FullSweep::default())?.jobs;
    println!("{}", table(&jobs));
    Ok(())
}
