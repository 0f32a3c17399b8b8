//! Whom the mission page's server answers.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::support::Project;

#[test]
fn it_shows_and_does_nothing_without_its_key_or_for_another_origin_or_host() {
    let project = Project::new();
    project.propose("tickets: { id: a, run: touch a }").exits(0);
    let server = project.background("web");
    server.wait_for("\n");
    let printed = server.printed();
    let (address, pass) = printed.trim().strip_prefix("http://").unwrap().split_once("/#key=").unwrap();
    assert!(address.starts_with("127.0.0.1:") && pass.len() == 32);
    let post = |request: &str, fields: &str, body: &str| {
        let (mut stream, mut answer) = (TcpStream::connect(address).unwrap(), String::new());
        let form = format!("content-type: application/x-www-form-urlencoded\r\ncontent-length: {}", body.len());
        let rest = if request.starts_with("POST") { format!("{form}\r\n\r\n{body}") } else { "\r\n".into() };
        stream.write_all(format!("{request} HTTP/1.1\r\nconnection: close\r\n{fields}\r\n{rest}").as_bytes()).unwrap();
        stream.read_to_string(&mut answer).unwrap();
        answer
    };
    let ask = |request: &str, fields: &str| post(request, fields, "mission=m&do=cancel");
    let enter =
        |pass: &str| post("POST /enter", &format!("host: {address}"), pass).rsplit('\n').next().unwrap().to_owned();
    let key = enter(pass);
    server.wait_for("To open it again");
    let ours = format!("host: {address}\r\nx-key: {key}");
    post("POST /leave", &format!("host: {address}"), "forged");
    post("POST /leave", &ours, "reloading");
    let next = server.printed().trim().rsplit('=').next().unwrap().to_owned();
    let passes = [pass, &key, "", "forged", "reloading", "reloading", &next, &next];
    assert_eq!((key.len(), passes.map(enter)), (32, ["", "", "", "", &key, "", &key, ""].map(String::from)));
    for fields in [
        format!("host: {address}\r\nx-key: {pass}"),
        format!("host: {address}"),
        format!("host: {address}\r\nx-key: {}", &key[1..]),
        format!("{ours}\r\norigin: http://127.0.0.1:1"),
        format!("{ours}\r\norigin: null"),
        ours.replace("127.0.0.1", "elsewhere.invalid"),
    ] {
        for request in ["GET /page", "GET /news", "GET /artifact?mission=m&id=1", "POST /order"] {
            let answer = ask(request, &fields);
            assert!(answer.starts_with("HTTP/1.1 403") && answer.ends_with("\r\n\r\n"), "{fields}: {answer}");
        }
    }
    assert_eq!(project.state(), "decomposed");
    assert!(
        !project
            .ok(&format!("grep -rl {key} .. /proc/{0}/cmdline /proc/{0}/environ || true", server.id()))
            .contains('/')
    );
    for page in ["overview", "plan", "ticket&id=a", "changes", "review", "history", "chat", "ship", "transcript&id=a"] {
        let answer = ask(&format!("GET /page?mission=m&page={page}"), &ours);
        assert!(answer.contains("<h1>Test</h1>") && answer.contains("default-src 'none'"), "{answer}");
    }
    for count in 1..3 {
        project.mission("comment a Needle").exits(0);
        assert_eq!(ask("GET /page?mission=m&page=history&search=NEEDLE", &ours).matches("Needle").count(), count);
    }
    assert!(ask("GET /page?mission=nope", &ours).contains("there is no mission"));
    project.settings("checks.test = 'false'");
    let gate = project.listed("decisions", &["id"]);
    assert!(
        post("POST /order", &ours, &format!("mission=m&do=decide+accept&id={gate}")).contains("settings have changed")
    );
    project.decide("accept").exits(1).says("settings have changed");
    assert!(ask("GET /page?mission=m&page=plan", &ours).contains("+ check test: false"));
    post(
        "POST /order",
        &ours,
        &format!("mission=m&do=adopt&id={}", project.json("plan")["digest_with_change"].as_str().unwrap()),
    );
    assert_eq!(project.state(), "in_progress");
    ask("POST /order", &ours);
    assert_eq!(project.state(), "cancelled");
    let delete = |page: &str| {
        let digest = page.split(r#"id="delete""#).nth(1).unwrap().split(r#"name="id" value=""#).nth(1).unwrap();
        post("POST /order", &ours, &format!("mission=m&do=delete&id={}", digest.split('"').next().unwrap()))
    };
    let before = ask("GET /page?mission=m&page=delete", &ours);
    project.ok("git branch -f mission/m $(git commit-tree -p main -m 'By hand' main^{tree})");
    assert!(delete(&before).contains("nothing was deleted"));
    project.ok("git switch -q mission/m");
    let held = ask("GET /page?mission=m&page=delete", &ours);
    assert!(
        held.contains("keep its branches") && !held.contains("delete it all") && delete(&held).contains("checked out")
    );
    project.ok("git switch -q main");
    let now = ask("GET /page?mission=m&page=delete", &ours);
    assert!(now.contains("with work that is not in main") && delete(&now).contains("Deleted m."));
    assert_eq!(project.ok("git for-each-ref refs/missions refs/heads/mission"), "");
}
