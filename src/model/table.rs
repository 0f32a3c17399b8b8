//! A map that remembers which rows a transaction touched.
//!
//! The store writes only those rows, and a refused transaction puts only those back, so neither
//! costs more in a large mission than in a small one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Table<K: Ord, V> {
    rows: BTreeMap<K, V>,
    #[serde(skip, default = "BTreeMap::new")]
    before: BTreeMap<K, Option<V>>,
}

impl<K: Ord, V> Default for Table<K, V> {
    fn default() -> Self {
        Self { rows: BTreeMap::new(), before: BTreeMap::new() }
    }
}

impl<K: Ord + Clone, V: Clone + PartialEq> Table<K, V> {
    pub fn get(&self, key: &K) -> Option<&V> {
        self.rows.get(key)
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.rows.keys()
    }

    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.rows.values()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.rows.iter()
    }

    pub(super) fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        self.remember(key);
        self.rows.get_mut(key)
    }

    pub(super) fn insert(&mut self, key: K, value: V) {
        self.remember(&key);
        self.rows.insert(key, value);
    }

    fn remember(&mut self, key: &K) {
        self.before.entry(key.clone()).or_insert_with(|| self.rows.get(key).cloned());
    }

    /// Sets a row as it was read from the record, which is not a change.
    pub fn load(&mut self, key: K, value: Option<V>) {
        match value {
            Some(value) => self.rows.insert(key, value),
            None => self.rows.remove(&key),
        };
    }

    /// The rows that differ from what the record holds.
    pub fn changed(&self) -> impl Iterator<Item = (&K, &V)> {
        self.before
            .iter()
            .filter_map(|(key, old)| self.rows.get(key).filter(|new| old.as_ref() != Some(new)).map(|new| (key, new)))
    }

    /// Ends a transaction, keeping its changes or taking them back.
    pub(super) fn conclude(&mut self, keep: bool) {
        for (key, old) in std::mem::take(&mut self.before) {
            if !keep {
                self.load(key, old);
            }
        }
    }
}
