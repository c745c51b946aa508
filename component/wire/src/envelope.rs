//! The headers of frames.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Refusal;

/// A request that the writer answers once, with its `Reply` or a [`Refusal`].
pub trait Call: Serialize + DeserializeOwned + 'static {
    const METHOD: &'static str;
    type Reply: Serialize + DeserializeOwned + 'static;
}

/// A message that the writer sends unasked. A client ignores a topic that it does not know.
pub trait Push: Serialize + DeserializeOwned + 'static {
    const TOPIC: &'static str;
}

/// Names a [`Call`] on the wire and gives its reply type.
#[macro_export]
macro_rules! call {
    ($request:ty, $method:literal, $reply:ty) => {
        impl $crate::Call for $request {
            const METHOD: &'static str = $method;
            type Reply = $reply;
        }
    };
}

/// The header of a client's frame. `id` is the client's own, and comes back in the answer.
#[derive(Debug, Serialize, Deserialize)]
pub struct ClientHeader<Body> {
    pub id: u64,
    pub method: String,
    pub body: Body,
}

/// The header of a writer's frame.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WriterHeader<Body> {
    Reply { id: u64, body: Body },
    Refused { id: u64, refusal: Refusal },
    Push { topic: String, body: Body },
}
