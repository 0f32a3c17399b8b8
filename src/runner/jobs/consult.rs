//! Putting one question to the lead or the reviewer, who answers in YAML.

use std::fs::File;

use super::Context;
use super::errand::{Errand, Worked};
use crate::error::{Error, Result};
use crate::lane::{CacheOwner, Lane};
use crate::model::{CommitId, Conversation, Evidence, Tool, Worker, document};
use crate::worker::{Nudge, REVIEW};

/// In the lane, since many agents write nowhere else without asking.
const OUTPUT: &str = "mission-draft.yaml";

/// Runs the lead or the reviewer once, in a clean lane, and gives what it handed in. Only with a `request` can it be resumed later.
pub(super) fn ask(
    context: &Context,
    lane: &mut Lane,
    commit: &CommitId,
    (role, worker): (&str, Worker<'_>),
    prompt: &str,
    request: Option<u32>,
    resume: Option<(&Conversation, Nudge)>,
) -> Result<(Worked, Vec<u8>)> {
    lane.reset(commit, context.revision.settings().lanes.caches(), CacheOwner::Steps)?;
    let output = lane.path().join(OUTPUT);
    let errand = Errand {
        name: format!("{} {}", if role == REVIEW { "reviewer" } else { "lead" }, worker.name),
        role,
        worker,
        palette: Tool::USUAL,
        prompt,
        output: Some(&output),
        run: None,
        base: commit,
        part: request.map(|request| request as usize),
        resume: resume.map(|(conversation, nudge)| (conversation, Nudge { is_the_lead: true, ..nudge })),
    };
    let worked = errand.run(context, lane)?;
    let written = output.is_file().then(|| File::open(&output).and_then(document::take).ok());
    Ok((worked, written.flatten().unwrap_or_default()))
}

pub(super) fn require_output(worker: Worker<'_>, evidence: &Evidence, output: &[u8]) -> Result<()> {
    let lack = match worker.is_an_agent() {
        _ if !evidence.passed() => &evidence.summary(),
        _ if !output.trim_ascii().is_empty() => return Ok(()),
        true => "nothing was handed in with the `submit` tool",
        false => "nothing was written to the file that $MISSION_OUTPUT names",
    };
    Err(Error::new(format!("{lack}\n{}", evidence.transcript())))
}
