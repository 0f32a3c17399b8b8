//! Drawing a page from its facts. The templates escape every value.

use std::collections::BTreeMap;

use minijinja::value::Serde;
use minijinja::{Environment, Value, context};
use parking_lot::Mutex;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use super::mission;
use crate::actions::Workspace;
use crate::actions::queries::{Chronicle, DecisionView, Summary};
use crate::error::{Context, Error, Result};
use crate::model::{MissionId, Stage, Usage, text};

/// Of tickets, decisions or events on one page.
pub(super) const MOST: usize = 100;

macro_rules! templates {
    ($($name:literal),+) => { [$((concat!($name, ".html"), include_str!(concat!("pages/", $name, ".html")))),+] };
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Place {
    pub mission: Option<MissionId>,
    page: String,
    pub id: String,
    pub stage: Option<Stage>,
    pub search: String,
    pub from: usize,
}

pub(super) struct Pages {
    environment: Environment<'static>,
    /// Of the mission that was last searched.
    chronicle: Mutex<Chronicle>,
}

pub(super) fn value(it: &impl Serialize) -> Value {
    Serde(it).into()
}

impl Pages {
    pub fn new() -> Self {
        let mut environment = Environment::new();
        let all = templates!(
            "parts",
            "missions",
            "decisions",
            "mission",
            "overview",
            "plan",
            "ticket",
            "changes",
            "review",
            "history",
            "chat",
            "ship",
            "transcript",
            "delete"
        );
        all.into_iter()
            .for_each(|(name, text)| environment.add_template(name, text).expect("the tests draw each page"));
        environment.add_filter("spent", |Serde(usage): Serde<Usage>| usage.to_string());
        environment.add_filter("headline", |words: &str| text::headline(words));
        environment
            .add_filter("printable", |words: Option<&str>| text::printable(words.unwrap_or_default()).into_owned());
        environment
            .add_filter("clip", |words: &str, width: usize| console::truncate_str(words, width, "…").into_owned());
        environment.add_filter("in_a_link", |words: &str| utf8_percent_encode(words, NON_ALPHANUMERIC).to_string());
        environment.add_global("most", MOST);
        environment.add_global("stages", value(&Stage::ALL));
        Self { environment, chronicle: Mutex::default() }
    }

    /// Reads the whole history while a person is still typing what to search it for.
    pub fn anticipate(&self, workspace: &Workspace, place: &Place) {
        if let Some(id) = place.mission.as_ref().filter(|_| place.page == "history" && place.search.is_empty())
            && let Some(mut chronicle) = self.chronicle.try_lock()
        {
            let _ = chronicle.of(&workspace.pinned(id));
        }
    }

    pub fn draw(&self, workspace: &Workspace, place: &Place) -> Result<String> {
        let usual = if place.mission.is_some() { "overview" } else { "missions" };
        let page = if place.page.is_empty() { usual } else { &place.page };
        let mut facts = match &place.mission {
            Some(id) => mission::facts(&workspace.pinned(id), page, place, &self.chronicle)?,
            None => of_all(workspace, page)?,
        };
        facts.extend([("place", value(place)), ("page", page.into())]);
        let template = self.environment.get_template(&format!("{page}.html"));
        template.and_then(|it| it.render(Value::from(facts))).context("could not draw the page")
    }
}

pub(super) type Facts = BTreeMap<&'static str, Value>;

pub(super) fn no_page(page: &str) -> Error {
    Error::new(format!("there is no page `{}`", text::headline(page)))
}

fn of_all(workspace: &Workspace, page: &str) -> Result<Facts> {
    let listing = workspace.list()?;
    let mut facts = Facts::from([
        ("missions", value(&listing.missions)),
        ("unreadable", listing.unreadable.iter().map(Error::describe).collect()),
    ]);
    match page {
        "missions" => {}
        "decisions" => {
            let waiting = |mission: &Summary| {
                let preview = workspace.pinned(&mission.id).preview()?;
                let decisions = DecisionView::open(preview.mission());
                Ok(context! { mission => value(mission), decisions => value(&&decisions[..decisions.len().min(MOST)]) })
            };
            let unfinished = listing.missions.iter().filter(|it| it.decisions > 0).take(MOST);
            facts.insert("waiting", unfinished.map(waiting).collect::<Result<Vec<_>>>()?.into());
        }
        _ => return Err(no_page(page)),
    }
    Ok(facts)
}
