//! A file for each command: its arguments, whose doc comments are its help, and one function.

use super::Finish;
use super::ui::Ui;
use crate::error::Result;

macro_rules! commands {
    ($($group:literal { $($variant:ident: $module:ident),+ })+) => {
        /// The headings of the help, and the commands under each.
        pub(super) const GROUPS: &[(&str, &[&str])] = &[$(($group, &[$(stringify!($module)),+])),+];

        // Deferred, so that a call builds the arguments of one command and not of fifty.
        #[derive(clap::Subcommand)]
        #[command(defer = true)]
        pub(super) enum Command {
            $($($variant($module::Args),)+)+
        }

        impl Command {
            pub(super) fn run(self, ui: &Ui) -> Result<Finish> {
                match self {
                    $($(Self::$variant(args) => $module::run(ui, args),)+)+
                }
            }
        }
    };
}

mod accept;
mod approve;
mod artifacts;
mod cancel;
mod chat;
mod ci;
mod clean;
mod comment;
mod compare;
mod complete;
mod cost;
mod decide;
mod decisions;
mod delete;
mod demo;
mod diff;
mod doctor;
mod findings;
mod fix;
mod graph;
mod hooks;
mod import;
mod init;
mod install;
mod list;
mod log;
mod mcp;
mod new;
mod pack;
mod pause;
mod plan;
mod reapply;
mod reject;
mod report;
mod resume;
mod retry;
mod revert;
mod review;
mod revise;
mod run;
mod schema;
mod shell;
mod ship;
mod show;
mod skip;
mod status;
mod stop;
mod switch;
mod sync;
mod update;
mod web;
mod why;
mod worker;

// In the order that a mission meets them, which is the order of the help.
commands! {
    "Begin" { Demo: demo, Init: init, New: new, Import: import }
    "Plan" { Plan: plan, Comment: comment, Revise: revise, Approve: approve }
    "Work" {
        Run: run, Chat: chat, Pause: pause, Resume: resume, Stop: stop,
        Retry: retry, Skip: skip, Shell: shell, Cancel: cancel
    }
    "Judge" {
        Decisions: decisions, Decide: decide, Compare: compare, Accept: accept, Reject: reject,
        Revert: revert, Reapply: reapply
    }
    "Finish" { Review: review, Findings: findings, Fix: fix, Artifacts: artifacts, Update: update, Ship: ship }
    "Look" {
        Status: status, List: list, Show: show, Log: log, Diff: diff,
        Graph: graph, Web: web, Cost: cost, Why: why, Report: report, Pack: pack
    }
    "Share" { Sync: sync, Ci: ci, Hooks: hooks, Mcp: mcp }
    "Tidy" { Switch: switch, Doctor: doctor, Install: install, Clean: clean, Delete: delete }
    "For programs" { Schema: schema, Worker: worker, Complete: complete }
}
