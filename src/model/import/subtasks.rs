//! What passes between an item and those under it.

use std::collections::{HashMap, HashSet};

use super::{Family, Item, Standing};

/// What is under a deferred item is deferred. An unfinished subtask needs what its parents need, and its parent needs it,
/// unless the source has the parent go first.
pub(super) fn tie(items: &mut [Item]) {
    let source = items.to_vec();
    let position: HashMap<_, _> = source.iter().enumerate().rev().map(|(at, item)| (&*item.id, at)).collect();
    let parent =
        |at: &usize| position.get(source[*at].subtask_of.as_deref().or(source[*at].part_of.as_deref())?).copied();
    let above = |at: usize| std::iter::successors(parent(&at), parent).take(Family::DEEPEST);
    let is_open = |at: usize| !matches!(source[at].standing, Standing::Finished | Standing::LeftOut(_));
    let go_first: HashSet<_> =
        source.iter().filter_map(|it| it.subtask_of.as_ref().filter(|id| it.needs.contains(id))).collect();
    for at in (0..source.len()).filter(|at| is_open(*at)) {
        if above(at).any(|whole| source[whole].standing == Standing::Deferred) {
            items[at].standing = Standing::Deferred;
        }
        let Some(own) = source[at].subtask_of.as_ref().and_then(|_| parent(&at)).filter(|own| *own != at) else {
            continue;
        };
        for whole in above(at) {
            let is_outside = |id: &&String| position.get(&***id).is_some_and(|need| above(*need).all(|it| it != whole));
            items[at].needs.extend(source[whole].needs.iter().filter(is_outside).cloned());
        }
        items[at].part_of = [at].into_iter().chain(above(at)).find_map(|whole| source[whole].part_of.clone());
        items[own].may_change_nothing = true;
        if is_open(own) && !go_first.contains(&source[own].id) {
            items[own].needs.push(source[at].id.clone());
        }
    }
}
