//! Telling a person that they are needed.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use super::jobs::Shared;
use crate::model::{Decision, DecisionId, Exit, Mission, Patience};
use crate::process::{Control, NOTIFY_DESKTOP, Shell, supervise};

const PATIENCE: Duration = Duration::from_secs(30);

pub(super) struct Notifier {
    shared: Arc<Shared>,
    folder: PathBuf,
    known: HashSet<DecisionId>,
    sending: Vec<JoinHandle<()>>,
}

fn open(mission: &Mission) -> HashSet<DecisionId> {
    mission.open_decisions().map(|decision| decision.id.clone()).collect()
}

impl Notifier {
    /// Whoever starts a runner is there to see what is open already.
    pub fn new(shared: &Arc<Shared>, mission: &Mission) -> Self {
        let folder = shared.repo.workdir().unwrap_or(shared.repo.common_dir()).to_owned();
        Self { shared: shared.clone(), folder, known: open(mission), sending: Vec::new() }
    }

    /// One notification for each decision that has opened since the last call.
    /// A plan that the runner did not record comes from a person, who knows of it.
    pub fn update(&mut self, mission: &Mission, is_our_doing: bool) {
        let known = std::mem::replace(&mut self.known, open(mission));
        let is_news = |it: &&Decision| !known.contains(&it.id) && (is_our_doing || !it.cause.shows_the_plan());
        for decision in mission.open_decisions().filter(is_news) {
            self.send(mission, &decision.question, Some(decision));
        }
    }

    pub fn send(&mut self, mission: &Mission, message: &str, decision: Option<&Decision>) {
        let has_desktop = cfg!(target_os = "macos") || crate::process::is_on_path("notify-send");
        let own = self.shared.rules().settings.notify.clone();
        let Some(script) = own.or_else(|| has_desktop.then(|| NOTIFY_DESKTOP.to_owned())) else { return };
        let (shared, folder) = (self.shared.clone(), self.folder.clone());
        let env = [
            ("MISSION_ID", Some(mission.id().to_string())),
            ("MISSION_MESSAGE", Some(crate::model::text::printable(message).into_owned())),
            ("MISSION_DECISION", decision.map(|decision| decision.id.to_string())),
            ("MISSION_TICKET", decision.and_then(|decision| Some(decision.cause.ticket()?.to_string()))),
        ];
        let env = env.map(|(name, value)| (name.to_owned(), value.map(Into::into))).into();
        self.sending.retain(|thread| !thread.is_finished());
        self.sending.push(std::thread::spawn(move || {
            let patience = Patience { timeout: PATIENCE, stall: PATIENCE };
            let (input, sandbox, lock, redact) =
                (None, None, None, &|text: &str, from| shared.screen.redact_from(text, from));
            let shell = Shell {
                script: &script,
                folder: &folder,
                env,
                input,
                patience,
                sandbox,
                lock,
                spare: None,
                on_output: None,
                may_linger: false,
                servers: None,
                redact,
            };
            match supervise(shell, &Control::default()) {
                Ok(sent) if sent.exit == Exit::Code(0) => {}
                Ok(sent) => shared.notice(format!("the notification {}\n{}", sent.exit, sent.output)),
                Err(error) => shared.notice(format!("the notification failed: {error}")),
            }
        }));
    }

    pub fn finish(self) {
        self.sending.into_iter().for_each(|thread| _ = thread.join());
    }
}
