//! The `nabe` command.

fn main() -> std::process::ExitCode {
    nabe_cli::run(std::env::args_os()).into()
}
