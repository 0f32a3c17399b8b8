//! A stand-in for the APIs of GitHub, GitLab and Linear, in front of a real bare repository.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use crate::http::{self, Request, Response};
use crate::installed;
use crate::support::{Project, write};

pub const TOKEN: &str = "stand-in-t0ken-QXZJ";
/// Every list has pages of this size.
const PAGE: usize = 2;

pub struct StandIn {
    pub url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    pub pulls: Vec<Pull>,
    /// The lists that a test has filled, by the end of their paths.
    pub lists: Vec<(&'static str, Value)>,
    /// Given in place of the next answers.
    pub faults: VecDeque<Response>,
    /// The next search finds nothing, as if another runner opened one just after it.
    pub is_racing: bool,
    pub hides_checks: bool,
    /// Each request and its answer.
    pub log: Vec<Value>,
}

#[derive(Default, Clone)]
pub struct Pull {
    pub branch: String,
    pub title: String,
    pub body: String,
    pub is_a_draft: bool,
    pub merged_as: Option<String>,
    pub has_failed: bool,
    pub is_closed: bool,
}

impl StandIn {
    /// `origin` is the bare repository.
    pub fn start(origin: Project) -> Self {
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        Self { url: http::serve(move |request| Some(shared.lock().unwrap().answer(&request, &origin))), state }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    /// In every clone.
    pub fn stand_for(&self, kind: &str, project: &Project) {
        project.ok(&format!(
            "git config --global mission.url https://{kind}.com/o/r && git config --global mission.api {}",
            self.url
        ));
    }

    /// Every exchange so far is as GitHub's own description of its API says.
    #[track_caller]
    pub fn assert_is_like_github(&self, project: &Project) {
        self.compare_with_github(project, &self.state().log).exits(0);
    }

    pub fn compare_with_github(&self, project: &Project, log: &[Value]) -> crate::support::Ran {
        write(&project.outside("exchanges.json"), &json!(log).to_string());
        let (node, script) =
            (installed("node/bin/node"), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/outside/forges/openapi.js"));
        project.sh(&format!(
            "NODE_PATH='{}' '{}' '{script}' '{}'",
            installed("node_modules").display(),
            node.display(),
            project.outside("exchanges.json").display()
        ))
    }
}

impl State {
    fn answer(&mut self, request: &Request, origin: &Project) -> Response {
        if let Some(fault) = self.faults.pop_front() {
            return fault;
        }
        let [method, target, _] = request.head[0].split(' ').collect::<Vec<_>>()[..] else { panic!() };
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let (is_gitlab, bearer) = (path.starts_with("/projects/"), format!("Bearer {TOKEN}"));
        let is_known = match path {
            "/linear" => request.header("authorization") == Some(TOKEN),
            _ => {
                request.header("authorization") == Some(&bearer)
                    || is_gitlab && request.header("private-token") == Some(TOKEN)
            }
        };
        if !is_known {
            return (
                401,
                String::new(),
                json!({ "message": format!("Bad credentials {:?}", request.head) }).to_string(),
            );
        }
        let rest = path.trim_start_matches("/repos/o/r").trim_start_matches("/projects/o%2Fr");
        let (status, mut reply) =
            self.route(method, &Vec::from_iter(rest.split('/').skip(1)), &request.body, is_gitlab, origin);
        let mut link = String::new();
        let (first, page) =
            query.rsplit_once("&page=").map_or((query, 1), |(first, page)| (first, page.parse().unwrap()));
        if let Value::Array(all) = &mut reply {
            if all.len() > page * PAGE {
                link = format!("link: <https://elsewhere.invalid/1?{first}&page={}>; rel=\"next\"\r\n", page + 1);
            }
            *all = all.iter().skip((page - 1) * PAGE).take(PAGE).cloned().collect();
        }
        self.log.push(json!({ "method": method, "path": path, "query": query, "body": request.body, "status": status, "reply": reply }));
        (status, link, reply.to_string())
    }

    fn list(&self, name: &str) -> Value {
        self.lists.iter().filter(|(other, _)| *other == name).map(|(_, item)| item.clone()).collect()
    }

    fn route(&mut self, method: &str, path: &[&str], body: &Value, is_gitlab: bool, origin: &Project) -> (u16, Value) {
        let text = |keys: [&str; 2]| keys.iter().find_map(|key| body[key].as_str()).unwrap_or_default().to_owned();
        let show = |state: &Self, at: usize| show(&state.pulls[at], at + 1, is_gitlab, origin);
        let at = path.get(1).and_then(|number| number.parse::<usize>().ok()).unwrap_or(1) - 1;
        let is_a_draft = body["draft"] == true || text(["title"; 2]).starts_with("Draft: ");
        match (method, path) {
            ("GET", ["pulls" | "merge_requests"]) => {
                let is_racing = std::mem::take(&mut self.is_racing);
                let open = (0..self.pulls.len()).filter(|at| self.pulls[*at].merged_as.is_none() && !is_racing);
                let brief = |mut pull: Value| {
                    pull.as_object_mut().map(|it| (it.remove("merged"), it.remove("merged_by"))).map(|_| pull)
                };
                (200, open.filter_map(|at| brief(show(self, at))).collect())
            }
            ("POST", ["pulls" | "merge_requests"]) => {
                let branch = text(["head", "source_branch"]);
                if self.pulls.iter().any(|it| it.branch == branch && it.merged_as.is_none()) {
                    return (if is_gitlab { 409 } else { 422 }, json!({ "message": "It exists already." }));
                }
                self.pulls.push(Pull {
                    branch,
                    title: text(["title"; 2]),
                    body: text(["body", "description"]),
                    is_a_draft,
                    ..Pull::default()
                });
                (201, show(self, self.pulls.len() - 1))
            }
            ("GET", ["pulls" | "merge_requests", _]) => (200, show(self, at)),
            ("PATCH", ["pulls", _]) | ("PUT", ["merge_requests", _]) => {
                let pull = &mut self.pulls[at];
                (pull.title, pull.body) = (text(["title"; 2]), text(["body", "description"]));
                pull.is_a_draft = if is_gitlab { is_a_draft } else { pull.is_a_draft };
                (200, show(self, at))
            }
            ("POST", ["graphql"]) => {
                self.pulls[body["variables"]["id"].as_str().unwrap().parse::<usize>().unwrap() - 1].is_a_draft = false;
                (200, json!({ "data": {} }))
            }
            ("POST", ["issues", _, "comments"] | ["merge_requests", _, "notes"]) => {
                (201, self.say("bot", body["body"].as_str().unwrap(), is_gitlab))
            }
            ("GET", ["issues", _, "comments"] | ["merge_requests", _, "discussions"]) => (200, self.list("comments")),
            ("GET", []) => (200, json!({ "visibility": "public" })),
            ("GET", ["pulls", _, "comments"]) => (200, self.list("lines")),
            ("GET", ["pulls", _, "reviews"]) => (200, self.list("reviews")),
            ("GET", ["commits", _, "status"]) => {
                (200, json!({ "state": "pending", "statuses": self.list("statuses") }))
            }
            ("GET", ["commits", _, "check-runs"]) if self.hides_checks => (403, json!({ "message": "Not accessible" })),
            ("GET", ["commits", _, "check-runs"]) => (200, json!({ "check_runs": self.list("checks") })),
            ("GET", ["pipelines", _, "jobs"]) => (200, self.list("checks")),
            ("GET", ["collaborators", name, "permission"]) => {
                (200, json!({ "permission": if *name == "writer" { "write" } else { "read" } }))
            }
            ("GET", ["members", "all", "6"]) => (200, json!({ "access_level": 30 })),
            ("GET", ["issues", "7"]) if is_gitlab => (
                200,
                json!({ "title": "Greet people", "description": "Nobody is.", "web_url": "https://gitlab.com/o/r/-/issues/7" }),
            ),
            ("GET", ["issues", "7"]) => (
                200,
                json!({ "title": "Greet people", "body": "Nobody is.", "html_url": "https://github.com/o/r/issues/7" }),
            ),
            ("POST", ["linear"]) if body["variables"]["id"] == "ENG-7" => (
                200,
                json!({ "data": { "issue": { "title": "Greet people", "description": "Nobody is.", "url": "https://linear.app/o/issue/ENG-7/greet" } } }),
            ),
            ("POST", ["linear"]) => (200, json!({ "errors": [{ "message": "Entity not found" }] })),
            _ => (404, json!({ "message": "Not Found" })),
        }
    }

    /// A comment on the conversation. A user's id is the length of their name.
    pub fn say(&mut self, name: &str, words: &str, is_gitlab: bool) -> Value {
        let (id, time) = (self.lists.len() + 1, "2027-01-01T00:00:00Z");
        let comment = match is_gitlab {
            true => {
                json!({ "id": id, "body": words, "created_at": time, "author": { "username": name, "id": name.len() } })
            }
            false => {
                json!({ "id": id, "body": words, "created_at": time, "user": { "login": name, "id": name.len() } })
            }
        };
        self.lists.push(("comments", if is_gitlab { json!({ "notes": [comment] }) } else { comment.clone() }));
        comment
    }
}

fn show(pull: &Pull, number: usize, is_gitlab: bool, origin: &Project) -> Value {
    let (head, is_merged) = (origin.ok(&format!("git rev-parse {}", pull.branch)), pull.merged_as.is_some());
    match is_gitlab {
        true => json!({
            "iid": number, "web_url": format!("https://gitlab.com/o/r/-/merge_requests/{number}"), "draft": pull.is_a_draft,
            "title": pull.title, "description": pull.body,
            "state": if is_merged { "merged" } else { "opened" }, "sha": head, "source_branch": pull.branch,
            "source_project_id": 1, "target_project_id": 1, "merge_commit_sha": null, "squash_commit_sha": pull.merged_as,
            "merge_user": is_merged.then(|| json!({ "username": "writer" })),
            "head_pipeline": { "id": 9, "sha": head, "status": if pull.has_failed { "failed" } else { "running" } },
        }),
        false => json!({
            "number": number, "node_id": number.to_string(), "html_url": format!("https://github.com/o/r/pull/{number}"),
            "title": pull.title, "body": pull.body,
            "draft": pull.is_a_draft, "state": if is_merged || pull.is_closed { "closed" } else { "open" }, "merged": is_merged,
            "head": { "ref": pull.branch, "sha": head, "repo": { "id": 1 } }, "base": { "ref": "main", "repo": { "id": 1, "private": false } },
            // Until it is merged, this is a trial merge.
            "merge_commit_sha": pull.merged_as.clone().unwrap_or("1".repeat(40)),
            "merged_by": is_merged.then(|| json!({ "login": "writer" })),
        }),
    }
}
