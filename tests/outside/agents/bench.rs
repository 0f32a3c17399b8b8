//! A project that has one real agent on its PATH, with a dummy key and a model server of its own.

use std::ops::Deref;

use serde_json::{Value, json};

use crate::installed;
use crate::model_server::{ModelServer, Reply};
use crate::support::{CONTENT_REVIEWER, Project, write};

pub struct Bench {
    pub project: Project,
    pub server: ModelServer,
    pub agent: &'static str,
}

impl Deref for Bench {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl Bench {
    pub const USERS_SETTINGS: &str = "config/git-mission/config.toml";

    /// The agent does not retry a model call by itself, where that can be set.
    pub fn new(agent: &'static str) -> Self {
        let (mut project, server) = (Project::new(), ModelServer::start());
        for (name, program) in [(agent, format!("bin/{agent}")), ("node", "node/bin/node".to_owned())] {
            std::os::unix::fs::symlink(installed(&program), project.outside("bin").join(name)).unwrap();
        }
        std::fs::remove_file(project.outside("state/git-mission/unsandboxed")).unwrap();
        write(
            &project.outside(Self::USERS_SETTINGS),
            &format!("{}\n{CONTENT_REVIEWER}", project.ok(&format!("cat ../{}", Self::USERS_SETTINGS))),
        );
        let (url, home) = (server.url.as_str(), project.outside("home"));
        let opencode = json!({
            "model": "scripted/model",
            "enabled_providers": ["scripted"],
            "provider": { "scripted": {
                "npm": "@ai-sdk/openai-compatible",
                "options": { "baseURL": format!("{url}/v1"), "apiKey": "dummy-key" },
                "models": {
                    "model": { "limit": { "context": 200_000, "output": 8000 }, "cost": { "input": 3, "output": 15, "cache_read": 0.3 } },
                    "another": {},
                },
            } },
        });
        let variables = match agent {
            "claude" => format!(
                "ANTHROPIC_BASE_URL={url} ANTHROPIC_API_KEY=dummy-key CLAUDE_CODE_MAX_RETRIES=0 DISABLE_TELEMETRY=1 \
                 CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 DISABLE_AUTOUPDATER=1 DISABLE_ERROR_REPORTING=1"
            ),
            "codex" => {
                let settings = format!(
                    "model_provider = 'scripted'\ncheck_for_update_on_startup = false\nanalytics.enabled = false\n\
                     features.plugins = false\n[model_providers.scripted]\nname = 'scripted'\nbase_url = '{url}/v1'\n\
                     env_key = 'SCRIPTED_KEY'\nwire_api = 'responses'\nrequest_max_retries = 0\nstream_max_retries = 0\n"
                );
                write(&home.join(".codex/config.toml"), &settings);
                "SCRIPTED_KEY=dummy-key".to_owned()
            }
            "gemini" => {
                let settings = json!({
                    "security": { "auth": { "selectedType": "gemini-api-key" } },
                    "privacy": { "usageStatisticsEnabled": false },
                    "general": { "enableAutoUpdate": false, "enableAutoUpdateNotification": false, "maxAttempts": 1 },
                    "model": { "name": "gemini-2.5-pro" },
                });
                write(&home.join(".gemini/settings.json"), &settings.to_string());
                format!("GEMINI_API_KEY=dummy-key GOOGLE_GEMINI_BASE_URL={url}")
            }
            _ => format!(
                "OPENCODE_CONFIG_CONTENT={opencode} OPENCODE_PURE=1 OPENCODE_DISABLE_MODELS_FETCH=1 \
                 OPENCODE_DISABLE_AUTOUPDATE=1 npm_config_offline=true"
            ),
        };
        let pairs = variables.split_whitespace().filter_map(|pair| pair.split_once('='));
        project.variables.extend(pairs.map(|(name, value)| (name.to_owned(), value.to_owned())));
        Self { project, server, agent }
    }

    pub fn script(&self, replies: impl IntoIterator<Item = Reply>) {
        self.server.state().script.extend(replies);
    }

    /// The model's last request holds all of these.
    #[track_caller]
    pub fn was_told(&self, phrases: &[&str]) {
        let request = self.server.state().requests.last().unwrap().clone();
        phrases.iter().for_each(|phrase| assert!(request.contains(phrase), "no {phrase:?} in {request}"));
    }

    /// What the agents did, of this kind.
    pub fn acts(&self, kind: &str) -> Vec<Value> {
        let log = self.json("log");
        log.as_array().unwrap().iter().map(|event| event["act"].clone()).filter(|act| act["did"] == kind).collect()
    }

    /// The script is used up, and the record has exactly the tool calls and tokens that the server sent.
    #[track_caller]
    pub fn assert_ledger(&self) {
        let (recorded, log) =
            ((self.acts("called").len(), self.json("cost")["usage"]["tokens"].clone()), self.ok("git mission log -a"));
        let state = self.server.state();
        assert_eq!((recorded, state.script.len()), ((state.tool_calls, state.tokens.into()), 0), "{log}");
        assert!(!log.contains("The script is over"), "{log}");
    }

    #[track_caller]
    pub fn assert_done_at_the_first_attempt(&self, files: &str) {
        assert_eq!((self.state(), self.files("mission/m")), ("pending_review".into(), files.into()));
        assert_eq!(self.listed("runs", &["attempt"]), "1");
        self.assert_ledger();
    }
}
