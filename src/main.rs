//! The `slotscope` command.

fn main() -> std::process::ExitCode {
    slotscope::cli::main(std::env::args_os())
}
