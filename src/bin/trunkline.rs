//! The `trunkline` binary.

/// The system's allocator took a tenth of all processor time under load.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> std::process::ExitCode {
    trunkline::command::main().await
}
