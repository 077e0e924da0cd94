//! Prints a batch script that runs a command on some nodes. Usage: slurm HOST_LIST COMMAND...

use std::error::Error;

use infersweep_slurm::{BatchScript, Options, hostlist};

fn main() -> Result<(), Box<dyn Error>> {
    let mut args = std::env::args().skip(1);
    let hosts = hostlist::expand(&args.next().ok_or("name hosts, such as gpu-[01-04]")?)?;
    let options = Options::new()
        .with("nodes", hosts.len())
        .with("nodelist", hosts.join(","));
    let command = ["srun".to_owned()].into_iter().chain(args);
    // `Slurm::new().submit(&script, path)` would queue it.
    let script = BatchScript::new("embed", options)?.command(command);
    print!("{script}");
    Ok(())
}
