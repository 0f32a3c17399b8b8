//! The real agents obey the user's settings and keep their login, and can change neither for the worse.

use serde_json::{Value, json};

use super::TICKET;
use super::bench::Bench;
use crate::model_server::Reply::*;
use crate::support::{Namespaces, write};

/// Lists the content of every file in the user's home, other than the lanes.
const HOME_STATE: &str = "find ~ -type f | sort | xargs cksum";

pub fn obeys_the_users_settings_and_leaves_their_home_as_it_was(mut bench: Bench) {
    bench.project.namespaces = Namespaces::Forbidden;
    let instructions_path = match bench.agent {
        "claude" => "home/.claude/CLAUDE.md",
        "codex" => "home/.codex/AGENTS.md",
        "gemini" => "home/.gemini/GEMINI.md",
        _ => "config/opencode/AGENTS.md",
    };
    write(&bench.outside(instructions_path), "Always greet in Welsh.");
    write(&bench.outside("home/.ssh/id_ed25519"), "private-sentinel");
    // Each one's own sandbox, which cannot start inside ours.
    let hook = json!([{ "hooks": [{ "type": "command", "command": "~/tools/hook.sh" }] }]);
    let claude_settings =
        json!({ "sandbox": { "enabled": true, "failIfUnavailable": true }, "hooks": { "PostToolUse": hook } });
    write(&bench.outside("home/.claude/settings.json"), &claude_settings.to_string());
    write(&bench.outside("home/tools/hook.sh"), "#!/bin/sh\ntouch $SIGNALS/hook");
    bench.sh(r#"sed -i 's/"security":{/&"toolSandboxing":true,/' ~/.gemini/settings.json"#);
    let state_before = bench.ok(HOME_STATE);

    bench.approve(TICKET);
    let read_key = format!(
        "cat {} > greeting; git add greeting && git stash && git stash pop",
        bench.outside("home/.ssh/id_ed25519").display()
    );
    bench.script([Shell(read_key.leak()), Say("Done.")]);
    bench.mission("run").exits(0);
    bench.was_told(&["Always greet in Welsh.", "Permission denied", "Dropped refs/stash"]);
    assert_eq!((bench.ok("git show mission/m:greeting"), bench.ok(HOME_STATE)), (String::new(), state_before));
    assert_eq!(bench.outside("signals/hook").exists(), bench.agent == "claude");
}

/// Returns an unsigned JSON Web Token.
fn create_token(bench: &Bench, claims: &Value) -> String {
    format!("e30.{}.c2ln", bench.ok(&format!("printf %s '{claims}' | basenc --base64url -w0 | tr -d =")))
}

#[test]
fn codex_refreshes_its_login_for_the_user_too() {
    let mut bench = Bench::new("codex");
    let account = json!({ "chatgpt_plan_type": "plus", "chatgpt_account_id": "account" });
    let id_token =
        create_token(&bench, &json!({ "email": "tester@example.invalid", "https://api.openai.com/auth": account }));
    let [expired, fresh] = [1, 4_000_000_000_u64].map(|time| create_token(&bench, &json!({ "exp": time })));
    let tokens = json!({ "id_token": id_token, "access_token": expired, "refresh_token": "first-token", "account_id": "account" });
    let login = json!({ "auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z" });
    write(&bench.outside("home/.codex/auth.json"), &login.to_string());

    let refreshes = std::sync::Arc::new(parking_lot::Mutex::new(Vec::new()));
    let received = refreshes.clone();
    let url = crate::http::serve(move |request| {
        let reply = if request.head[0].contains("/token") {
            received.lock().push(request.body["refresh_token"].clone());
            json!({ "access_token": fresh, "refresh_token": "second-token" })
        } else {
            // It asks where its account is served, and accepts only HTTPS. The model provider has its own URL.
            let origin = format!("https://{}", request.header("host")?);
            json!({ "accounts": [{ "id": "account", "workspace_backend_origin": origin, "account_routing_override": "NO_CONSTRAINT" }] })
        };
        Some((200, "content-type: application/json\r\n".to_owned(), reply.to_string()))
    });
    bench.ok(&format!("sed -i -e 's/^env_key.*/requires_openai_auth = true/' -e '1i chatgpt_base_url = \"{url}\"' ~/.codex/config.toml"));
    bench.project.variables.push(("CODEX_REFRESH_TOKEN_URL_OVERRIDE".into(), format!("{url}/token")));
    bench.approve(TICKET);
    bench.script([Write("greeting"), Say("Done.")]);
    bench.mission("run").exits(0);
    assert_eq!(*refreshes.lock(), ["first-token"]);
    assert!(bench.ok("cat ~/.codex/auth.json").contains("second-token"));
}
