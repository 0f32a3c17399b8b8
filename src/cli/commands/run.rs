use crate::actions::{Detached, Stop, Terms, Workspace, queries};
use crate::cli::live::Live;
use crate::cli::page::Tone;
use crate::cli::prompt::{self, Prompter};
use crate::cli::ui::Ui;
use crate::cli::{Finish, views, workspace};
use crate::error::Result;
use crate::model::{Mission, Plan};
use crate::runner::{Ending, Manner, Report};

/// Do whatever is next, until a person is needed
///
/// Runs the ready tickets in lanes, lands each one whose checks pass, then validates the result. On a terminal it asks
/// you what it needs to. Exits 0 once the mission is ready for review, and 3 if it waits for you before that. Ctrl-C
/// saves the work so far; run it again to go on.
#[derive(Default, clap::Args)]
#[command(after_help = "Examples:\n  git mission run -j 8\n  git mission run --detach\n  git mission run --shared")]
pub struct Args {
    /// The most steps to run at once [default: the plan's parallelism]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=Plan::MOST_PARALLEL as i64))]
    jobs: Option<u16>,
    /// Stay for your answers, and go on as soon as one is given
    #[arg(short, long)]
    wait: bool,
    /// Run in the background, beyond this terminal, with --wait and --keep-awake
    #[arg(short, long)]
    detach: bool,
    /// Keep the machine from sleeping while jobs run, where it can be asked to
    #[arg(long)]
    keep_awake: bool,
    /// Share the mission with other runners, through the mirror. Each takes as many steps as -j says
    #[arg(long)]
    shared: bool,
    /// With --shared: each mission on the mirror that is trusted here and has work, one after another
    #[arg(long, requires = "shared", conflicts_with_all = ["wait", "detach", "trust", "json"])]
    all: bool,
    /// Run a plan that another clone has approved. This is remembered, until the plan changes
    #[arg(long)]
    trust: bool,
    /// If this machine has no sandbox, run without one. This is remembered
    #[arg(long)]
    allow_unsandboxed: bool,
}

pub fn run(ui: &Ui, mut args: Args) -> Result<Finish> {
    let workspace = workspace(ui)?;
    if args.allow_unsandboxed {
        workspace.allow_unsandboxed()?;
    }
    args.trust = args.trust && !(args.shared && workspace.trust_what_is_here()?);
    let missions = if args.shared { workspace.shared_missions(&mut |report| ui.tell(report))? } else { Vec::new() };
    if !args.all {
        return one(ui, &workspace, &args).map(|(finish, _)| finish);
    }
    let mut finish = Finish::Done;
    for id in missions {
        let (ui, workspace) = (Ui::new(false, Some(id.to_string())), workspace.pinned(&id));
        if !workspace.is_due(&mut |report| ui.tell(report))? {
            continue;
        }
        ui.comment(|page| _ = page.gap().line(Tone::Strong, &id));
        finish = finish.max(match one(&ui, &workspace, &args) {
            Ok((finish, Some(Stop::Ran(Ending::Interrupted)))) => return Ok(finish),
            // In CI nobody would look at a job that only waits.
            Ok((_, Some(Stop::NoSandbox(_)))) => Finish::Failed,
            Ok((finish, _)) => finish,
            Err(error) => {
                ui.error(&error);
                Finish::Failed
            }
        });
    }
    Ok(finish)
}

fn one(ui: &Ui, workspace: &Workspace, args: &Args) -> Result<(Finish, Option<Stop>)> {
    let (jobs, mut live) = (args.jobs.map(usize::from), Live::new(ui));
    let terms = Terms { is_shared: args.shared, trusts: args.trust };
    let (record, stop) = if args.detach {
        match workspace.detach(jobs, terms, &mut |report| live.show(report))? {
            (record, Detached::Stopped(stop)) => (record, stop),
            (record, Detached::Started { process, log }) => {
                ui.comment(|page| {
                    page.line(
                        Tone::Plain,
                        format!("A runner has started, as process {process}. You can close this terminal."),
                    );
                    page.line(Tone::Quiet, format!("It prints to {}", log.display()));
                });
                return ui.changed(workspace, record.mission(), &[]).map(|finish| (finish, None));
            }
        }
    } else {
        let prompter = Prompter::new(ui, workspace, args.wait);
        let manner = Manner { jobs, wait: Some(&prompter.wait), keep_awake: args.keep_awake };
        let mut watch = |report: Report<'_>| match report {
            Report::Waiting(mission) => {
                live.show(report);
                prompter.offer(mission);
            }
            Report::Resumed => {
                prompter.withdraw();
                live.show(report);
            }
            _ => live.show(report),
        };
        prompter.during(|| workspace.run(manner, terms, &mut watch))?
    };
    drop(live);
    if let Stop::NoSandbox(reason) = &stop
        && prompt::confirm(ui, &format!("{reason}. Run jobs without a sandbox on this machine, now and from now on?"))
    {
        return workspace.allow_unsandboxed().and_then(|()| one(ui, workspace, args));
    }
    Ok((conclude(ui, workspace, record.mission(), &stop)?, Some(stop)))
}

/// Says why the runner returned and what the mission now waits for.
pub(super) fn conclude(ui: &Ui, workspace: &Workspace, mission: &Mission, stop: &Stop) -> Result<Finish> {
    let status = workspace.status(mission)?;
    ui.comment(|page| match stop {
        Stop::NoSandbox(reason) => {
            page.warning(&format!("there is no sandbox: {reason}\nwithout one, jobs can write wherever you can"));
        }
        Stop::Ran(Ending::Held(reason)) => {
            let help = reason.help.as_deref().unwrap_or_default();
            page.warning(&format!("checked work waits to land: {reason}\n{help}"));
        }
        Stop::Ran(Ending::Untrusted) => {
            page.warning("this plan came from another clone, and nobody here has approved it; it would run:");
            for (label, command) in
                queries::commands(if mission.is_being_planned() { &mission.revision } else { mission.in_force() })
            {
                page.labelled(Tone::Quiet, &format!("  {label}  "), &command);
            }
        }
        Stop::Ran(Ending::Interrupted | Ending::Idle | Ending::Expelled) => views::status::waiting(page, ui, &status),
    });
    if ui.json {
        ui.result(&status, |_, _| {})?;
    }
    ui.next(match stop {
        Stop::NoSandbox(_) => "git mission run --allow-unsandboxed",
        Stop::Ran(Ending::Untrusted) => "git mission run --trust",
        _ => &status.next,
    });
    Ok(match mission.head.end {
        Some(_) => Finish::Failed,
        None if mission.is_ready() => Finish::Done,
        None => Finish::Waiting,
    })
}
