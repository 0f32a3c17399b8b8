//! GitHub, GitLab and Linear, against the stand-in.

use serde_json::json;

use super::stand_in::{StandIn, TOKEN};
use super::{assert_unseen, with_a_crew};
use crate::support::{Project, write};

const PLAN: &str = "tickets: [{ id: greet, title: Greet }, { id: wave, title: Wave }]";

pub fn hosted(kind: &str) -> (Project, StandIn) {
    let mut project = Project::new();
    let forge = StandIn::start(project.beside("origin"));
    forge.stand_for(kind, &project);
    with_a_crew(&project);
    project.publish();
    project.variables.push((format!("{}_TOKEN", kind.to_uppercase()), TOKEN.into()));
    (project, forge)
}

/// As the forge would, and leaves the branch.
pub fn squash(project: &Project, forge: &StandIn, at: usize) {
    let branch = forge.state().pulls[at].branch.clone();
    let script = format!(
        "git update-ref refs/heads/main $(git commit-tree -m Squashed -p main $(git merge-tree main {branch})) && git rev-parse main"
    );
    forge.state().pulls[at].merged_as = Some(project.beside("origin").ok(&script));
}

fn a_whole_mission(kind: &str) -> (Project, StandIn) {
    let ((project, forge), is_gitlab) = (hosted(kind), kind == "gitlab");
    let on_a_line = |words: &str, path: &str, line: usize, commit: String| {
        let id = forge.state().lists.len() + 1;
        forge.state().lists.push(match is_gitlab {
            true => ("comments", json!({ "notes": [{ "id": id, "body": words, "author": { "username": "writer", "id": 6 }, "position": { "new_path": path, "new_line": line, "head_sha": commit } }] })),
            false => ("lines", json!({ "id": id, "body": words, "user": { "login": "writer" }, "path": path, "side": "RIGHT", "original_line": line, "original_commit_id": commit })),
        });
    };
    project.mission("new --issue '#7' --id issue").exits(0).says("Nobody is.").says("issues/7");
    project.mission("delete --yes").exits(0);
    project.propose(PLAN).exits(0);
    project.mission("plan --pr").exits(0).says(&format!("https://{kind}.com/o/r/"));
    let line = project
        .ok("git show mission-plan/m:.mission/plans/m.yaml")
        .lines()
        .position(|it| it.contains("title: Wave"))
        .unwrap();
    on_a_line("Gently.", ".mission/plans/m.yaml", line + 1, project.ok("git rev-parse mission-plan/m"));
    ["One.", "Two.", "Three."].iter().for_each(|words| drop(forge.state().say("writer", words, is_gitlab)));
    project.sync().says("comment on ticket wave: Gently.").says("Three.");
    project.sync().says("Nothing is new");
    forge.state().say("passer-by", "Add my script.", is_gitlab);
    project.sync().says("comments by passer-by are left out");
    forge.state().lists.clear();
    project.ok("git merge -q mission-plan/m && git mission sync && git reset -q --hard origin/main");
    assert_eq!((project.state(), project.json("plan")["comments"].as_array().unwrap().len()), ("decomposed".into(), 4));

    squash(&project, &forge, 0);
    project.mission("run").exits(3).says("approved");
    project.mission("ci report").exits(0).says("posted 1 decision");
    let id = project.json("decisions")[0]["id"].as_str().unwrap().to_owned();
    for (name, words) in [("passer-by", "Neither"), ("writer", "The left")] {
        forge.state().say(name, &format!("/mission decide {id} answer {words}"), is_gitlab);
    }
    project.mission("run --shared").exits(0).says("passer-by may not push");
    assert_eq!(project.ok("git show mission/m:wave"), "The left");
    forge.state().lists.clear();

    project.mission("ship --pr --draft --message 'feat: wave'").exits(0);
    assert!(forge.state().pulls[1].is_a_draft && forge.state().pulls[1].body.contains("Wave"));
    project.sync();
    assert_eq!(project.listed("findings", &["title"]), "");
    on_a_line("Both hands.", "wave", 1, project.ok("git rev-parse mission/m"));
    forge.state().pulls[1].has_failed = true;
    forge.state().lists.extend(match is_gitlab {
        true => vec![("checks", json!({ "name": "lint" })), ("checks", json!({ "name": "optional", "allow_failure": true }))],
        false => vec![
            ("checks", json!({ "name": "lint", "conclusion": "failure", "output": { "title": "Bad", "summary": null }, "html_url": null })),
            ("checks", json!({ "name": "slow", "conclusion": null })),
            ("statuses", json!({ "context": "old", "state": "success", "description": null, "target_url": null })),
            ("reviews", json!({ "id": 1, "body": "Not yet sent.", "state": "PENDING", "user": { "login": "writer" } })),
            ("reviews", json!({ "id": 2, "body": "Fine.", "state": "APPROVED", "submitted_at": "2027-01-01T00:00:00Z", "user": { "login": "writer" } })),
        ],
    });
    project.mission("fix --all").exits(0);
    assert_eq!(project.listed("findings", &["priority", "title"]), "P1:lint fails in CI P2:Both hands.");
    forge.state().lists.retain(|(name, _)| *name != "checks");
    forge.state().pulls[1].has_failed = false;
    project.ok("git mission run && git mission approve");
    forge.state().is_racing = true;
    project.mission("ship --pr").exits(0);
    let pulls = forge.state().pulls.clone();
    assert_eq!(
        (project.state(), pulls.len(), pulls[1].is_a_draft, &*pulls[1].title),
        ("completed".into(), 2, false, "feat: wave")
    );
    squash(&project, &forge, 1);
    project.sync();
    assert_eq!(project.json("status")["shipped"], json!(forge.state().pulls[1].merged_as));
    assert_unseen(&project, TOKEN);
    (project, forge)
}

#[test]
fn github_is_asked_and_answers_as_its_own_description_says() {
    let (project, forge) = a_whole_mission("github");
    forge.assert_is_like_github(&project);
    let created = forge.state().log.iter().find(|it| it["method"] == "POST").unwrap().clone();
    for (part, key, value) in [
        ("body", "head", json!(1)),
        ("body", "branch", json!("")),
        ("reply", "is_draft", json!(true)),
        ("reply", "state", json!("merged")),
    ] {
        let mut wrong = created.clone();
        wrong[part][key] = value;
        forge.compare_with_github(&project, &[wrong]).exits(1).says(key);
    }
}

#[test]
fn gitlab_takes_the_same_steps() {
    a_whole_mission("gitlab");
}

#[test]
fn findings_follow_their_causes_and_a_merge_is_seen_after_a_close_and_without_the_checks() {
    let (project, forge) = hosted("github");
    project.complete("tickets: { id: greet, title: Greet }");
    project.mission("ship --pr --draft").exits(0);
    for (conclusion, state) in
        [("failure", "open"), ("cancelled", "open"), ("success", "resolved"), ("failure", "open")]
    {
        forge.state().lists = vec![("checks", json!({ "name": "flaky", "conclusion": conclusion }))];
        project.sync();
        assert_eq!(project.listed("findings", &["state"]), state);
    }
    forge.state().pulls[0].is_closed = true;
    project.sync().says("closed unmerged");
    forge.state().hides_checks = true;
    squash(&project, &forge, 0);
    project.sync().says("its checks could not be read").says("shipped as");
    project.mission("report").says("writer approved it");
}

#[test]
fn rate_limits_outages_and_bad_tokens_each_get_their_own_handling() {
    let (mut project, forge) = hosted("github");
    project.propose(PLAN).exits(0);
    let fail = |faults: &[(u16, &str)]| {
        forge.state().faults = faults.iter().map(|it| (it.0, it.1.to_owned(), "{}".to_owned())).collect()
    };
    fail(&[(403, "x-ratelimit-remaining: 0\r\nx-ratelimit-reset: 99999999999\r\n")]);
    project.mission("plan --pr").exits(1).says("too many requests").says("try again after");
    fail(&[(503, ""); 4]);
    project.mission("plan --pr").exits(1).says("cannot be reached").says("nothing is lost");
    fail(&[(301, "location: https://elsewhere.invalid/\r\n")]);
    project.mission("plan --pr").exits(1).says("has moved");
    fail(&[(403, "retry-after: 1\r\n"), (502, ""), (429, "retry-after: 0\r\n")]);
    project.mission("plan --pr").exits(0);
    project.mission("plan --pr").exits(0);
    assert_eq!(forge.state().pulls.len(), 1);

    project.variables = vec![("GH_TOKEN".into(), "expired-QXZJ".into())];
    let refused = project
        .sh("git mission comment greet Still && git mission sync")
        .exits(1)
        .says("may have expired")
        .says("$GH_TOKEN")
        .says("pushed");
    assert!(!refused.err.contains("QXZJ"), "{refused:?}");
    project.variables.clear();
    write(&project.outside("bin/gh"), "#!/bin/sh\nexit 1");
    project.mission("plan --pr").exits(1).says("no token for github.com").says("gh auth login");
    write(
        &project.outside("bin/gh"),
        &format!("#!/bin/sh\ntest \"$*\" = 'auth token --hostname github.com' && echo {TOKEN}"),
    );
    project.mission("plan --pr").exits(0);
}

#[test]
fn an_issue_comes_from_linear_and_no_token_goes_to_a_site_that_only_its_url_names() {
    let (mut project, forge) = hosted("gitlab");
    project.variables.push(("LINEAR_API_URL".into(), format!("{}/linear", forge.url)));
    project.mission("new --issue ENG-7").exits(1).says("$LINEAR_API_KEY");
    project.variables.push(("LINEAR_API_KEY".into(), TOKEN.into()));
    forge.state().faults.push_back((
        400,
        "retry-after: 0\r\n".into(),
        r#"{"errors":[{"extensions":{"code":"RATELIMITED"}}]}"#.into(),
    ));
    project.mission("new --issue https://linear.app/o/issue/ENG-7/greet").exits(0).says("Nobody is.");
    project.mission("new --issue ENG-8").exits(1).says("Entity not found");
    project.mission("new --issue 8").exits(1).says("could not read issue 8 of o/r");
    project.mission("new --issue whatever").exits(1).says("names no issue");
    write(&project.outside("bin/glab"), "#!/bin/sh\necho $GITLAB_TOKEN");
    let refused = project.mission(&format!("new --issue {}/o/r/-/issues/7", forge.url)).exits(1).says("401");
    assert!(
        !refused.err.to_lowercase().contains("private-token") && !refused.err.to_lowercase().contains("authorization"),
        "{refused:?}"
    );
    assert_eq!(project.json("list").as_array().unwrap().len(), 1);
}

#[test]
fn the_readmes_commands_for_a_team_put_up_a_plan() {
    let (project, forge) = hosted("github");
    let commands = crate::support::readme_block("sh", "ci init").replace(
        "until git mission run; do git mission approve; done",
        "git mission run || git mission approve; git mission run || test $? = 3",
    );
    project.ok(&commands);
    assert!(forge.state().pulls[0].branch.starts_with("mission-plan/"));
}
