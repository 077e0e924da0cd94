//! The commands that a repository's CI needs.

fn main() -> std::process::ExitCode {
    infersweep_cli::infersweep_ci()
}
