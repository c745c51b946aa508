//! rmcp's stdio transport, which here also tells when a response has been written.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};

use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, RequestId, ServerJsonRpcMessage};
use rmcp::service::RequestContext;
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use shoal_wire::limits::FILE_BYTES_MAX;
use tokio::io::{Stdin, Stdout};
use tokio::sync::oneshot;

/// Room for a write of the largest file, with JSON's escapes. rmcp drops a longer request, often unanswered.
const LINE_BYTES_MAX: usize = 4 * FILE_BYTES_MAX;

#[derive(Clone, Default)]
pub struct Responses(Arc<Mutex<HashMap<RequestId, oneshot::Sender<()>>>>);

impl Responses {
    fn take(&self, id: &RequestId) -> Option<oneshot::Sender<()>> {
        self.0.lock().expect("nothing panics under it").remove(id)
    }

    /// Whether the request's result reaches standard output. That of a cancelled one does not.
    pub fn written(&self, request: &RequestContext<RoleServer>) -> impl Future<Output = bool> + use<> {
        let (sender, written) = oneshot::channel();
        self.0.lock().expect("nothing panics under it").insert(request.id.clone(), sender);
        let (over, awaited) =
            (request.ct.clone().cancelled_owned(), Awaited(self.clone(), request.id.clone()));
        async move {
            // rmcp ends the token on a cancellation, or in the same step in which it sends the response.
            over.await;
            drop(awaited);
            written.await.is_ok()
        }
    }
}

struct Awaited(Responses, RequestId);

impl Drop for Awaited {
    fn drop(&mut self) {
        self.0.take(&self.1);
    }
}

pub struct Stdio {
    inner: AsyncRwTransport<RoleServer, Stdin, Stdout>,
    responses: Responses,
    /// A client that has closed its end may never read what follows.
    hung_up: bool,
}

impl Stdio {
    pub fn new(responses: Responses) -> Self {
        Self {
            inner: AsyncRwTransport::new(tokio::io::stdin(), tokio::io::stdout())
                .with_max_line_length(LINE_BYTES_MAX),
            responses,
            hung_up: false,
        }
    }
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let waiter = match &message {
            ServerJsonRpcMessage::Response(response) if !self.hung_up => self.responses.take(&response.id),
            _ => None,
        };
        let sending = self.inner.send(message);
        async move {
            sending.await?;
            waiter.map(|waiter| waiter.send(()));
            Ok(())
        }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        let message = self.inner.receive().await;
        self.hung_up = message.is_none();
        message
    }

    fn close(&mut self) -> impl Future<Output = io::Result<()>> + Send {
        self.inner.close()
    }
}
