//! Pull requests: of the plan, and of each mission branch.

use super::Applied;
use crate::model::{Delivery, Mission, PlanRequest, PullRequest, RepoName, RequestState, Signature};

pub(super) fn of_the_plan(mission: &mut Mission, request: &PlanRequest) -> Applied {
    mission.head.plan_request = Some(request.clone());
    Ok(())
}

/// One that is merged here did not hold the whole mission. One that did is `Shipped`.
pub(super) fn of_a_branch(mission: &mut Mission, repo: &RepoName, request: &PullRequest, by: &Signature) -> Applied {
    let Some(branch) = mission.head.repos.get(repo).filter(|branch| branch.merged().is_none()) else {
        return Err(mission.refuse(format!("it has nothing to ship in {repo}")));
    };
    let delivery = match (request.state, &branch.delivery) {
        (RequestState::Open, None) if branch.tip.as_ref() == Some(&request.commit) => {
            mission.require_shippable()?;
            Some(Delivery { commit: request.commit.clone(), signature: by.clone() })
        }
        (RequestState::Open, delivery) => delivery.clone(),
        _ => None,
    };
    let branch = mission.head.repos.get_mut(repo).expect("it was just found");
    (branch.request, branch.delivery) = (Some(request.clone()), delivery);
    Ok(())
}
