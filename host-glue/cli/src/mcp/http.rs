//! Stateless Streamable HTTP on loopback, for one client. A tunnel or proxy in front of it does TLS.

use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use rmcp::model::ClientJsonRpcMessage;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use shoal_wire::delegation::client::{ConnectionFile, REMOTE_EXTENSION, RemoteFile};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use wasmtime::Result;
use wasmtime::error::Context;

use super::read_secret;
use super::server::Server;

const PATH: &str = "/mcp";
const BODY_BYTES_MAX: usize = 512 << 10;
const REQUESTS_MAX: usize = 16;
const CONNECTIONS_MAX: usize = 64;
const REQUEST_TIME_MAX: Duration = Duration::from_secs(40);
const HEADER_TIME_MAX: Duration = Duration::from_secs(10);

/// How long a shortage of descriptors is given to pass.
const ACCEPT_RETRY: Duration = Duration::from_millis(50);

type Response = hyper::Response<BoxBody<Bytes, Infallible>>;
type Refusal = (StatusCode, &'static str);

struct Gate {
    path: PathBuf,
    connection: ConnectionFile,
    remote: RemoteFile,
    hosts: [String; 3],
    requests: Semaphore,
    mcp: StreamableHttpService<Server, NeverSessionManager>,
}

pub async fn serve(server: Server, path: PathBuf, connection: ConnectionFile, port: u16) -> Result<()> {
    let remedy =
        || format!("allow remote access first: shoal client remote {} --host NAME", connection.client);
    let remote = read_secret(&path.with_extension(REMOTE_EXTENSION)).with_context(remedy)?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    let listener = listener.with_context(|| format!("cannot listen on port {port}"))?;
    let address = listener.local_addr()?;
    let gate = Arc::new(Gate::new(server, path, connection, remote, address.port()));
    println!("http://{address}{PATH}");

    let connections = Arc::new(Semaphore::new(CONNECTIONS_MAX));
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_RETRY).await;
            continue;
        };
        let Ok(permit) = connections.clone().try_acquire_owned() else { continue };
        let gate = gate.clone();
        tokio::spawn(async move {
            let service = service_fn(|request| async { Ok::<_, Infallible>(gate.answer(request).await) });
            let mut http = http1::Builder::new();
            http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIME_MAX);
            // A connection that breaks concerns only its client.
            let _ = http.serve_connection(TokioIo::new(stream), service).await;
            drop(permit);
        });
    }
}

/// The header's value, if it is there exactly once.
fn single<B>(request: &Request<B>, name: HeaderName) -> Option<&str> {
    let mut values = request.headers().get_all(name).iter();
    values.next().filter(|_| values.next().is_none())?.to_str().ok()
}

impl Gate {
    fn new(server: Server, path: PathBuf, connection: ConnectionFile, remote: RemoteFile, port: u16) -> Self {
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .disable_allowed_hosts();
        Self {
            hosts: [remote.host.clone(), format!("127.0.0.1:{port}"), format!("localhost:{port}")],
            requests: Semaphore::new(REQUESTS_MAX),
            mcp: StreamableHttpService::new(move || Ok(server.clone()), Arc::default(), config),
            path,
            connection,
            remote,
        }
    }

    async fn answer(&self, request: Request<Incoming>) -> Response {
        let answer = tokio::time::timeout(REQUEST_TIME_MAX, self.handle(request)).await;
        let answer =
            answer.unwrap_or(Err((StatusCode::GATEWAY_TIMEOUT, "The request took over 40 seconds.")));
        let mut response = answer.unwrap_or_else(refusal_response);
        response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
        response
    }

    async fn handle(&self, request: Request<Incoming>) -> Result<Response, Refusal> {
        self.check(&request)?;
        let busy = (StatusCode::TOO_MANY_REQUESTS, "Sixteen requests are in progress.");
        let _slot = self.requests.try_acquire().map_err(|_| busy)?;
        let (head, body) = request.into_parts();
        let body = match Limited::new(body, BODY_BYTES_MAX).collect().await {
            Ok(body) => body.to_bytes(),
            Err(error) if error.is::<LengthLimitError>() => {
                return Err((StatusCode::PAYLOAD_TOO_LARGE, "The body is over 512 KiB."));
            }
            Err(_) => return Err((StatusCode::BAD_REQUEST, "The body is incomplete.")),
        };
        // rmcp's own refusal would quote the body.
        if serde_json::from_slice::<ClientJsonRpcMessage>(&body).is_err() {
            return Err((StatusCode::BAD_REQUEST, "The body is not one JSON-RPC message."));
        }
        // The slot and the deadline cover the whole answer, even one that rmcp streams.
        let (head, body) = self.mcp.handle(Request::from_parts(head, Full::new(body))).await.into_parts();
        let Ok(body) = body.collect().await;
        Ok(Response::from_parts(head, Full::new(body.to_bytes()).boxed()))
    }

    fn check<B>(&self, request: &Request<B>) -> Result<(), Refusal> {
        let is_expected = |host: &str| self.hosts.iter().any(|known| known.eq_ignore_ascii_case(host));
        if !single(request, header::HOST).is_some_and(is_expected)
            || request.headers().contains_key(header::ORIGIN)
        {
            return Err((
                StatusCode::FORBIDDEN,
                "The Host is not this server's, or the request has an Origin.",
            ));
        }
        let credentials = single(request, header::AUTHORIZATION).and_then(|value| value.split_once(' '));
        let bearer = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        // Hashes compare in constant time.
        let hash = |secret: &str| blake3::hash(secret.as_bytes());
        if bearer.map(|(_, bearer)| hash(bearer)) != Some(hash(&self.remote.bearer)) {
            return Err((StatusCode::UNAUTHORIZED, "The bearer is missing or wrong."));
        }
        if request.uri().path() != PATH || request.uri().query().is_some() {
            return Err((StatusCode::NOT_FOUND, "The only path is /mcp, with no query."));
        }
        if request.method() != Method::POST {
            return Err((StatusCode::METHOD_NOT_ALLOWED, "The only method is POST."));
        }
        let media_type = single(request, header::CONTENT_TYPE).and_then(|value| value.split(';').next());
        if !media_type.is_some_and(|name| name.trim().eq_ignore_ascii_case("application/json")) {
            return Err((StatusCode::UNSUPPORTED_MEDIA_TYPE, "The body must be application/json."));
        }
        let connection = read_secret::<ConnectionFile>(&self.path).ok();
        let remote = read_secret::<RemoteFile>(&self.path.with_extension(REMOTE_EXTENSION)).ok();
        if (connection.as_ref(), remote.as_ref()) != (Some(&self.connection), Some(&self.remote)) {
            return Err((
                StatusCode::SERVICE_UNAVAILABLE,
                "The client's access has changed. Restart this server.",
            ));
        }
        Ok(())
    }
}

fn refusal_response((status, cause): Refusal) -> Response {
    let mut response = hyper::Response::builder().status(status).header(header::CONTENT_TYPE, "text/plain");
    response = match status {
        StatusCode::UNAUTHORIZED => response.header(header::WWW_AUTHENTICATE, "Bearer"),
        StatusCode::METHOD_NOT_ALLOWED => response.header(header::ALLOW, "POST"),
        _ => response,
    };
    response.body(Full::from(cause).boxed()).expect("the headers are valid")
}
