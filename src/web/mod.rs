//! The mission page: a server on loopback that answers only to its key.
//!
//! The key travels in a header. A cookie would also go to any other port on this machine, where a worker may be listening.

mod door;
mod drawing;
mod mission;
mod orders;
mod pages;

use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::{Query, Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Form, Router};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;

use self::door::{Door, Pass};
use self::pages::{Pages, Place};
use crate::actions::{Surroundings, Workspace};
use crate::error::{Context, Error, Result};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src blob: data:; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
/// How often a waiting page looks at one mission. Looking at all of them starts a process, and is done a third as often.
const GLANCE: Duration = Duration::from_millis(40);
const PATIENCE: Duration = Duration::from_secs(25);

struct Site {
    workspace: Workspace,
    pages: Pages,
    port: u16,
    door: Door,
    needs_an_address: Notify,
}

type Shared = State<Arc<Site>>;

/// Until it is interrupted. `announce` is given an address, and another each time that one has been used.
pub fn serve(surroundings: Surroundings, port: u16, announce: impl Fn(&str) -> Result<()>) -> Result<()> {
    crate::process::heap::share();
    // Nobody is at its terminal to consent to a first push.
    let workspace = Workspace::open(Surroundings { consents: |_| false, ..surroundings })?;
    let page = workspace.named()?.map(|id| format!("&mission={id}")).unwrap_or_default();
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).and_then(|it| it.set_nonblocking(true).map(|()| it));
    let listener =
        listener.context(format_args!("could not listen on port {port}")).map_err(|it| it.help("leave out --port"))?;
    let port = listener.local_addr().context("could not listen")?.port();
    let site =
        Arc::new(Site { workspace, pages: Pages::new(), port, door: Door::new()?, needs_an_address: Notify::new() });
    let file = |kind: &'static str, content: &'static str| {
        get(move || async move { ([(header::CONTENT_TYPE, kind)], content) })
    };
    let router = Router::new()
        .route("/page", get(show))
        .route("/news", get(news))
        .route("/artifact", get(artifact))
        .route("/order", post(order))
        .route("/leave", post(leave))
        .route_layer(middleware::from_fn_with_state(site.clone(), require_the_key))
        .route("/enter", post(enter))
        .route("/key.js", file("text/javascript", include_str!("key.js")))
        .route("/", file("text/html; charset=utf-8", include_str!("shell.html")))
        .route("/style.css", file("text/css", include_str!("style.css")))
        .route("/script.js", file("text/javascript", include_str!("script.js")))
        .layer(middleware::from_fn_with_state(site.clone(), require_our_origin))
        .with_state(site.clone());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().context("could not serve")?;
    let served = runtime.block_on(async {
        let listener = tokio::net::TcpListener::from_std(listener).context("could not listen")?;
        // A chat or a validation takes these signals over, after which they would no longer end the process.
        let [interrupt, end] =
            [SignalKind::interrupt(), SignalKind::terminate()].map(|it| signal(it).context("could not serve"));
        let (mut interrupt, mut end) = (interrupt?, end?);
        let announcing = async {
            loop {
                announce(&format!("http://127.0.0.1:{port}/#key={}{page}", site.door.pass_to_print()?))?;
                site.needs_an_address.notified().await;
            }
        };
        tokio::select! {
            failed = announcing => failed,
            served = axum::serve(listener, router).into_future() => served.context("could not serve"),
            _ = interrupt.recv() => Ok(()),
            _ = end.recv() => Ok(()),
        }
    });
    runtime.shutdown_timeout(Duration::from_secs(5));
    served
}

fn field<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

async fn require_our_origin(State(site): Shared, request: Request, next: Next) -> Response {
    let host = field(request.headers(), "host").unwrap_or_default();
    let is_ours = ["127.0.0.1", "localhost"].iter().any(|name| host == format!("{name}:{}", site.port));
    if !is_ours || field(request.headers(), "origin").is_some_and(|origin| origin != format!("http://{host}")) {
        return StatusCode::FORBIDDEN.into_response();
    }
    let mut response = next.run(request).await;
    let fields =
        [("content-security-policy", POLICY), ("x-content-type-options", "nosniff"), ("cache-control", "no-store")];
    fields
        .into_iter()
        .for_each(|(name, value)| _ = response.headers_mut().insert(name, HeaderValue::from_static(value)));
    response
}

async fn require_the_key(State(site): Shared, request: Request, next: Next) -> Response {
    match field(request.headers(), "x-key").is_some_and(|key| site.door.fits(key)) {
        true => next.run(request).await,
        false => StatusCode::FORBIDDEN.into_response(),
    }
}

async fn enter(State(site): Shared, pass: String) -> Response {
    // Not an error status, which a browser would log when a reload outruns its own `leave`.
    let Some((kind, key)) = site.door.enter(&pass) else { return StatusCode::NO_CONTENT.into_response() };
    if matches!(kind, Pass::Printed) {
        site.needs_an_address.notify_one();
    }
    key.to_owned().into_response()
}

async fn leave(State(site): Shared, pass: String) {
    site.door.expect_back(&pass);
}

async fn apart<T: Send + 'static>(
    site: &Arc<Site>,
    work: impl FnOnce(&Site) -> Result<T> + Send + 'static,
) -> Result<T> {
    let site = site.clone();
    tokio::task::spawn_blocking(move || work(&site)).await.context("it went wrong")?
}

/// A refusal is an answer like any other, which the page shows.
fn answer(said: Result<impl IntoResponse>) -> Response {
    match said {
        Ok(said) => said.into_response(),
        Err(error) => {
            let command = error.command.iter().map(|command| format!("\n{command}"));
            ([("x-refused", "yes")], [error.describe()].into_iter().chain(command).collect::<String>()).into_response()
        }
    }
}

async fn show(State(site): Shared, Query(place): Query<Place>) -> Response {
    let next = place.clone();
    let draw = move |site: &Site| {
        let stamp = site.workspace.stamp(place.mission.as_ref())?.to_string();
        Ok(([("x-stamp", stamp)], answer(site.pages.draw(&site.workspace, &place).map(Html))))
    };
    let drawn = apart(&site, draw).await;
    tokio::task::spawn_blocking(move || site.pages.anticipate(&site.workspace, &next));
    answer(drawn)
}

/// Answers once the page is out of date, with nothing if it still is not.
async fn news(State(site): Shared, Query(place): Query<Place>, headers: HeaderMap) -> Response {
    let started = Instant::now();
    while started.elapsed() < PATIENCE {
        tokio::time::sleep(if place.mission.is_some() { GLANCE } else { 3 * GLANCE }).await;
        let mission = place.mission.clone();
        let stamp = apart(&site, move |site| site.workspace.stamp(mission.as_ref())).await;
        if stamp.is_ok_and(|stamp| Some(stamp.as_str()) != field(&headers, "x-stamp")) {
            return show(State(site), Query(place)).await;
        }
    }
    StatusCode::NO_CONTENT.into_response()
}

async fn artifact(State(site): Shared, Query(place): Query<Place>) -> Response {
    let read = move |site: &Site| {
        let workspace = site.workspace.pinned(&place.mission.ok_or_else(|| Error::new("name a mission"))?);
        workspace.artifact(&workspace.preview()?, &place.id)
    };
    answer(apart(&site, read).await)
}

async fn order(State(site): Shared, Form(fields): Form<Vec<(String, String)>>) -> Response {
    answer(apart(&site, move |site| orders::carry_out(&site.workspace, &orders::Order(fields))).await)
}
