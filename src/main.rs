use git_mission::cli;
use git_mission::process::{KEEPER_NAME, heap::Heap, keeper};

#[global_allocator]
static HEAP: Heap = Heap;

fn main() -> std::process::ExitCode {
    if std::env::args_os().next().is_some_and(|name| name == KEEPER_NAME) { keeper::main() } else { cli::main() }
}
