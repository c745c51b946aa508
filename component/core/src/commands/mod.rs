//! The `commands` interface: what a person asks for.

mod paint;
mod status;

use shoal_wire::handshake::Stop;

use crate::Client;
use crate::api::runtime::{IfAbsent, Ticket};
use crate::runtime::CallError;

impl Client {
    pub fn stop(&self) -> Ticket {
        self.start(async |client, _| {
            if !client.link.connect(IfAbsent::GiveUp).await {
                return Ok("No writer is running.\n".to_owned());
            }
            let writer = client.link.ready(IfAbsent::GiveUp).await?;
            match client.link.exchange(&Stop {}, &[]).await {
                Ok(_) | Err(CallError::Lost(_)) => client.link.closed().await,
                Err(error) => return Err(error.into()),
            }
            Ok(format!("Stopped the writer (pid {}). The next change starts it again.\n", writer.pid))
        })
    }
}
