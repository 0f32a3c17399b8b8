//! From a plan as it was written to the plan that is approved: workflows, parameters and `for_each`.

use std::collections::{HashMap, HashSet};

use globset::GlobBuilder;

use super::{Accept, Anchor, Parameter, Plan, RepoName, Step, Ticket, TicketId, text};
use crate::error::{Context, Error, Result};

/// Nothing is ever written into a command. Values reach it as environment variables.
#[derive(Clone, Copy, PartialEq)]
pub enum TextKind {
    Prose,
    Pattern,
    Command,
}

type Visitor<'a> = &'a mut dyn FnMut(&Anchor, TextKind, &mut String);

impl Ticket {
    fn visit_text(&mut self, visit: Visitor<'_>) {
        let anchor = Anchor::Ticket(self.id.clone());
        for prose in [&mut self.title, &mut self.description].into_iter().chain(&mut self.criteria) {
            visit(&anchor, TextKind::Prose, prose);
        }
        self.paths.iter_mut().chain(&mut self.for_each).for_each(|pattern| visit(&anchor, TextKind::Pattern, pattern));
        self.run.iter_mut().chain(&mut self.verify).for_each(|command| visit(&anchor, TextKind::Command, command));
        for step in &mut self.steps {
            match step {
                Step::Agent(prose) | Step::Gate(prose) => visit(&anchor, TextKind::Prose, prose),
                Step::Run(command) => visit(&anchor, TextKind::Command, command),
            }
        }
    }
}

impl Plan {
    /// Calls `visit` with each piece of free text, and the part of the plan that it belongs to.
    pub fn visit_text(&mut self, visit: Visitor<'_>) {
        let requirements = &mut self.requirements;
        let own = [&mut self.title, &mut self.goal, &mut self.reason, &mut requirements.problem];
        for prose in own.into_iter().chain(&mut requirements.out_of_scope) {
            visit(&Anchor::Plan, TextKind::Prose, prose);
        }
        for criterion in &mut requirements.criteria {
            let anchor = Anchor::Criterion(criterion.id.clone());
            visit(&anchor, TextKind::Prose, &mut criterion.text);
            criterion.check.iter_mut().for_each(|command| visit(&anchor, TextKind::Command, command));
        }
        self.tickets.iter_mut().for_each(|ticket| ticket.visit_text(visit));
    }

    /// Turns `steps` into the one ticket of a workflow mission, and gives each parameter its value.
    pub fn fill_in(&mut self, given: &[(String, String)]) -> Result<()> {
        if !self.steps.is_empty() {
            let (title, steps) = (self.title.clone(), std::mem::take(&mut self.steps));
            let covers = self.requirements.criteria.iter().map(|criterion| criterion.id.clone()).collect();
            let accept = self.accept.or(Some(Accept::Manual));
            self.tickets = vec![Ticket { title, steps, covers, accept, ..Ticket::named("workflow".parse()?) }];
        }
        for (name, value) in given {
            let Some(parameter) = self.parameters.get_mut(name) else {
                return Err(Error::new(format!("the plan has no parameter `{name}`"))
                    .help(text::suggest(name, self.parameters.keys())));
            };
            *parameter = Parameter::Value(value.clone());
        }
        let missing = self.parameters.iter().filter(|(_, parameter)| parameter.value().is_none());
        let missing: Vec<_> =
            missing.map(|(name, parameter)| format!("--set {name}=…  {}", parameter.about())).collect();
        if !missing.is_empty() {
            let count = text::count(missing.len(), "parameter");
            return Err(Error::new(format!("the plan needs a value for {count}")).help(missing.join("\n")));
        }
        let values: Vec<_> = self.variables().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        self.parameters = values.iter().map(|(name, value)| (name.clone(), Parameter::Value(value.clone()))).collect();
        let value_of = |name: &str| values.iter().find(|(known, _)| known == name).map(|(_, value)| value.clone());
        self.visit_text(&mut |_, kind, text| substitute(kind, text, &value_of));
        Ok(())
    }

    /// The parameters, as environment variables.
    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.parameters.iter().filter_map(|(name, parameter)| Some((name.as_str(), parameter.value()?)))
    }

    /// Makes one ticket for each match among its repository's `paths`, in which folders end with a slash.
    /// Whatever needed the ticket then needs them all.
    pub fn multiply(&mut self, paths: &HashMap<RepoName, Vec<String>>) -> Result<()> {
        let mut taken: HashSet<TicketId> = self.tickets.iter().map(|ticket| ticket.id.clone()).collect();
        let mut copies: HashMap<TicketId, Vec<TicketId>> = HashMap::new();
        for ticket in std::mem::take(&mut self.tickets) {
            if ticket.for_each.is_empty() {
                self.tickets.push(ticket);
                continue;
            }
            for (item, name) in matches(&ticket, &paths[&ticket.repo])? {
                let id = TicketId::variant(&ticket.id, name, |id| taken.insert(id.clone()));
                copies.entry(ticket.id.clone()).or_default().push(id.clone());
                self.tickets.push(for_item(&ticket, id, item));
                if self.tickets.len() > Self::MOST_TICKETS {
                    return Err(Error::new(format!("`for_each` makes more than {} tickets", Self::MOST_TICKETS))
                        .help("narrow the pattern"));
                }
            }
        }
        for ticket in &mut self.tickets {
            ticket.needs = ticket
                .needs
                .iter()
                .flat_map(|need| copies.get(need).map_or(std::slice::from_ref(need), Vec::as_slice))
                .cloned()
                .collect();
        }
        Ok(())
    }
}

/// Each matching path, and the part of it that tells it from the others.
fn matches<'a>(ticket: &Ticket, paths: &'a [String]) -> Result<Vec<(&'a str, &'a str)>> {
    let mut found = indexmap::IndexMap::new();
    for pattern in &ticket.for_each {
        let glob = pattern.trim_start_matches("./").trim_end_matches('/');
        let matcher = GlobBuilder::new(glob)
            .literal_separator(true)
            .build()
            .context("`for_each` is not a glob")?
            .compile_matcher();
        let fixed = glob.split(['*', '?', '[', '{']).next().unwrap_or_default();
        let folder = &fixed[..fixed.rfind('/').map_or(0, |at| at + 1)];
        // As in a shell, a wildcard does not match a hidden name.
        let is_hidden = |name: &str| {
            name.split('/').any(|part| part.starts_with('.'))
                && !glob[folder.len()..].split('/').any(|part| part.starts_with('.'))
        };
        let candidates = paths
            .iter()
            .filter(|path| path.ends_with('/') || !pattern.ends_with('/'))
            .map(|path| path.trim_end_matches('/'));
        let named = candidates
            .filter(|path| matcher.is_match(path))
            .map(|path| (path, path.strip_prefix(folder).unwrap_or(path)));
        let items: Vec<_> = named.filter(|(_, name)| !is_hidden(name)).collect();
        if items.is_empty() {
            return Err(Error::new(format!("`for_each: {pattern}` in ticket {} matches nothing", ticket.id))
                .help("it is matched against the committed files and folders, from the top of the repository"));
        }
        found.extend(items);
    }
    Ok(found.into_iter().collect())
}

fn for_item(ticket: &Ticket, id: TicketId, item: &str) -> Ticket {
    let mut copy = Ticket { id, item: Some(item.to_owned()), for_each: Vec::new(), ..ticket.clone() };
    if !copy.title.is_empty() && !copy.title.contains("MISSION_ITEM") {
        copy.title = format!("{} ($MISSION_ITEM)", copy.title.trim_end());
    }
    copy.visit_text(&mut |_, kind, text| {
        let item = if kind == TextKind::Pattern { globset::escape(item) } else { item.to_owned() };
        substitute(kind, text, &|name| (name == "MISSION_ITEM").then(|| item.clone()));
    });
    copy
}

/// Replaces `$NAME` and `${NAME}` where the name is known. A value is not searched again.
fn substitute(kind: TextKind, text: &mut String, value_of: &dyn Fn(&str) -> Option<String>) {
    if kind == TextKind::Command {
        return;
    }
    let fill = |part: &str| {
        let bare = || part.split_at(part.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(part.len()));
        let (name, rest) = part.strip_prefix('{').and_then(|part| part.split_once('}')).unwrap_or_else(bare);
        value_of(name).map_or_else(|| format!("${part}"), |value| value + rest)
    };
    let mut parts = text.split('$');
    *text = parts.next().unwrap_or_default().to_owned() + &parts.map(fill).collect::<String>();
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(plan: &str) -> Plan {
        Plan::read("plan.yaml", plan.as_bytes()).unwrap()
    }

    #[test]
    fn a_parameter_is_written_into_prose_and_never_into_a_command() {
        let mut plan = read("title: Fix $BUG${N}, $BUGS $5\nparameters: { BUG:, N: 1 }\nsteps: [run: echo $BUG]");
        assert!(plan.clone().fill_in(&[]).unwrap_err().help.unwrap().starts_with("--set BUG="));
        plan.fill_in(&[("BUG".into(), "$N; rm".into())]).unwrap();
        assert_eq!(plan.tickets[0].title, "Fix $N; rm1, $BUGS $5");
        assert_eq!(
            (&plan.tickets[0].steps[0], plan.tickets[0].accept),
            (&Step::Run("echo $BUG".into()), Some(Accept::Manual))
        );
    }

    #[test]
    fn for_each_gives_distinct_ids_and_passes_on_its_dependents() {
        let mut plan = read(
            "title: T\ntickets: [{ id: up, for_each: p/*/, title: Up, paths: $MISSION_ITEM }, { id: up-a, run: x, needs: up }]",
        );
        let files = ["p/", "p/a/", "p/a/b/", "p/.hidden/", "p/file", "p/[x]/", "p/包/"].map(str::to_owned);
        plan.multiply(&[(RepoName::default(), files.into())].into()).unwrap();
        let ids: Vec<_> = plan.tickets.iter().map(|ticket| ticket.id.as_str()).collect();
        assert_eq!(ids, ["up-a-2", "up-x", "up-2", "up-a"]);
        assert_eq!((plan.tickets[1].title.as_str(), plan.tickets[1].paths[0].as_str()), ("Up (p/[x])", "p/[[]x[]]"));
        assert_eq!(plan.tickets[3].needs.len(), 3);
    }
}
