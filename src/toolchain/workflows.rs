//! Reads the commands of a repository's GitHub Actions jobs, which show how its maintainers install and test it.

use serde_json::Value;

use super::command_line::{Words, split_commands};
use super::source_tree::Directory;
use super::workspace::list_strings;

/// One job of a workflow.
pub(super) struct WorkflowJob {
    pub id: String,
    /// The ids of the jobs that run before it.
    pub needs: Vec<String>,
    /// The commands of its `run` steps, in order.
    pub commands: Vec<Words>,
}

/// Returns the jobs of the workflows that run for a push or a pull request, or that other workflows call.
pub(super) fn read_workflow_jobs(directory: &Directory<'_>) -> Vec<WorkflowJob> {
    let workflows = directory.get_subdirectory(".github/workflows");
    let mut jobs = Vec::new();
    for path in workflows.list_files().filter(|path| path.ends_with(".yml") || path.ends_with(".yaml")) {
        let Some(workflow) = read_yaml(&workflows, path) else { continue };
        // YAML 1.1 reads the key `on` as a boolean.
        let triggers = workflow.get("on").unwrap_or(&workflow["true"]).to_string();
        if !["push", "pull_request", "workflow_call"].iter().any(|trigger| triggers.contains(trigger)) {
            continue;
        }
        for (id, job) in workflow["jobs"].as_object().into_iter().flatten() {
            let steps = job["steps"].as_array().into_iter().flatten();
            let commands = steps.filter_map(|step| step["run"].as_str()).flat_map(split_commands).collect();
            let mut needs = list_strings(&job["needs"]);
            needs.extend(job["needs"].as_str().map(str::to_owned));
            jobs.push(WorkflowJob { id: id.clone(), needs, commands });
        }
    }
    jobs
}

pub(super) fn read_yaml(directory: &Directory<'_>, path: &str) -> Option<Value> {
    serde_saphyr::from_str(&directory.read_text(path)?).ok()
}
