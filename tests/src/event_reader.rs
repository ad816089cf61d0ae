//! Follows the event cursor, as a tenant's program would.

use std::time::Duration;

use trunkline_client::{Client, Method};
use trunkline_domain::event::Event;
use trunkline_wire::events::Events;

use crate::until;

pub struct EventReader {
    api: Client,
    cursor: String,
    /// All that it has read, oldest first.
    pub events: Vec<Event>,
}

impl EventReader {
    /// Starts at the oldest event that the client may see.
    pub fn new(api: &Client) -> Self {
        Self {
            api: api.clone(),
            cursor: String::new(),
            events: Vec::new(),
        }
    }

    /// Reads one short page, and returns how many events it had.
    pub async fn read(&mut self, timeout: Duration) -> trunkline_client::Result<usize> {
        let request = self.api.request(Method::GET, "/events/v1/events");
        let request = request.query("after", &self.cursor).query("pageSize", 20);
        let page: Events = request.long_poll(timeout).send().await?;
        let count = page.events.len();
        self.events.extend(page.events);
        self.cursor = page.cursor;
        Ok(count)
    }

    pub async fn catch_up(&mut self) -> trunkline_client::Result<&[Event]> {
        while self.read(Duration::ZERO).await? > 0 {}
        Ok(&self.events)
    }

    /// Waits for an event of this type, and returns the newest one.
    pub async fn wait_for(&mut self, event_type: &str) -> Event {
        let found = async || {
            self.read(Duration::from_secs(1)).await.unwrap();
            self.events
                .iter()
                .rfind(|it| it.event_type == event_type)
                .cloned()
        };
        until(&format!("there is an event {event_type}"), found).await
    }

    /// Returns the id of each operation whose end it has read, sorted, and with any repeats.
    pub fn ended_operations(&self) -> Vec<&str> {
        let ends = self
            .events
            .iter()
            .filter(|it| it.event_type.starts_with("operation."));
        let mut ids: Vec<_> = ends
            .map(|it| it.data["operationId"].as_str().unwrap())
            .collect();
        ids.sort();
        ids
    }
}
