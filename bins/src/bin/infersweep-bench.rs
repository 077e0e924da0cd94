//! The load generator alone.

fn main() -> std::process::ExitCode {
    infersweep_cli::infersweep_bench()
}
