//! The `trunkline` binary.

/// Under load, the system's allocator would take a tenth of all processor time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> std::process::ExitCode {
    trunkline::command::main().await
}
