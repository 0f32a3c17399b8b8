//! Who is let in.
//!
//! A browser writes addresses and storage to its profile, which a job can read. So the key that gives verdicts lives only
//! in the page's memory, and all that may reach a disk is a pass: something that is exchanged for the key once.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::error::{Error, Result};
use crate::model::Digest;

/// How long a page has to reload.
const RELOAD: Duration = Duration::from_secs(3);

/// Digests are compared, so the time that it takes says nothing of a secret.
pub(super) struct Door {
    key: String,
    /// The pass in the address that was last printed.
    printed: Mutex<Option<Digest>>,
    /// Those that pages made up as they were unloaded.
    left: Mutex<Vec<(Digest, Instant)>>,
}

pub(super) enum Pass {
    Printed,
    Left,
}

fn secret() -> Result<String> {
    let mut entropy = [0; 32];
    getrandom::fill(&mut entropy).map_err(|error| Error::new(format!("could not make a key: {error}")))?;
    Ok(Digest::of(entropy).as_str()[..32].to_owned())
}

impl Door {
    pub fn new() -> Result<Self> {
        Ok(Self { key: secret()?, printed: Mutex::default(), left: Mutex::default() })
    }

    pub fn fits(&self, key: &str) -> bool {
        Digest::of(key) == Digest::of(&self.key)
    }

    pub fn pass_to_print(&self) -> Result<String> {
        secret().inspect(|pass| *self.printed.lock() = Some(Digest::of(pass)))
    }

    pub fn expect_back(&self, pass: &str) {
        self.left.lock().push((Digest::of(pass), Instant::now()));
    }

    /// Spends the pass, and gives the key.
    pub fn enter(&self, pass: &str) -> Option<(Pass, &str)> {
        let (pass, mut left) = (Digest::of(pass), self.left.lock());
        left.retain(|(_, since)| since.elapsed() < RELOAD);
        let kind = match left.iter().position(|(known, _)| *known == pass) {
            Some(at) => Some(left.swap_remove(at)).map(|_| Pass::Left),
            None => self.printed.lock().take_if(|known| *known == pass).map(|_| Pass::Printed),
        };
        Some((kind?, &self.key))
    }
}
