//! What a worker is told and how it is heard: its prompt, the environment that it shares with steps and
//! checks, its line to the runner, and the agents' protocols.

pub mod agent;
mod checkout_paths;
mod environment;
mod line;
pub mod mcp;
mod prompt;
pub mod tools;
mod virtualenv;

pub use checkout_paths::CheckoutPaths;
pub use environment::{Environment, Prompt};
pub use line::{Call, Line, Reply, Request};
pub use prompt::{
    Briefing, CHAT, Changes, IMPLEMENT, Nudge, PROMPTS, REVIEW, Refused, chat_prompt, hand_over, lead_prompt,
    review_prompt,
};
pub use virtualenv::find_lane_virtualenv;
