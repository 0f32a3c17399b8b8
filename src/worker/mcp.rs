//! Serving tools over MCP, on standard input and output. Every argument is text.

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, JsonObject, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Map, json};

use crate::error::{Context, Error, Result};

#[derive(Clone, Copy)]
pub struct Offered {
    pub name: &'static str,
    pub purpose: &'static str,
    pub required: &'static [&'static str],
    pub optional: &'static [&'static str],
}

pub struct Call {
    pub tool: String,
    /// What the agent calls itself.
    pub client: String,
    arguments: JsonObject,
}

pub trait Toolbox: Send + Sync + 'static {
    fn offered(&self) -> Vec<Offered>;

    /// It is one of those offered, with no argument that it lacks.
    fn call(&self, call: &Call) -> impl Future<Output = Result<String>> + Send;
}

impl Call {
    pub fn required(&self, name: &str) -> Result<&str> {
        let given = self.arguments.get(name).and_then(|it| it.as_str());
        given.ok_or_else(|| Error::new(format!("give `{name}`, as a string")))
    }

    pub fn optional(&self, name: &str) -> Result<Option<&str>> {
        self.arguments.get(name).filter(|it| !it.is_null() && *it != "").map(|_| self.required(name)).transpose()
    }
}

struct Server<T>(T);

/// Until standard input closes.
pub fn serve(toolbox: impl Toolbox) -> Result<()> {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().context("could not serve tools")?;
    let served = runtime.block_on(async {
        let service = Server(toolbox).serve(rmcp::transport::stdio()).await.context("could not serve tools")?;
        service.waiting().await.map(drop).context("could not serve tools")
    });
    runtime.shutdown_background();
    served
}

impl<T: Toolbox> Server<T> {
    async fn answer(&self, call: &Call) -> Result<String> {
        let offered = self.0.offered().into_iter().find(|it| it.name == call.tool);
        let offered = offered.ok_or_else(|| Error::new(format!("there is no tool `{}`", call.tool)))?;
        let known = [offered.required, offered.optional].concat();
        // What an agent meant to pass on must not be lost to a misspelling.
        match call.arguments.keys().find(|name| !known.is_empty() && !known.contains(&name.as_str())) {
            Some(name) => {
                Err(Error::new(format!("there is no argument `{name}`")).help(crate::model::text::suggest(name, known)))
            }
            None => self.0.call(call).await,
        }
    }
}

impl<T: Toolbox> ServerHandler for Server<T> {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let describe = |Offered { name, purpose, required, optional }| {
            let properties =
                required.iter().chain(optional).map(|name| ((*name).to_owned(), json!({ "type": "string" })));
            let schema = json!({ "type": "object", "properties": Map::from_iter(properties), "required": required });
            Tool::new(name, purpose, rmcp::model::object(schema))
        };
        Ok(ListToolsResult::with_all_items(self.0.offered().into_iter().map(describe).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let client = context.peer.peer_info().map_or("an agent".to_owned(), |it| it.client_info.name.clone());
        let call = Call { tool: request.name.into_owned(), client, arguments: request.arguments.unwrap_or_default() };
        let result = context.ct.run_until_cancelled(self.answer(&call)).await;
        Ok(match result.unwrap_or_else(|| Err(Error::new("it was cancelled"))) {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(error.describe())]),
        }
        .into())
    }
}
