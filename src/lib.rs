//! `git mission` takes a goal to shipped, verified code, and keeps the whole record in git.
//!
//! The modules are layers, and imports point down only: [`cli`], [`web`] and [`mcp`], [`actions`], [`runner`],
//! [`lane`], [`branch`], [`isolation`], [`worker`] and [`forge`], [`store`], [`git`], [`files`], [`process`], [`policy`], [`toolchain`], [`model`], [`error`].
//! `docs/architecture.md` says how they fit together. The library serves the command, and is not a
//! stable interface.

pub mod actions;
pub mod branch;
pub mod cli;
pub mod error;
pub mod files;
pub mod forge;
pub mod git;
pub mod isolation;
pub mod lane;
pub mod mcp;
pub mod model;
pub mod policy;
pub mod process;
pub mod runner;
pub mod store;
pub mod toolchain;
pub mod web;
pub mod worker;
