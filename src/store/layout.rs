//! Which file of the record's tree holds what.
//!
//! Folders that grow with the work are fanned out, and `tickets/` changes only with the plan, so
//! a write costs the same in a mission of any size.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::each;
use super::transaction::Before;
use crate::error::{Error, Result};
use crate::git::{Difference, Repo};
use crate::model::{
    Actor, Change, CommitId, Digest, Event, Frozen, Head, Mission, Plan, RepoName, Revision, Stage, Subject, Table,
    Ticket, TicketId, TreeId, yaml,
};

const FORMAT: u32 = 1;
const HEAD: &str = "mission.yaml";
const PLAN: &str = "plan.yaml";
/// The revision last approved, for as long as another waits for approval.
const APPROVED: &str = "approved.yaml";
/// The draft before the one that waits for approval.
const PREVIOUS: &str = "previous.yaml";
const REQUIREMENTS: &str = "requirements.yaml";

/// A file's path and its new content, or `None` to remove it.
type File = (String, Option<String>);

#[derive(Serialize)]
struct HeadFile<'a> {
    format: u32,
    title: &'a str,
    #[serde(flatten)]
    head: &'a Head,
}

#[derive(Deserialize)]
struct Format {
    format: u32,
}

#[derive(Serialize, Deserialize)]
struct PlanFile {
    /// Less what has files of its own.
    plan: Plan,
    tickets: Vec<TicketId>,
    settings: Frozen,
}

fn ticket_path(id: &TicketId) -> String {
    format!("tickets/{id}.yaml")
}

fn fanned_out(folder: &str, id: &str) -> String {
    format!("{folder}/{}/{id}.yaml", &Digest::of(id).as_str()[..2])
}

pub(super) fn evidence_path(subject: Subject<'_>) -> String {
    match subject {
        Subject::Planning => "evidence/planning.yaml".to_owned(),
        Subject::Run(run) => fanned_out("evidence", run.as_str()),
        Subject::Validation(tips) => format!("evidence/validation/{}.yaml", tips.hash()),
        Subject::Review => "evidence/review.yaml".to_owned(),
    }
}

pub(super) fn acts_path(actor: &Actor) -> String {
    fanned_out("history", actor.as_str())
}

/// The files that a transaction changed.
pub(super) fn changed_files(
    repo: &Repo,
    before: Option<Before<'_>>,
    mission: &Mission,
    events: &[Event],
) -> Result<Vec<(String, Option<Vec<u8>>)>> {
    let head = HeadFile { format: FORMAT, title: mission.title(), head: &mission.head };
    let mut files = vec![(HEAD.to_owned(), Some(yaml::write(&head)))];
    if !before.is_some_and(|before| Arc::ptr_eq(before.revision, &mission.revision)) {
        let old_tickets = before.into_iter().flat_map(|before| before.revision.tickets());
        files.extend(old_tickets.map(|ticket| (ticket_path(&ticket.id), None)));
        files.extend(plan_files(&mission.revision));
    }
    let (superseded, previous) = before.map_or((&None, &None), |before| (before.superseded, before.previous));
    for (path, old, new) in [(APPROVED, superseded, &mission.superseded), (PREVIOUS, previous, &mission.previous)] {
        if old.as_ref().map(Arc::as_ptr) != new.as_ref().map(Arc::as_ptr) {
            files.push((path.to_owned(), new.as_ref().map(yaml::write)));
        }
    }
    files.extend(packs(before.map_or(Stage::Requirements, |before| before.head.stage), mission));
    files.extend(rows("progress", &mission.progress));
    files.extend(rows("runs", &mission.runs));
    files.extend(rows("changements", &mission.changements));
    files.extend(rows("decisions", &mission.decisions));
    files.extend(rows("comments", &mission.comments));
    files.extend(rows("findings", &mission.findings));

    // Each file of evidence or history is a YAML list, so adding to it needs no parsing.
    let mut lists: BTreeMap<String, String> = BTreeMap::new();
    for (subject, evidence) in
        events.iter().filter_map(|event| event.change.evidence()).filter(|(_, list)| !list.is_empty())
    {
        *lists.entry(evidence_path(subject)).or_default() += &yaml::write(&evidence);
    }
    for event in events {
        if let Change::Did { actor, act } = &event.change {
            *lists.entry(acts_path(actor)).or_default() += &yaml::write(&[act]);
        }
    }
    for (path, added) in lists {
        let earlier =
            before.map(|before| repo.read_file(before.tree, &path)).transpose()?.flatten().unwrap_or_default();
        files.push((path, Some(String::from_utf8_lossy(&earlier).into_owned() + &added)));
    }
    let mut files: Vec<_> = files.into_iter().map(|(path, text)| (path, text.map(String::into_bytes))).collect();
    for event in events {
        let Change::Validated { evidence, .. } = &event.change else { continue };
        for artifact in evidence.iter().flat_map(|evidence| &evidence.artifacts) {
            files.push((format!("artifacts/{}", artifact.blob), Some(repo.blob(&artifact.blob)?)));
        }
    }
    Ok(files)
}

pub(super) fn pack_path(stage: Stage) -> String {
    format!("packs/{stage}.md")
}

/// The plan as it was accepted at the end of a stage. It is the same from the tickets on.
pub(super) fn accepted_plan_path(stage: Stage) -> String {
    format!("packs/{}.yaml", stage.min(Stage::Tickets))
}

/// What is stored for each stage that the mission has just left behind.
fn packs(from: Stage, mission: &Mission) -> Vec<File> {
    let (mut files, pack) = (Vec::new(), std::cell::LazyCell::new(|| mission.pack(None)));
    // Without a lead, the requirements are accepted only together with the tickets.
    let has_one_gate = mission.head.planning.requests == 0;
    let own = |stage| if has_one_gate && stage == Stage::Tickets { Stage::Requirements } else { stage };
    for stage in Stage::ALL.into_iter().filter(|stage| (own(from)..own(mission.head.stage)).contains(stage)) {
        files.push((pack_path(stage), Some(pack.clone())));
        let plan = mission.revision.plan();
        let accepted = match stage {
            Stage::Requirements => yaml::write(&plan.without_tickets()),
            Stage::Tickets => yaml::write(plan),
            _ => continue,
        };
        files.push((accepted_plan_path(stage), Some(accepted)));
    }
    files
}

fn rows<K, V>(folder: &str, table: &Table<K, V>) -> impl Iterator<Item = File>
where
    K: Ord + Clone + AsRef<str>,
    V: Clone + PartialEq + Serialize,
{
    table.changed().map(move |(id, row)| (fanned_out(folder, id.as_ref()), Some(yaml::write(row))))
}

fn plan_files(revision: &Revision) -> impl Iterator<Item = File> {
    let mut plan = revision.plan().clone();
    let (requirements, tickets) = (std::mem::take(&mut plan.requirements), std::mem::take(&mut plan.tickets));
    let ids = tickets.iter().map(|ticket| ticket.id.clone()).collect();
    let plan = PlanFile { plan, tickets: ids, settings: revision.settings().clone() };
    [(PLAN.to_owned(), yaml::write(&plan)), (REQUIREMENTS.to_owned(), yaml::write(&requirements))]
        .into_iter()
        .chain(tickets.into_iter().map(|ticket| (ticket_path(&ticket.id), yaml::write(&ticket))))
        .map(|(path, content)| (path, Some(content)))
}

fn decode<T: DeserializeOwned>(path: &str, bytes: Option<Vec<u8>>) -> Result<T> {
    yaml::read(&bytes.ok_or_else(|| Error::new(format!("{path} is missing")))?).map_err(|error| error.within(path))
}

/// Whether a later version of this program wrote it.
pub fn is_newer(repo: &Repo, commit: &CommitId) -> bool {
    let head = repo.tree_of(commit).and_then(|tree| decode::<Format>(HEAD, repo.read_file(&tree, HEAD)?));
    head.is_ok_and(|head| head.format > FORMAT)
}

pub(super) fn read_head(repo: &Repo, tree: &TreeId) -> Result<Head> {
    let head = repo.read_file(tree, HEAD)?;
    let Format { format } = decode(HEAD, head.clone())?;
    if format != FORMAT {
        return Err(Error::new(format!("it has format {format}, and this version reads format {FORMAT}"))
            .help("upgrade git mission"));
    }
    let head: Head = decode(HEAD, head)?;
    if head.repos.contains_key(RepoName::home()) { Ok(head) } else { Err(Error::new("it has no home repository")) }
}

/// Reads the mission in `tree`. Given one that was read from another tree, it reads only the files
/// that differ. It also says how many those were.
pub(super) fn read(repo: &Repo, tree: &TreeId, earlier: Option<(&TreeId, Mission)>) -> Result<(Mission, usize)> {
    let head = read_head(repo, tree)?;
    let differences = repo.diff_trees(earlier.as_ref().map(|(tree, _)| *tree), tree)?;
    let is_plan = |file: &Difference| [PLAN, REQUIREMENTS, "tickets"].iter().any(|name| file.path.starts_with(name));
    let mut mission = match earlier {
        Some((_, mission)) if differences.iter().any(is_plan) => {
            Mission { head, revision: read_plan(repo, tree)?, ..mission }
        }
        Some((_, mission)) => Mission { head, ..mission },
        None => Mission::new(head, read_plan(repo, tree)?),
    };
    let within = |name: &str| Vec::from_iter(differences.iter().filter(|file| file.path.starts_with(name)));
    read_rows(repo, within("progress"), &mut mission.progress)?;
    read_rows(repo, within("runs"), &mut mission.runs)?;
    read_rows(repo, within("changements"), &mut mission.changements)?;
    read_rows(repo, within("decisions"), &mut mission.decisions)?;
    read_rows(repo, within("comments"), &mut mission.comments)?;
    read_rows(repo, within("findings"), &mut mission.findings)?;
    for (name, revision) in [(PREVIOUS, &mut mission.previous), (APPROVED, &mut mission.superseded)] {
        if let Some(file) = within(name).first() {
            *revision = decode_entry(repo, file)?;
        }
    }
    Ok((mission, differences.len()))
}

fn read_rows<K, V>(repo: &Repo, files: Vec<&Difference>, table: &mut Table<K, V>) -> Result<()>
where
    K: Ord + Clone + Send + FromStr<Err = Error>,
    V: Clone + PartialEq + Send + DeserializeOwned,
{
    let row = |file: &&Difference| {
        Ok((file.path.file_stem().unwrap_or_default().to_string_lossy().parse()?, decode_entry(repo, file)?))
    };
    each(&files, row)?.into_iter().for_each(|(id, value)| table.load(id, value));
    Ok(())
}

/// `None` if the file was removed.
fn decode_entry<T: DeserializeOwned>(repo: &Repo, file: &Difference) -> Result<Option<T>> {
    file.new.map(|entry| decode(&file.path.to_string_lossy(), Some(repo.content(&entry)?))).transpose()
}

fn read_plan(repo: &Repo, tree: &TreeId) -> Result<Arc<Revision>> {
    let PlanFile { plan, tickets, settings } = decode(PLAN, repo.read_file(tree, PLAN)?)?;
    let requirements = decode(REQUIREMENTS, repo.read_file(tree, REQUIREMENTS)?)?;
    let files = repo.files_in(tree, "tickets")?;
    let read_ticket = |id: &TicketId| -> Result<Ticket> {
        decode(&ticket_path(id), files.get(&format!("{id}.yaml")).map(|entry| repo.content(entry)).transpose()?)
    };
    let tickets = each(&tickets, read_ticket)?;
    Revision::new(Plan { requirements, tickets, ..plan }, settings).map(Arc::new)
}
