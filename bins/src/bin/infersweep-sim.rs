//! The simulated engine alone.

fn main() -> std::process::ExitCode {
    infersweep_cli::infersweep_sim()
}
