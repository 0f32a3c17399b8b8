//! opencode, as a preset of the Agent Client Protocol.
//!
//! Over that protocol it reports only a turn's last model call, and is silent while it waits for a quota. It also
//! serves its own API on loopback, so the truth is read from there. That counts a call only once its tools have run,
//! just before the next begins. In between it fetches its `instructions`, so an empty one of ours is a gate.

use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Map, Value, json};

use super::acp::{Acp, Dialect};
use super::stile::Stile;
use super::{Event, Fault, Launch, Setup, Wire, count, items, text_of};
use crate::error::{Context, Result};
use crate::model::{Tokens, Tool};
use crate::worker::{Line, tools};

const SETTINGS: &str = "OPENCODE_CONFIG_CONTENT";
/// A project's. It adds a `$schema` key to each as it starts, which is no part of anyone's work.
const SETTINGS_FILES: [&str; 4] =
    ["opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"];
/// The last that matches counts. Sub-agents work in sessions of their own, and where a job may write is the sandbox's
/// business.
const PERMISSIONS: [(&str, &str); 5] =
    [("*", "ask"), ("task", "deny"), ("question", "deny"), ("external_directory", "allow"), ("doom_loop", "allow")];
/// Its own backoff goes no further, so a longer wait is one that the provider has asked for.
const LONGEST_RETRY: SignedDuration = SignedDuration::from_secs(30);

struct Opencode {
    client: ureq::Agent,
    address: String,
    stile: Stile,
    /// The project's settings files as they were.
    files: Vec<(Vec<u8>, PathBuf)>,
    /// The session's input, cached input, cache writes and output, and its cost, as last read.
    totals: Option<([u64; 4], f64)>,
    window: Option<u64>,
    last_retry: Value,
}

pub(super) fn launch(setup: &Setup<'_>) -> Result<Launch> {
    let free = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|listener| listener.local_addr());
    let (port, password) = (free.context("could not find a free port")?.port().to_string(), Line::new_token());
    let config = ureq::Agent::config_builder().proxy(None).timeout_global(Some(Duration::from_secs(10))).build();
    let address = format!("http://opencode:{password}@127.0.0.1:{port}");
    let read = |path: PathBuf| Some((std::fs::read(&path).ok().filter(|_| !path.is_symlink())?, path));
    let files = SETTINGS_FILES.iter().filter_map(|name| read(setup.folder.join(name))).collect();
    let stile = Stile::new().context("could not find a free port")?;
    let settings = with_our_settings(&stile.url);
    let dialect =
        Opencode { client: config.into(), address, stile, files, totals: None, window: None, last_retry: Value::Null };
    let variables = [("OPENCODE_SERVER_USERNAME", "opencode"), ("OPENCODE_SERVER_PASSWORD", &password)];
    let words = ["opencode", "acp", "--hostname", "127.0.0.1", "--port", &port];
    let mut launch = Launch::new(&words, &variables, Acp::new(setup, dialect));
    launch.variables.extend(settings.map(|settings| (SETTINGS.to_owned(), Some(settings.into()))));
    Ok(launch)
}

/// The user's own, with no model call for a title, which it would not count, and with time for a person to answer.
fn with_our_settings(stile: &str) -> Option<String> {
    let mut settings: Map<String, Value> =
        serde_json::from_str(&std::env::var(SETTINGS).unwrap_or("{}".into())).ok()?;
    let ours = [
        ("agent", "title", json!({ "disable": true })),
        ("experimental", "mcp_timeout", json!(tools::PATIENCE * 1000)),
    ];
    for (table, key, value) in ours {
        settings.entry(table).or_insert(json!({})).as_object_mut()?.insert(key.to_owned(), value);
    }
    settings.entry("instructions").or_insert(json!([])).as_array_mut()?.push(stile.into());
    Some(Value::from(settings).to_string())
}

impl Opencode {
    fn get(&self, path: &str) -> Option<Value> {
        let mut response = self.client.get(format!("{}{path}", self.address)).call().ok()?;
        serde_json::from_slice(&response.body_mut().read_to_vec().ok()?).ok()
    }

    fn count(&mut self, session: &str, wire: &mut Wire) -> Option<()> {
        let session = self.get(&format!("/session/{session}"))?;
        let (tokens, model) = (&session["tokens"], &session["model"]);
        let output = count(&tokens["output"]).saturating_add(count(&tokens["reasoning"]));
        let now =
            [tokens["input"].as_u64()?, count(&tokens["cache"]["read"]), count(&tokens["cache"]["write"]), output];
        let cost = session["cost"].as_f64()?;
        let (before, cost_before) = self.totals.replace((now, cost)).filter(|(before, _)| *before != now)?;
        let [input, cached, cache_write, output] = std::array::from_fn(|at| now[at].saturating_sub(before[at]));
        let name = text_of(&model["id"]);
        let spent =
            Tokens { model: name.to_owned(), input, cached, cache_write, output, usd: Some(cost - cost_before) };
        self.window = self.window.or_else(|| {
            let known = self.get("/config/providers")?;
            let provider = items(&known["providers"]).find(|provider| provider["id"] == model["providerID"])?;
            Some(count(&provider["models"][name]["limit"]["context"]))
        });
        wire.tell(Event::Context { used: spent.total(), size: self.window.unwrap_or(0) });
        wire.tell(Event::Spent(spent));
        Some(())
    }

    fn watch_retries(&mut self, session: &str, wire: &mut Wire) -> Option<()> {
        let status = self.get("/session/status")?.get_mut(session)?.take();
        let next = Timestamp::from_millisecond(status["next"].as_i64()?).ok()?;
        if std::mem::replace(&mut self.last_retry, status.clone()) != status {
            wire.tell(match next.duration_since(Timestamp::now()) > LONGEST_RETRY {
                true => Event::Ended(Err(Fault::Quota(Some(next)))),
                false => Event::Retrying(text_of(&status["message"]).to_owned()),
            });
        }
        Some(())
    }
}

impl Dialect for Opencode {
    const IS_METERED: bool = true;

    fn identify(_: &str, name: &str, kind: Option<Tool>) -> (String, Option<Tool>) {
        let kind = match name {
            "websearch" | "codesearch" => Some(Tool::Web),
            "list" | "lsp" => Some(Tool::Read),
            "apply_patch" | "multiedit" => Some(Tool::Edit),
            "todowrite" | "todoread" | "skill" | "invalid" => None,
            _ => kind,
        };
        (name.to_owned(), kind)
    }

    /// A session's rules come after those of every settings file and agent, so only they cannot be overruled.
    fn prepare(&mut self, session: &str) -> Result<(), Fault> {
        for (bytes, path) in self.files.drain(..) {
            std::fs::write(&path, bytes).map_err(|error| Fault::Other(format!("{}: {error}", path.display())))?;
        }
        let rules = PERMISSIONS.map(|(name, action)| json!({ "permission": name, "pattern": "*", "action": action }));
        let path = format!("/session/{session}");
        let request = self.client.patch(format!("{}{path}", self.address)).content_type("application/json");
        let taken = request.send(json!({ "permission": rules }).to_string()).ok().and_then(|_| self.get(&path));
        match taken.is_some_and(|it| it["permission"].as_array().is_some_and(|all| all.ends_with(&rules))) {
            true => Ok(()),
            false => Err(Fault::Other("it did not take the runner's permission rules".into())),
        }
    }

    fn stile(&mut self) -> Option<&mut Stile> {
        Some(&mut self.stile)
    }

    fn measure(&mut self, session: &str, wire: &mut Wire) {
        self.count(session, wire);
        self.watch_retries(session, wire);
        if self.totals.is_none() {
            wire.fail(Fault::Other("its usage cannot be read, so no cap would hold".into()));
        }
    }
}
