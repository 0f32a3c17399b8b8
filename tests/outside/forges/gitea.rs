//! A whole mission through a real Gitea on loopback.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use super::{assert_unseen, with_a_crew};
use crate::installed;
use crate::support::{Project, wait_until, write};

struct Gitea {
    url: String,
    server: Child,
    /// Of `owner`, `reviewer` and `stranger`.
    tokens: [String; 3],
    _folder: tempfile::TempDir,
}

const OWNER: usize = 0;
const REVIEWER: usize = 1;
const STRANGER: usize = 2;

impl Gitea {
    fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (home, port) =
            (folder.path(), std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port());
        let url = format!("http://127.0.0.1:{port}");
        let settings = format!(
            "[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = {url}/\nDISABLE_SSH = true\nOFFLINE_MODE = true\n\
             [database]\nDB_TYPE = sqlite3\nSQLITE_JOURNAL_MODE = WAL\nSQLITE_TIMEOUT = 20000\n[security]\nINSTALL_LOCK = true\n[api]\nMAX_RESPONSE_ITEMS = 2\n\
             [cron.update_checker]\nENABLED = false\n[actions]\nENABLED = false\n[log]\nLEVEL = Error\n"
        );
        write(&home.join("app.ini"), &settings);
        // It does not run as root.
        let user = rustix::process::getuid().is_root().then_some(65534);
        [home, &home.join("app.ini")].into_iter().for_each(|path| std::os::unix::fs::chown(path, user, user).unwrap());
        let gitea = |words: &str| {
            let mut command = Command::new(installed("gitea/bin/gitea"));
            command.env_clear().env("HOME", home).env("USER", "gitea").env("PATH", "/usr/bin:/bin").current_dir(home);
            command.arg("--work-path").arg(home).arg("--config").arg(home.join("app.ini")).args(words.split(' '));
            user.into_iter().for_each(|id| _ = command.uid(id).gid(id));
            command
        };
        let run = |words: &str| crate::support::Ran::from(gitea(words).output().unwrap()).exits(0).out;
        run("migrate");
        let tokens = ["owner", "reviewer", "stranger"].map(|name| {
            run(&format!("admin user create --username {name} --email {name}@example.invalid --random-password --must-change-password=false"));
            run(&format!("admin user generate-access-token --username {name} --scopes all --raw")).trim().to_owned()
        });
        let server = gitea("web").stdout(Stdio::null()).spawn().unwrap();
        wait_until("Gitea listens", || ureq::get(format!("{url}/api/v1/version")).call().is_ok());
        Self { url, server, tokens, _folder: folder }
    }

    fn try_call(&self, who: usize, request: &str, body: Value) -> Result<Value, ureq::Error> {
        let (method, path) = request.split_once(' ').unwrap();
        let path = if path.starts_with('/') { path.to_owned() } else { format!("/repos/owner/app/{path}") };
        let request = ureq::http::Request::builder().method(method).uri(format!("{}/api/v1{path}", self.url));
        let request = request
            .header("Authorization", format!("token {}", self.tokens[who]))
            .header("Content-Type", "application/json");
        Ok(serde_json::from_slice(&ureq::run(request.body(body.to_string()).unwrap())?.body_mut().read_to_vec()?)
            .unwrap_or_default())
    }

    #[track_caller]
    fn call(&self, who: usize, request: &str, body: Value) -> Value {
        self.try_call(who, request, body).unwrap()
    }

    /// It refuses until it has worked out that it can.
    fn merge(&self, number: u64, style: &str) {
        let body = json!({ "Do": style, "delete_branch_after_merge": true });
        wait_until("it merges", || {
            self.try_call(REVIEWER, &format!("POST pulls/{number}/merge"), body.clone()).is_ok()
        });
    }

    fn review(&self, number: u64, path: &str, line: usize, words: &str) {
        let comments = json!([{ "path": path, "new_position": line, "body": words }]);
        self.call(
            REVIEWER,
            &format!("POST pulls/{number}/reviews"),
            json!({ "event": "COMMENT", "comments": comments }),
        );
    }

    /// A job's clone, which has no credentials but the token in its environment.
    fn job(&self, project: &Project, name: &str) -> Project {
        let mut job = project.runner(name);
        let variables = [("CI", "true"), ("GITEA_ACTIONS", "true"), ("GITHUB_SERVER_URL", &self.url)];
        job.variables.extend(variables.map(|(name, value)| (name.into(), value.into())));
        job
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

#[test]
fn from_an_issue_to_a_squashed_pull_request_and_a_revert() {
    let (gitea, mut project) = (Gitea::start(), Project::new());
    gitea.call(OWNER, "POST /user/repos", json!({ "name": "app", "private": true, "default_branch": "main" }));
    gitea.call(OWNER, "PUT collaborators/reviewer", json!({ "permission": "write" }));
    gitea.call(OWNER, "PUT collaborators/stranger", json!({ "permission": "read" }));
    gitea.call(STRANGER, "POST issues", json!({ "title": "Greet people", "body": "Nobody is greeted." }));
    with_a_crew(&project);
    project.variables.push(("GITEA_TOKEN".into(), gitea.tokens[OWNER].clone()));
    project
        .ok(r#"git config --global credential.helper '!f() { echo username=owner; echo password=$GITEA_TOKEN; }; f'"#);
    project.ok(&format!("git remote add origin {}/owner/app.git && git push -qu origin main", gitea.url));
    wait_until("it has the branch", || gitea.try_call(OWNER, "GET branches/main", json!({})).is_ok());

    // The token is for no site until one is named.
    project.mission("new --issue 1").exits(1).says("GITEA_HOST=127.0.0.1");
    project.variables.push(("GITEA_HOST".into(), gitea.url.clone()));
    project.mission("new --issue 1 --id m").exits(0).says("Nobody is greeted.");
    project.ok("! git mission run && git mission approve && ! git mission run");
    assert_eq!(project.ok("git mission plan --pr"), format!("{}/owner/app/pulls/2", gitea.url));
    let body = gitea.call(OWNER, "GET pulls/2", json!({}))["body"].as_str().unwrap().to_owned();
    ["t0 --> t1", "It greets.", "an estimate of 5000 tokens", "test -f bow"]
        .iter()
        .for_each(|words| assert!(body.contains(words), "{body}"));

    // More reviews than fit on a page.
    let (file, plan) = (".mission/plans/m.yaml", project.ok("git show mission-plan/m:.mission/plans/m.yaml"));
    for (passage, words) in
        [("It greets.", "In what language?"), ("title: Greet people", "A fine title."), ("title: Bow", "Wave too.")]
    {
        gitea.review(2, file, plan.lines().position(|line| line.contains(passage)).unwrap() + 1, words);
    }
    project
        .mission("revise")
        .exits(0)
        .says("comment on ticket bow: Wave too.")
        .says("comment on criterion R1")
        .says("comment on the plan");
    project.mission("run").exits(3).says("pulls/2");
    wait_until("it shows the revision", || {
        gitea.call(OWNER, "GET pulls/2", json!({}))["head"]["sha"] == project.ok("git rev-parse mission-plan/m")
    });
    assert!(gitea.call(OWNER, "GET pulls/2", json!({}))["body"].as_str().unwrap().contains("test -f wave"));
    gitea.job(&project, "early").mission("run --shared --all").exits(0);
    gitea.merge(2, "merge");

    let jobs = ["one", "two"].map(|name| gitea.job(&project, name).background("run --shared --all -j1"));
    let statuses = jobs.map(|job| job.finish().status);
    assert!(statuses.contains(&3) && !statuses.contains(&1), "{statuses:?}");
    for name in ["report", "again"] {
        gitea.job(&project, name).mission("ci report").exits(0).says("Which hand");
    }
    let comments = gitea.call(OWNER, "GET issues/2/comments", json!({}));
    let [posted] = &comments.as_array().unwrap()[..] else { panic!("{comments}") };
    let posted = posted["body"].as_str().unwrap();
    assert!(!posted.contains("@everyone"), "{posted}");
    let order = posted.split('`').find(|part| part.starts_with("/mission decide")).unwrap();
    gitea.call(STRANGER, "POST issues/2/comments", json!({ "body": order.replace("TEXT", "Neither") }));
    gitea.call(REVIEWER, "POST issues/2/comments", json!({ "body": order.replace("TEXT", "The left") }));
    let job = gitea.job(&project, "three");
    job.mission("run --shared --all").exits(0).says("stranger may not push");
    assert_eq!(job.ok("git show mission/m:wave"), "The left");
    assert_unseen(&job, &gitea.tokens[OWNER]);
    gitea.job(&project, "last").mission("ci report").exits(0).says("pulls/3");
    assert_eq!(gitea.call(OWNER, "GET pulls/3", json!({}))["draft"], true);

    let body = format!("Mind the cache.\n{}", gitea.call(OWNER, "GET pulls/3", json!({}))["body"].as_str().unwrap());
    gitea.call(REVIEWER, "PATCH pulls/3", json!({ "title": "[wip] feat: greet", "body": body }));
    let head = job.ok("git rev-parse mission/m");
    gitea.call(OWNER, &format!("POST statuses/{head}"), json!({ "state": "failure", "context": "lint" }));
    gitea.review(3, "wave", 1, "Use both hands.");
    project.sync();
    project.mission("findings").says("lint fails in CI").says("Use both hands.").says("wave:1");
    project.mission("plan").says("was approved by reviewer");
    project.ok("git mission fix --all && git mission run && git mission approve");
    assert_eq!(project.ok("git mission ship --pr"), format!("{}/owner/app/pulls/3", gitea.url));
    let pull = gitea.call(OWNER, "GET pulls/3", json!({}));
    assert_eq!(
        (project.state(), &pull["draft"], &pull["title"]),
        ("completed".into(), &json!(false), &json!("feat: greet"))
    );
    let body = pull["body"].as_str().unwrap();
    assert!(
        body.starts_with("Mind the cache.") && body.contains("both hands") && body.matches("Closes").count() == 1,
        "{body}"
    );
    wait_until("it shows the fixes", || {
        gitea.call(OWNER, "GET pulls/3", json!({}))["head"]["sha"] == project.ok("git rev-parse mission/m")
    });
    assert_eq!(gitea.call(OWNER, "GET issues/1", json!({}))["state"], "open");
    gitea.merge(3, "squash");
    wait_until("the issue is closed", || gitea.call(OWNER, "GET issues/1", json!({}))["state"] == "closed");
    project.sync().says("shipped as");
    project.ok("git pull -q");
    assert_eq!(project.json("status")["shipped"], project.ok("git rev-parse main"));
    project.mission("why wave:1").exits(0).says("from run wave-");

    project.ok("git mission revert bow && git mission run && git mission approve && git mission ship --pr");
    gitea.merge(4, "rebase");
    project.ok("git mission sync && git pull -q");
    assert_eq!(
        (project.state(), project.path("bow").exists(), project.path("greet").exists()),
        ("completed".into(), false, true)
    );

    project.ok("echo '{ title: Other, tickets: { id: a, run: touch a } }' | git mission new --file - --id n && git mission plan --pr");
    gitea.call(REVIEWER, "PATCH pulls/5", json!({ "state": "closed" }));
    project.sync();
    assert_eq!(project.state(), "cancelled");
}
