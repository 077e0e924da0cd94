//! Every command.

fn main() -> std::process::ExitCode {
    infersweep_cli::infersweep()
}
