//! Translates between rmcp and the component.

use std::sync::Arc;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;
use wasmtime::Result;

use super::peer::Peer;
use super::shared::SharedDriver;
use super::stdio::{Responses, Stdio};
use crate::component::api::mcp::{Hint, Role};
use crate::component::api::tools;
use crate::driver::Driver;

pub enum Caller {
    Delegator { token: String },
    Peer(Peer),
}

#[derive(Clone)]
pub struct Server(Arc<Inner>);

struct Inner {
    driver: SharedDriver,
    caller: Caller,
    responses: Responses,
    instructions: String,
    tools: Vec<Tool>,
}

fn to_tool((tool, hint): (tools::Tool, Hint)) -> Result<Tool> {
    let mut tool = Tool::new(tool.name, tool.description, Arc::new(serde_json::from_str(&tool.parameters)?));
    tool.annotations = match hint {
        Hint::Unstated => None,
        Hint::ReadOnly => Some(ToolAnnotations::new().read_only(true).destructive(false).open_world(false)),
        Hint::Destructive => Some(ToolAnnotations::new().destructive(true)),
    };
    Ok(tool)
}

impl Server {
    pub fn new(mut driver: Driver, caller: Caller) -> Result<Self> {
        let role = match caller {
            Caller::Delegator { .. } => Role::Delegator,
            Caller::Peer(_) => Role::Peer,
        };
        let listing = driver.api.shoal_client_mcp().call_describe(&mut driver.store, role)?;
        let tools = listing.tools.into_iter().map(to_tool).collect::<Result<_>>()?;
        let driver = SharedDriver::spawn(driver);
        Ok(Self(Arc::new(Inner {
            driver,
            caller,
            responses: Responses::default(),
            instructions: listing.instructions,
            tools,
        })))
    }

    pub async fn serve_stdio(self) -> Result<()> {
        self.clone().serve(Stdio::new(self.0.responses.clone())).await?.waiting().await?;
        if let Caller::Peer(peer) = &self.0.caller {
            peer.leave(&self.0.driver).await;
        }
        Ok(())
    }

    async fn delegate(&self, token: String, tool: String, arguments: String) -> CallToolResult {
        let result = self
            .0
            .driver
            .text(move |api, store| api.shoal_client_mcp().call_delegate(store, &token, &tool, &arguments));
        match result.await {
            Ok(json) => {
                CallToolResult::structured(serde_json::from_str(&json).expect("the component gives JSON"))
            }
            Err(failure) => CallToolResult::error(vec![ContentBlock::text(failure.message)]),
        }
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("shoal", env!("CARGO_PKG_VERSION")))
            .with_instructions(&self.0.instructions)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.0.tools.clone()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let (tool, arguments) =
            (request.name.into(), Value::Object(request.arguments.unwrap_or_default()).to_string());
        let call = async {
            match &self.0.caller {
                Caller::Delegator { token } => self.delegate(token.clone(), tool, arguments).await,
                Caller::Peer(peer) => peer.run(&self.0.driver, tool, arguments).await,
            }
        };
        let cancelled = || ErrorData::internal_error("the request was cancelled", None);
        let mut result = context.ct.run_until_cancelled(call).await.ok_or_else(cancelled)?;
        if let Caller::Peer(peer) = &self.0.caller {
            peer.admit(&self.0.driver, &mut result, self.0.responses.written(&context)).await;
        }
        Ok(result.into())
    }
}
