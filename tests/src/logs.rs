//! Captures what a test's own thread logs, at every level.

use std::{
    io,
    sync::{Arc, Mutex},
};

use tracing_subscriber::util::SubscriberInitExt;

pub struct Logs {
    buffer: Arc<Buffer>,
    _guard: Box<dyn std::any::Any>,
}

#[derive(Default)]
struct Buffer(Mutex<Vec<u8>>);

impl Logs {
    /// Captures the current thread's logs until the result is dropped. A plain `#[tokio::test]`
    /// runs the server and the agent on that thread too.
    pub fn capture() -> Self {
        let buffer = Arc::new(Buffer::default());
        let subscriber = tracing_subscriber::fmt()
            .with_env_filter("trace")
            .with_writer(buffer.clone())
            .finish();
        Self {
            buffer,
            _guard: Box::new(subscriber.set_default()),
        }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.buffer.0.lock().unwrap()).into_owned()
    }
}

impl io::Write for &Buffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
