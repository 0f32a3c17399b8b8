//! What people say on a pull request, and saying something there.

use jiff::Timestamp;
use serde_json::{Value, json};
use ureq::http::Method;

use super::http::encode;
use super::{Forge, Kind, text_of};
use crate::error::Result;
use crate::model::{CommitId, text};

pub(super) const LONGEST_REMARK: usize = 16 << 10;

/// How each of our own comments begins. It does not show.
pub const MARK: &str = "<!-- git mission";

pub struct Remark {
    /// The same each time that it is read.
    pub key: String,
    pub author: String,
    pub text: String,
    pub file: Option<String>,
    /// Of that file, as `commit` has it.
    pub line: Option<u32>,
    pub commit: Option<CommitId>,
    /// Whether it is the summary of a review that asks for changes.
    pub blocks: bool,
    /// Whether it asks for nothing: an approval, or a thread that has been resolved.
    pub is_settled: bool,
    author_id: u64,
    made: (Option<Timestamp>, u64),
}

fn remark(kind: &str, it: &Value) -> Remark {
    let (author, id) =
        (if it["user"].is_object() { &it["user"] } else { &it["author"] }, it["id"].as_u64().unwrap_or(0));
    let time = [&it["submitted_at"], &it["created_at"]].into_iter().find_map(|time| time.as_str()?.parse().ok());
    Remark {
        key: format!("{kind} {id}"),
        author: text_of(if author["login"].is_string() { &author["login"] } else { &author["username"] }),
        text: text::clip(text_of(&it["body"]).replace("\r\n", "\n").trim(), LONGEST_REMARK),
        file: None,
        line: None,
        commit: None,
        blocks: it["state"] == "CHANGES_REQUESTED" || it["state"] == "REQUEST_CHANGES",
        is_settled: it["state"] == "APPROVED"
            || it["state"] == "DISMISSED"
            || it["resolved"] == true
            || it["resolver"].is_object(),
        author_id: author["id"].as_u64().unwrap_or(0),
        made: (time, id),
    }
}

fn placed(remark: Remark, file: &Value, line: &Value, commit: &Value) -> Remark {
    let line = line.as_u64().and_then(|line| line.try_into().ok()).filter(|line| *line > 0);
    Remark { file: file.as_str().map(str::to_owned), line, commit: text_of(commit).parse().ok(), ..remark }
}

impl Forge {
    /// Oldest first. A review that its author has not submitted is left out.
    pub fn remarks(&self, number: u64) -> Result<Vec<Remark>> {
        let (pull, mut remarks) = (format!("{}/{number}", self.pulls()), Vec::new());
        if self.kind == Kind::Gitlab {
            let threads = self.list(&format!("{pull}/discussions"), None)?;
            for note in threads.iter().flat_map(|it| it["notes"].as_array()).flatten().filter(|it| it["system"] != true)
            {
                let place = &note["position"];
                remarks.push(placed(remark("note", note), &place["new_path"], &place["new_line"], &place["head_sha"]));
            }
        } else {
            remarks
                .extend(self.list(&format!("/issues/{number}/comments"), None)?.iter().map(|it| remark("comment", it)));
            for review in self.list(&format!("{pull}/reviews"), None)?.iter().filter(|it| it["state"] != "PENDING") {
                remarks.push(remark("review", review));
                if self.kind == Kind::Gitea && review["comments_count"] != 0 {
                    let lines =
                        self.list(&format!("{pull}/reviews/{}/comments", review["id"].as_u64().unwrap_or(0)), None)?;
                    remarks.extend(
                        lines
                            .iter()
                            .map(|it| placed(remark("line", it), &it["path"], &it["position"], &review["commit_id"])),
                    );
                }
            }
        }
        if self.kind == Kind::Github {
            for it in &self.list(&format!("{pull}/comments"), None)? {
                let line = if it["side"] == "LEFT" { &Value::Null } else { &it["original_line"] };
                remarks.push(placed(remark("line", it), &it["path"], line, &it["original_commit_id"]));
            }
        }
        remarks.retain(|remark| !remark.text.is_empty());
        remarks.sort_by_key(|remark| remark.made);
        Ok(remarks)
    }

    pub fn comment(&self, number: u64, body: &str) -> Result<()> {
        let path = if self.kind == Kind::Gitlab {
            format!("/merge_requests/{number}/notes")
        } else {
            format!("/issues/{number}/comments")
        };
        self.client.call(Method::POST, &self.url(&path), Some(&json!({ "body": body }))).map(drop)
    }

    /// Whether its author may push to the repository.
    pub fn is_by_a_writer(&self, remark: &Remark) -> Result<bool> {
        /// GitLab's access level of a developer.
        const DEVELOPER: u64 = 30;
        if self.kind == Kind::Gitea {
            // Only an administrator may ask for someone's permission. Those who can be assigned are those who may write.
            return Ok(self.list("/assignees", None)?.iter().any(|user| user["id"] == remark.author_id));
        }
        let path = match self.kind {
            Kind::Gitlab => format!("/members/all/{}", remark.author_id),
            _ => format!("/collaborators/{}/permission", encode(&remark.author)),
        };
        let reply = self.client.send(Method::GET, &self.url(&path), None)?;
        if reply.status == 404 {
            return Ok(false);
        }
        let it = self.client.accept(reply)?;
        Ok(it["permission"] == "admin" || it["permission"] == "write" || it["access_level"].as_u64() >= Some(DEVELOPER))
    }
}
