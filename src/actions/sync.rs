//! Bringing this clone and the mirror to the same state.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use super::Workspace;
use crate::branch;
use crate::branch::sync::{Exchange, Extras, Mirror, Parcel, Sent, Shelf, Tombstone};
use crate::error::{Error, Result};
use crate::model::{Branch, Change, DecisionId, Digest, Event, Mission, MissionId, RunState, Stage, text};
use crate::runner::{Report, presence};
use crate::store::{Record, cache};

/// How often another clone may push between our fetch and our push.
const MOST_RACES: u64 = 30;

#[derive(Clone, Copy, Default)]
pub struct Scope<'a> {
    /// Otherwise all.
    pub only: Option<&'a MissionId>,
    pub extras: Extras,
    pub is_only_fetching: bool,
    /// Whether the pull requests have just been looked at.
    pub has_heard: bool,
}

#[derive(Serialize)]
pub struct Synced {
    pub mirror: String,
    /// Those that were not the same on both sides.
    pub missions: Vec<Traffic>,
    pub notes: Vec<String>,
}

#[derive(Serialize)]
pub struct Traffic {
    pub id: MissionId,
    /// Whether this clone did not have it.
    pub is_new: bool,
    pub taken: Vec<Event>,
    pub is_pushed: bool,
    /// Whether it has something that the mirror lacks.
    pub is_ahead: bool,
    pub is_trusted: bool,
    pub conflicts: usize,
    /// The decisions that wait now.
    pub open: Vec<DecisionId>,
    pub notes: Vec<String>,
    /// The other missions go on without it.
    #[serde(serialize_with = "describe")]
    pub error: Option<Error>,
}

fn describe<S: serde::Serializer>(error: &Option<Error>, serializer: S) -> Result<S::Ok, S::Error> {
    error.as_ref().map(Error::describe).serialize(serializer)
}

fn key(id: &MissionId, shelf: &Shelf) -> Digest {
    Digest::of(serde_json::json!([id, shelf]).to_string())
}

/// Whether nothing but the refs in its shelf could give a sync something to do.
fn is_at_rest(mission: &Mission) -> bool {
    !mission.has_several_repos()
        && !mission.is_listening()
        && (mission.is_over() || mission.head.stage != Stage::Ship)
        && (mission.head.plan_request.is_none() || mission.open_decisions().next().is_none())
        && mission.runs.values().all(|run| run.state != RunState::Proposed)
}

/// If the mirror refuses them together, each goes alone, and those that it refuses are taken out.
fn send(exchange: &Exchange, parcels: &mut Vec<Parcel>, traffic: &mut BTreeMap<MissionId, Traffic>) -> Result<Sent> {
    const MOST_REFUSALS: usize = 5;
    let together = exchange.send(&Vec::from_iter(&*parcels))?;
    if !matches!(together, Sent::Refused(_)) || parcels.len() == 1 {
        return Ok(together);
    }
    let (mut notes, mut refusals) = (Vec::new(), 0);
    for parcel in std::mem::take(parcels) {
        match exchange.send(&[&parcel])? {
            Sent::Done(more) => {
                notes.extend(more);
                parcels.push(parcel);
            }
            Sent::Refused(error) if refusals < MOST_REFUSALS => {
                refusals += 1;
                traffic.entry(parcel.id).and_modify(|it| it.error = Some(error));
            }
            unsent => return Ok(unsent),
        }
    }
    Ok(Sent::Done(notes))
}

impl Workspace {
    pub fn sync(&self, scope: Scope<'_>) -> Result<Synced> {
        if crate::lane::is_inside_a_lane(&self.repo) {
            return Err(Error::new("a worker, step or check cannot sync").help("type this in your own checkout"));
        }
        let (exchange, name) = (self.exchange()?, "synced");
        let mut resting: HashSet<Digest> =
            cache::read(&self.repo, name).filter(|_| scope.extras == Extras::default()).unwrap_or_default();
        let (mut traffic, mut agreed) = (BTreeMap::<MissionId, Traffic>::new(), Vec::new());
        for round in 0.. {
            let mut shelves = exchange.home.fetch(scope.only, scope.extras.transcripts)?;
            shelves.retain(|id, it| {
                scope.only.is_none_or(|only| only == id) && (it.own_state.is_some() || it.state().is_some())
            });
            if let Some(id) = scope.only.filter(|_| shelves.is_empty()) {
                return Err(Error::new(format!("there is no mission `{id}`, here or on {}", exchange.home.remote))
                    .command("git mission sync"));
            }
            let (mut parcels, mut at_rest) = (Vec::new(), Vec::new());
            for (id, shelf) in shelves.iter().filter(|(id, shelf)| !resting.contains(&key(id, shelf))) {
                let entry = traffic.entry(id.clone()).or_insert_with(|| Traffic::new(id));
                match self.take_in(&exchange, shelf, Scope { has_heard: scope.has_heard || round > 0, ..scope }, entry)
                {
                    Ok(Some((parcel, record))) => {
                        at_rest.extend(
                            (is_at_rest(record.mission()) && parcel.notes.is_empty())
                                .then(|| (id, record.commit().clone())),
                        );
                        entry.is_ahead = !parcel.is_empty();
                        parcels.extend(entry.is_ahead.then_some(parcel));
                    }
                    Ok(None) => drop(traffic.remove(id)),
                    Err(error) => entry.error = Some(error),
                }
            }
            let sent = match scope.is_only_fetching {
                true => Sent::Done(Vec::new()),
                false => self
                    .agree(&parcels, scope.extras, &mut agreed)
                    .and_then(|()| send(&exchange, &mut parcels, &mut traffic))?,
            };
            let notes = match sent {
                Sent::Raced(error) if round == MOST_RACES => return Err(error.help("nothing is lost; try again")),
                Sent::Refused(error) => return Err(error),
                Sent::Raced(_) => {
                    std::thread::sleep(std::time::Duration::from_millis(fastrand::u64(..20 * (round + 1))));
                    continue;
                }
                Sent::Done(notes) => notes,
            };
            for parcel in parcels.into_iter().filter(|_| !scope.is_only_fetching) {
                let entry = traffic.get_mut(&parcel.id).expect("it was just listed");
                (entry.is_pushed, entry.is_ahead) = (true, false);
                entry.notes.extend(parcel.notes);
            }
            if !at_rest.is_empty() && !scope.is_only_fetching && notes.is_empty() && !scope.extras.transcripts {
                let now = exchange.home.shelves(scope.only)?;
                let keys: HashSet<Digest> = now.iter().map(|(id, shelf)| key(id, shelf)).collect();
                resting.retain(|known| scope.only.is_some() || keys.contains(known));
                let is_the_same = |(id, commit): &(&MissionId, _)| {
                    now.get(*id)
                        .filter(|it| it.state() == Some(commit) && it.own_state.as_ref() == Some(commit))
                        .map(|it| key(id, it))
                };
                resting.extend(at_rest.iter().filter_map(is_the_same));
                cache::write(&self.repo, name, &resting);
            }
            let missions = traffic.into_values().filter(Traffic::is_news).collect();
            return Ok(Synced { mirror: exchange.home.remote.to_string(), missions, notes });
        }
        unreachable!("the loop ends at the limit")
    }

    /// `None` for a mission that is not wanted here.
    fn take_in(
        &self,
        exchange: &Exchange,
        shelf: &Shelf,
        scope: Scope<'_>,
        traffic: &mut Traffic,
    ) -> Result<Option<(Parcel, Record)>> {
        let (id, mut shelves) = (traffic.id.clone(), exchange.shelves(shelf.clone()));
        if let (None, Some(commit)) = (&shelf.own_state, shelf.state()) {
            if shelf.tombstone == Some(Tombstone::Forgotten) && scope.only.is_none() {
                return Ok(None);
            }
            let theirs = exchange.read(&id, commit)?;
            if theirs.mission().head.deleted.is_some() {
                return Ok(None);
            }
            if shelf.tombstone == Some(Tombstone::Deleted) {
                let ended =
                    theirs.extended(None, |transaction| transaction.apply(&self.repo.user(), Change::Deleted))?;
                traffic.notes.push("it is deleted for everyone".into());
                return Ok(Some((exchange.farewell(&ended, shelf), ended)));
            }
            exchange.adopt(&theirs, &mut shelves)?;
            Tombstone::Forgotten.set(&self.repo, &id, None)?;
            traffic.is_new = true;
        }
        let mut record = self.find(id.as_str())?;
        let before = record.commit().clone();
        let taken = exchange.take(&mut record, &mut shelves);
        if taken.is_ok() && !scope.has_heard {
            let mut notice = |report: Report<'_>| {
                if let Report::Notice(words) = report {
                    traffic.notes.push(words.to_owned())
                }
            };
            // What could not be heard now will be later, and the record is still worth pushing.
            traffic.error = self.hear(&mut record, !scope.is_only_fetching, &mut notice).err();
        }
        if *record.commit() != before {
            traffic.taken.extend(record.events_since(Some(&before))?);
            presence::poke(&self.repo, &id);
        }
        taken?;
        let mission = record.mission();
        if let Some(by) =
            mission.head.deleted.as_ref().filter(|_| traffic.taken.iter().any(|it| it.change == Change::Deleted))
        {
            traffic.notes.push(format!("{} has deleted it; to do so here too: git mission delete {id}", by.name()));
        }
        if self.repo.is_shallow() && !mission.is_over() {
            self.deepen(&exchange.home, mission.home())?;
        }
        traffic.conflicts = mission.head.disputes.len();
        traffic.open = mission.open_decisions().map(|it| it.id.clone()).collect();
        // A merged plan is trusted now, before any ticket is added to it.
        let matters = mission.can_run() || mission.head.plan_request.is_some();
        traffic.is_trusted = !matters || self.vouch(mission)? || !mission.can_run();
        let extras = Extras { carry: scope.extras.carry || scope.is_only_fetching, ..scope.extras };
        Ok(Some((exchange.parcel(&record, &shelves, extras)?, record)))
    }

    /// Fetches the base's history if this shallow clone ends before the mission branch begins.
    fn deepen(&self, mirror: &Mirror, Branch { base, tip, .. }: &Branch) -> Result<()> {
        match (tip, branch::base_tip(&self.repo, base)) {
            (Some(tip), Ok(base_tip)) if self.repo.merge_base(tip, &base_tip)?.is_none() => {
                branch::fetch_branch(&self.repo, &mirror.remote, base).map(drop)
            }
            _ => Ok(()),
        }
    }

    /// Before the first push to a mirror, says what will be published.
    fn agree(&self, parcels: &[Parcel], extras: Extras, agreed: &mut Vec<String>) -> Result<()> {
        for mirror in parcels.iter().flat_map(Parcel::mirrors) {
            if !mirror.has_been_pushed_to() && !agreed.contains(&mirror.remote.url) {
                let ids = parcels
                    .iter()
                    .filter(|it| it.mirrors().any(|it| it.remote.url == mirror.remote.url))
                    .map(|it| &it.id);
                self.announce(mirror, &text::list(ids, "and"), extras)?;
                agreed.push(mirror.remote.url.clone());
            }
        }
        Ok(())
    }

    pub(super) fn announce(&self, mirror: &Mirror, missions: &str, extras: Extras) -> Result<()> {
        let kinds = [("transcripts", extras.transcripts), ("rejected runs", extras.rejected)];
        let named = |is_sent| text::list(kinds.iter().filter(|it| it.1 == is_sent).map(|it| it.0), "and");
        let [sent, kept] = [(true, "So will"), (false, "Staying here:")].map(|(is_sent, words)| match named(is_sent) {
            list if list.is_empty() => list,
            list => format!("\n{words} {list}."),
        });
        let words = format!(
            "This is the first push to {}. Whoever can read that will get, of {missions}:\n\
             - the plan, comments, decisions, findings and costs, and the names of those who took part\n\
             - the end of each command's output, and each agent's tool calls and messages in brief\n\
             - the mission branch and the runs that are proposed, with all the history behind them{sent}{kept}",
            mirror.remote.url
        );
        if (self.surroundings.consents)(&words) { Ok(()) } else { Err(Error::new("nothing was pushed")) }
    }

    /// For a command that is about one mission: any trouble with that is its own.
    pub(super) fn sync_one(
        &self,
        id: &MissionId,
        has_heard: bool,
        report: &mut dyn FnMut(Report<'_>),
    ) -> Result<Record> {
        let synced = self.sync(Scope { only: Some(id), has_heard, ..Scope::default() })?;
        let record = self.find(id.as_str())?;
        synced.notes.iter().for_each(|note| report(Report::Notice(note)));
        for traffic in synced.missions {
            report(Report::Recorded(&traffic.taken, record.mission()));
            traffic.notes.iter().for_each(|note| report(Report::Notice(note)));
            traffic.error.map_or(Ok(()), Err)?;
        }
        Ok(record)
    }
}

impl Traffic {
    fn new(id: &MissionId) -> Self {
        let (id, taken, notes) = (id.clone(), Vec::new(), Vec::new());
        Self {
            id,
            is_new: false,
            taken,
            is_pushed: false,
            is_ahead: false,
            is_trusted: true,
            conflicts: 0,
            open: Vec::new(),
            notes,
            error: None,
        }
    }

    fn is_news(&self) -> bool {
        self.is_new
            || self.is_pushed
            || self.is_ahead
            || !self.taken.is_empty()
            || !self.notes.is_empty()
            || self.error.is_some()
    }
}
