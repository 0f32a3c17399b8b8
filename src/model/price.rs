//! What model calls cost, where the agent does not say.

use std::sync::LazyLock;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Usage;

static BUILT_IN: LazyLock<IndexMap<String, Price>> =
    LazyLock::new(|| toml::from_str(include_str!("prices.toml")).expect("the built-in prices are valid"));

/// A model's price, in US dollars for a million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    #[schemars(range(min = 0))]
    pub input: f64,
    #[schemars(range(min = 0))]
    pub output: f64,
    /// Of input that is read from the provider's cache. Default: as `input`.
    #[schemars(range(min = 0))]
    pub cached: Option<f64>,
    /// Of input that is written to it. Default: as `input`.
    #[schemars(range(min = 0))]
    pub cache_write: Option<f64>,
}

/// What an agent reports of one or more model calls. No token is in two of the counts.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Tokens {
    pub model: String,
    pub input: u64,
    pub cached: u64,
    pub cache_write: u64,
    pub output: u64,
    /// By the agent's own account.
    pub usd: Option<f64>,
}

impl Tokens {
    pub fn total(&self) -> u64 {
        [self.input, self.cached, self.cache_write, self.output].into_iter().fold(0, u64::saturating_add)
    }

    /// `own` are the settings' prices.
    pub fn priced(&self, own: &IndexMap<String, Price>, is_a_subscription: bool) -> Usage {
        let reported = self.usd.filter(|usd| (f64::MIN_POSITIVE..1e9).contains(usd));
        let usd = reported.or_else(|| {
            let Price { input, output, cached, cache_write } =
                find(own, &self.model).or(find(&BUILT_IN, &self.model))?;
            let parts = [
                (self.input, input),
                (self.cached, cached.unwrap_or(input)),
                (self.cache_write, cache_write.unwrap_or(input)),
                (self.output, output),
            ];
            Some(parts.into_iter().map(|(tokens, price)| tokens as f64 * price / 1e6).sum())
        });
        Usage { notional: usd.filter(|_| is_a_subscription).unwrap_or(0.0), ..Usage::new(self.total(), usd) }
    }
}

/// By its whole name, or else without a provider before it and a date or a variant in brackets after it.
fn find(prices: &IndexMap<String, Price>, model: &str) -> Option<Price> {
    let name = model.rsplit('/').next()?.split('[').next()?;
    let undated = name.split_once("-20").map_or(name, |(name, _)| name);
    [model, name, undated].into_iter().find_map(|name| prices.get(name).copied())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn usd(model: &str, usd: Option<f64>) -> Option<f64> {
        let own = toml::from_str("mine = { input = 1, output = 2 }").unwrap();
        let million = 1_000_000;
        let tokens =
            Tokens { model: model.into(), input: million, cached: million, cache_write: 0, output: million, usd };
        tokens.priced(&own, false).usd
    }

    #[test]
    fn the_agents_figure_comes_first_and_a_zero_from_it_is_no_price() {
        assert_eq!(
            [usd("mine", Some(0.5)), usd("mine", Some(0.0)), usd("other", Some(0.0))],
            [Some(0.5), Some(4.0), None]
        );
    }

    #[test]
    fn a_model_is_found_under_its_longer_names_and_never_under_another_models() {
        assert_eq!(usd("anthropic/claude-sonnet-4-5-20250929[1m]", None), Some(18.3));
        assert_eq!(usd("gpt-5-turbo", None), None);
    }
}
