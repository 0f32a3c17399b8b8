//! Opening a pull request, bringing it up to date, and seeing what has become of it.

use serde_json::{Value, json};
use ureq::http::Method;

use super::http::encode;
use super::{Forge, Kind, text_of};
use crate::error::{Error, Result};
use crate::model::{CommitId, RequestState, text};

pub struct Proposal<'a> {
    pub branch: &'a str,
    pub base: &'a str,
    pub title: &'a str,
    /// Whether one that is open loses the title that it has.
    pub renames: bool,
    pub body: &'a str,
    /// One that is ready is never made a draft again.
    pub is_a_draft: bool,
}

pub struct Pull {
    pub number: u64,
    pub url: String,
    pub state: RequestState,
    pub head: Option<CommitId>,
    /// The commit that it became on the base, where the forge says.
    pub merged_as: Option<CommitId>,
    /// Who merged or closed it, where the forge says.
    pub by: Option<String>,
    whole: Value,
}

/// What CI says of a pull request's head. A check that still runs, or was cancelled, has neither failed nor passed.
#[derive(Default)]
pub struct Checks {
    pub red: Vec<RedCheck>,
    /// By name.
    pub green: Vec<String>,
    /// GitLab speaks of its pipeline as a whole.
    pub are_all_green: bool,
}

pub struct RedCheck {
    pub name: String,
    pub detail: String,
}

impl Forge {
    pub(super) fn pulls(&self) -> &'static str {
        if self.kind == Kind::Gitlab { "/merge_requests" } else { "/pulls" }
    }

    fn read_pull(&self, it: Value) -> Result<Pull> {
        let first = |values: &[&Value]| {
            values.iter().find_map(|value| value.as_str().filter(|it| !it.is_empty())).map(str::to_owned)
        };
        let state = match it["state"].as_str() {
            _ if it["merged"] == true || it["state"] == "merged" => RequestState::Merged,
            Some("closed") => RequestState::Closed,
            _ if it["draft"] == true => RequestState::Draft,
            _ => RequestState::Open,
        };
        let number = it[if self.kind == Kind::Gitlab { "iid" } else { "number" }].as_u64();
        Ok(Pull {
            number: number
                .ok_or_else(|| Error::new(format!("{} gives a pull request with no number", self.address.host())))?,
            url: first(&[&it["html_url"], &it["web_url"]]).unwrap_or_default(),
            state,
            head: first(&[&it["head"]["sha"], &it["sha"]]).and_then(|id| id.parse().ok()),
            merged_as: first(&[&it["merge_commit_sha"], &it["squash_commit_sha"]]).and_then(|id| id.parse().ok()),
            by: first(&[&it["merged_by"]["login"], &it["merge_user"]["username"], &it["closed_by"]["username"]]),
            whole: it,
        })
    }

    pub fn pull(&self, number: u64) -> Result<Pull> {
        self.read_pull(self.client.get(&self.url(&format!("{}/{number}", self.pulls())))?)
    }

    /// The open one from this branch of the repository itself, and of no fork.
    fn find(&self, branch: &str) -> Result<Option<Pull>> {
        let owner = self.address.split().1.split('/').next().unwrap_or_default();
        let query = match self.kind {
            Kind::Github => format!("state=open&head={}", encode(&format!("{owner}:{branch}"))),
            Kind::Gitlab => format!("state=opened&source_branch={}", encode(branch)),
            Kind::Gitea => "state=open".to_owned(),
        };
        let is_ours = |it: &Value| match self.kind {
            Kind::Gitlab => it["source_branch"] == branch && it["source_project_id"] == it["target_project_id"],
            _ => it["head"]["ref"] == branch && it["head"]["repo"]["id"] == it["base"]["repo"]["id"],
        };
        self.list(&format!("{}?{query}", self.pulls()), None)?
            .into_iter()
            .find(is_ours)
            .map(|it| self.read_pull(it))
            .transpose()
    }

    /// Opens one, or updates the one that is open from that branch.
    pub fn propose(&self, proposal: &Proposal<'_>) -> Result<Pull> {
        if let Some(open) = self.find(proposal.branch)? {
            return self.update(&open, proposal);
        }
        let mut request = self.kind.wording(proposal, &Value::Null, proposal.is_a_draft);
        let (branch, base) =
            if self.kind == Kind::Gitlab { ("source_branch", "target_branch") } else { ("head", "base") };
        (request[branch], request[base]) = (proposal.branch.into(), proposal.base.into());
        if self.kind == Kind::Github {
            request["draft"] = proposal.is_a_draft.into();
        }
        let reply = self.client.send(Method::POST, &self.url(self.pulls()), Some(&request))?;
        // Another runner may just have opened it.
        match [409, 422].contains(&reply.status).then(|| self.find(proposal.branch)).transpose()?.flatten() {
            Some(open) => self.update(&open, proposal),
            None => self.read_pull(self.client.accept(reply)?),
        }
    }

    fn update(&self, open: &Pull, proposal: &Proposal<'_>) -> Result<Pull> {
        let was_a_draft = open.state == RequestState::Draft;
        if self.kind == Kind::Github && was_a_draft && !proposal.is_a_draft {
            // Its REST API cannot.
            let query = "mutation($id: ID!) { markPullRequestReadyForReview(input: { pullRequestId: $id }) { clientMutationId } }";
            let request = json!({ "query": query, "variables": { "id": open.whole["node_id"] } });
            self.client.call(Method::POST, &format!("{}/graphql", self.api.trim_end_matches("/v3")), Some(&request))?;
        }
        let (method, base) =
            if self.kind == Kind::Gitlab { (Method::PUT, "target_branch") } else { (Method::PATCH, "base") };
        let (mut request, url) = (
            self.kind.wording(proposal, &open.whole, was_a_draft && proposal.is_a_draft),
            self.url(&format!("{}/{}", self.pulls(), open.number)),
        );
        request[base] = proposal.base.into();
        self.read_pull(self.client.call(method, &url, Some(&request))?)
    }

    /// Whether anyone at all can see it, and so comment on it.
    pub fn is_public(&self, pull: &Pull) -> Result<bool> {
        Ok(match self.kind {
            Kind::Gitlab => self.client.get(&self.url(""))?["visibility"] != "private",
            Kind::Github | Kind::Gitea => pull.whole["base"]["repo"]["private"] != true,
        })
    }

    pub fn checks(&self, pull: &Pull) -> Result<Checks> {
        let Some(head) = &pull.head else { return Ok(Checks::default()) };
        let red = |name: &Value, detail: &[&Value]| RedCheck {
            name: text_of(name),
            detail: text::clip(
                &detail.iter().filter_map(|it| it.as_str()).filter(|it| !it.is_empty()).collect::<Vec<_>>().join("\n"),
                super::remarks::LONGEST_REMARK,
            ),
        };
        if self.kind == Kind::Gitlab {
            let pipeline = &pull.whole["head_pipeline"];
            // One of a trial merge is of another commit.
            let is_of_the_head = pipeline["sha"] == head.as_str() || text_of(&pipeline["ref"]).ends_with("/merge");
            let Some(id) = pipeline["id"].as_u64().filter(|_| pipeline["status"] == "failed" && is_of_the_head) else {
                return Ok(Checks {
                    are_all_green: pipeline["status"] == "success" && is_of_the_head,
                    ..Checks::default()
                });
            };
            let jobs = self.list(&format!("/pipelines/{id}/jobs?scope=failed"), None)?;
            let jobs = jobs.iter().filter(|job| job["allow_failure"] != true);
            let jobs: Vec<_> = jobs.map(|job| red(&job["name"], &[&job["failure_reason"], &job["web_url"]])).collect();
            let red = if jobs.is_empty() { vec![red(&json!("the pipeline"), &[&pipeline["web_url"]])] } else { jobs };
            return Ok(Checks { red, ..Checks::default() });
        }
        let (statuses, key) = (
            self.list(&format!("/commits/{head}/status"), Some("statuses"))?,
            if self.kind == Kind::Gitea { "status" } else { "state" },
        );
        let mut green =
            Vec::from_iter(statuses.iter().filter(|it| it[key] == "success").map(|it| text_of(&it["context"])));
        let statuses = statuses.iter().filter(|it| it[key] == "failure" || it[key] == "error");
        let mut checks: Vec<_> =
            statuses.map(|it| red(&it["context"], &[&it["description"], &it["target_url"]])).collect();
        if self.kind == Kind::Github {
            let runs = self.list(&format!("/commits/{head}/check-runs"), Some("check_runs"))?;
            green.extend(runs.iter().filter(|it| it["conclusion"] == "success").map(|it| text_of(&it["name"])));
            let runs = runs.iter().filter(|it| it["conclusion"] == "failure" || it["conclusion"] == "timed_out");
            checks.extend(
                runs.map(|it| red(&it["name"], &[&it["output"]["title"], &it["output"]["summary"], &it["html_url"]])),
            );
        }
        Ok(Checks { red: checks, green, are_all_green: false })
    }
}
