//! What workers have spent.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::plan::is_default;
use super::text;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// All that the model read or wrote, from its cache too.
    pub tokens: u64,
    /// An unknown price is never zero.
    pub usd: Option<f64>,
    /// The tokens that `usd` leaves out, because their price is unknown.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unpriced: u64,
    /// The part of `usd` that a subscription covers: what it would have cost at list price.
    #[serde(default, skip_serializing_if = "is_default")]
    pub notional: f64,
}

/// To millionths, so that ten times 0.1 is 1.
fn round(usd: f64) -> f64 {
    (usd.max(0.0) * 1e6).round() / 1e6
}

impl Usage {
    pub fn new(tokens: u64, usd: Option<f64>) -> Self {
        Self { tokens, usd, unpriced: if usd.is_none() { tokens } else { 0 }, notional: 0.0 }
    }

    /// What so many more tokens would cost, at the mean price of those that have one.
    pub fn price_of(&self, tokens: u64) -> Option<f64> {
        let priced = self.tokens.checked_sub(self.unpriced).filter(|priced| *priced > 0)?;
        Some(round(self.usd? * tokens as f64 / priced as f64))
    }

    /// "$1.20", "at least $1.20" or "$1.20 (notional)".
    pub fn dollars(&self) -> Option<String> {
        let (usd, floor) = (self.usd?, if self.unpriced > 0 { "at least " } else { "" });
        let notional = match self.notional {
            0.0 => String::new(),
            part if part >= usd => " (notional)".to_owned(),
            part => format!(" ({} notional)", text::dollars(part)),
        };
        Some(format!("{floor}{}{notional}", text::dollars(usd)))
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.tokens = self.tokens.saturating_add(more.tokens);
        self.unpriced = self.unpriced.saturating_add(more.unpriced);
        self.usd = [self.usd, more.usd].into_iter().flatten().reduce(|a, b| a + b).map(round);
        self.notional = round(self.notional + more.notional);
    }
}

impl std::ops::SubAssign for Usage {
    fn sub_assign(&mut self, less: Self) {
        self.tokens = self.tokens.saturating_sub(less.tokens);
        self.unpriced = self.unpriced.saturating_sub(less.unpriced);
        self.usd = self.usd.map(|usd| round(usd - less.usd.unwrap_or(0.0)));
        self.notional = round(self.notional - less.notional);
    }
}

pub(super) fn amounts(f: &mut fmt::Formatter<'_>, dollars: Option<String>, tokens: Option<u64>) -> fmt::Result {
    f.pad(&[dollars, tokens.map(text::tokens)].into_iter().flatten().collect::<Vec<_>>().join(" and "))
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        amounts(f, self.dollars(), Some(self.tokens).filter(|tokens| *tokens > 0))
    }
}
