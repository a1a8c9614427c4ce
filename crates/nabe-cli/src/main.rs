//! The `nabe` command.

use nabe_kernels::ExitingAllocator;

/// An allocator that exits cleanly when memory runs out. Large jobs are refused before they start,
/// and this catches whatever those checks miss.
#[global_allocator]
static ALLOCATOR: ExitingAllocator = ExitingAllocator(nabe_cli::out_of_memory);

fn main() -> std::process::ExitCode {
    nabe_cli::run(std::env::args_os()).into()
}
