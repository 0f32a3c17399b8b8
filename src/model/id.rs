//! Ids, each of its own type. A value is checked once, when it is parsed.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, de};
use sha2::{Digest as _, Sha256};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::text;
use crate::error::{Error, Result};

const NAME_LIMIT: usize = 64;
const NAME_RULE: &str = "use up to 64 ASCII letters, digits, `-`, `_` or single dots, start with a letter or digit, and do not end in `.` or `.lock`";

/// Parses an id where it stands, without a copy of its text.
struct Parsed<T>(PhantomData<T>);

impl<T: FromStr<Err = Error>> de::Visitor<'_> for Parsed<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an id")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }
}

macro_rules! id {
    ($(#[$doc:meta])* $name:ident, $noun:literal, $valid:expr, $rule:expr) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self> {
                if $valid(text) {
                    Ok(Self(text.into()))
                } else {
                    Err(Error::new(format!("`{}` is not a valid {}", text::headline(text), $noun)).help($rule))
                }
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_str(Parsed(PhantomData))
            }
        }

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

id!(MissionId, "mission id", |text| is_name(text, NAME_LIMIT), NAME_RULE);
id!(TicketId, "ticket id", |text| is_name(text, NAME_LIMIT), NAME_RULE);
id!(
    /// The ticket's id and a random suffix, so two clones never mint the same one.
    RunId,
    "run id",
    |text| is_name(text, 2 * NAME_LIMIT),
    NAME_RULE
);
id!(
    /// Derived from the decision's cause, so one cause raises one decision.
    DecisionId,
    "decision id",
    |text| is_name(text, NAME_LIMIT),
    NAME_RULE
);
id!(
    /// Random, and new each time that a shared runner starts or loses its lease.
    RunnerId,
    "runner id",
    |text| is_name(text, NAME_LIMIT),
    NAME_RULE
);
id!(CommentId, "comment id", |text| is_name(text, NAME_LIMIT), NAME_RULE);
id!(FindingId, "finding id", |text| is_name(text, NAME_LIMIT), NAME_RULE);
id!(
    /// As the settings name a repository. The one that holds the record is `home`.
    RepoName,
    "repository name",
    |text| is_name(text, NAME_LIMIT),
    NAME_RULE
);
id!(CommitId, "commit id", is_hash, "give all 40 or 64 hexadecimal digits");
id!(BlobId, "blob id", is_hash, "give all 40 or 64 hexadecimal digits");
id!(TreeId, "tree id", is_hash, "give all 40 or 64 hexadecimal digits");
id!(
    /// A SHA-256, in hexadecimal.
    Digest,
    "SHA-256",
    is_hash,
    "give all 64 hexadecimal digits"
);

/// Whether the text is safe as part of a ref, as a file name and as a word in a shell.
fn is_name(text: &str, limit: usize) -> bool {
    text.len() <= limit
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_.".contains(&b))
        && !text.contains("..")
        && !text.ends_with('.')
        && !text.ends_with(".lock")
}

fn is_hash(text: &str) -> bool {
    // With no early exit, it takes many digits at a time and has no branch to mispredict.
    matches!(text.len(), 40 | 64)
        && text.bytes().fold(true, |all, b| all & (b.is_ascii_digit() | (b'a'..=b'f').contains(&b)))
}

/// Letters and digits that are hard to mistake for one another.
fn suffix(entropy: u64, length: usize) -> String {
    const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
    (0..length).map(|place| ALPHABET[(entropy >> (5 * place)) as usize % 32] as char).collect()
}

impl MissionId {
    /// A title with no ASCII letter or digit gives the slug `mission`.
    pub fn mint(title: &str, entropy: u64) -> Self {
        const SLUG_LIMIT: usize = 32;
        let (mut slug, title) = (String::new(), String::from_iter(title.nfkd().filter(|c| !is_combining_mark(*c))));
        for word in title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()) {
            if !slug.is_empty() && slug.len() + word.len() > SLUG_LIMIT {
                break;
            }
            slug += &word[..word.len().min(SLUG_LIMIT)].to_ascii_lowercase();
            slug.push('-');
        }
        let slug = if slug.is_empty() { "mission-" } else { &slug };
        Self(format!("{slug}{}", suffix(entropy, 4)).into())
    }

    /// The mission branch, without `refs/heads/`.
    pub fn branch(&self) -> String {
        format!("mission/{self}")
    }

    pub fn plan_branch(&self) -> String {
        format!("mission-plan/{self}")
    }

    /// Where a pull request has the plan.
    pub fn plan_file(&self) -> String {
        format!(".mission/plans/{self}.yaml")
    }

    /// For a pull request, where the remote's mission branch is of a history that has been left behind.
    pub fn spare_branch(&self, tip: &CommitId) -> String {
        format!("mission-ship/{self}/{}", tip.short())
    }

    pub(super) fn may_deliver_from(&self, branch: &str) -> bool {
        branch == self.branch() || branch.starts_with(&format!("mission-ship/{self}/"))
    }

    /// A run's branch, without `refs/heads/`.
    pub fn run_branch(&self, run: &RunId) -> String {
        format!("mission-run/{self}/{run}")
    }
}

impl TicketId {
    /// The stem for an imported id that cannot name a ticket.
    pub(super) fn item() -> Self {
        Self("item".into())
    }

    /// The id of a ticket made from `parent` for `name`. It is numbered until `claim` takes it.
    pub(super) fn variant(parent: &Self, name: &str, mut claim: impl FnMut(&Self) -> bool) -> Self {
        let words = name.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty());
        let stem = [parent.as_str()].into_iter().chain(words).collect::<Vec<_>>().join("-");
        let stem = stem[..stem.len().min(NAME_LIMIT - 8)].trim_end_matches(['-', '.']);
        let numbered = (2..).map(|number| format!("{stem}-{number}"));
        let mut ids = [stem.to_owned()].into_iter().chain(numbered).filter_map(|id| id.parse().ok());
        ids.find(|id| claim(id)).expect("there are more numbers than tickets")
    }
}

impl CommentId {
    pub fn mint(entropy: u64) -> Self {
        Self(format!("comment-{}", suffix(entropy, 6)).into())
    }
}

impl RunnerId {
    pub fn mint(entropy: u64) -> Self {
        Self(format!("runner-{}", suffix(entropy, 8)).into())
    }
}

impl FindingId {
    pub fn mint(entropy: u64) -> Self {
        Self(format!("f-{}", suffix(entropy, 5)).into())
    }
}

impl RepoName {
    pub fn home() -> &'static Self {
        static HOME: LazyLock<RepoName> = LazyLock::new(|| RepoName("home".into()));
        &HOME
    }

    pub fn is_home(&self) -> bool {
        self == Self::home()
    }

    /// " in web", or nothing for the home repository.
    pub fn aside(&self) -> String {
        if self.is_home() { String::new() } else { format!(" in {self}") }
    }

    /// The variable that tells a job where to read it.
    pub fn variable(&self) -> String {
        format!("MISSION_REPO_{}", self.0.to_ascii_uppercase().replace(['-', '.'], "_"))
    }
}

impl Default for RepoName {
    fn default() -> Self {
        Self::home().clone()
    }
}

impl JsonSchema for RepoName {
    fn schema_name() -> Cow<'static, str> {
        "RepoName".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        TicketId::json_schema(generator)
    }
}

impl RunId {
    pub fn mint(ticket: &TicketId, entropy: u64) -> Self {
        Self(format!("{ticket}-{}", suffix(entropy, 5)).into())
    }
}

impl DecisionId {
    pub(super) fn derive(word: &str, cause: &str) -> Self {
        Self(format!("{word}-{}", &Digest::of(cause).0[..6]).into())
    }
}

impl CommitId {
    pub fn short(&self) -> &str {
        &self.0[..8]
    }
}

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(faster_hex::hex_string(&Sha256::digest(bytes)).into())
    }

    /// For an id that every clone must derive alike.
    pub fn entropy(&self) -> u64 {
        u64::from_str_radix(&self.0[..16], 16).expect("it is hexadecimal")
    }

    pub fn short(&self) -> &str {
        &self.0[..12]
    }
}

impl JsonSchema for TicketId {
    fn schema_name() -> Cow<'static, str> {
        "TicketId".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "string",
            "pattern": r"^(?!.*\.lock$)[A-Za-z0-9](\.?[A-Za-z0-9_-])*$",
            "maxLength": NAME_LIMIT,
        })
    }
}

/// The id that `typed` names: an exact match, or else the only one that starts with it.
///
/// Several matches are an error; none is `Ok(None)`, so the caller can try another kind of id.
pub fn resolve_prefix<'a, T: AsRef<str>>(typed: &str, ids: impl IntoIterator<Item = &'a T>) -> Result<Option<&'a T>> {
    let matches: Vec<&T> = ids.into_iter().filter(|id| !typed.is_empty() && id.as_ref().starts_with(typed)).collect();
    if let Some(exact) = matches.iter().find(|id| id.as_ref() == typed) {
        return Ok(Some(exact));
    }
    if matches.len() > 1 {
        return Err(
            Error::new(format!("`{typed}` could mean {}", text::list(&matches, "or"))).help("type more of the id")
        );
    }
    Ok(matches.first().copied())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_title_gives_a_valid_id() {
        let long = "x".repeat(300);
        for (title, slug) in [
            ("CSV export!", "csv-export-"),
            ("Café exporté", "cafe-exporte-"),
            ("导出报表", "mission-"),
            ("../../x.lock", "x-lock-"),
            (&long, &format!("{}-", &long[..32])),
        ] {
            let id = MissionId::mint(title, 0);
            assert_eq!(id.as_str(), format!("{slug}0000"));
            assert!(id.as_str().parse::<MissionId>().is_ok());
        }
    }

    #[test]
    fn ids_that_git_or_a_shell_would_misread_are_refused() {
        for bad in ["", "-x", "a b", "a/b", "a..b", "a.", "a.lock", "$(x)", ".a"] {
            assert!(bad.parse::<TicketId>().is_err(), "{bad}");
        }
    }

    #[test]
    fn an_exact_match_wins_over_a_longer_id() {
        let ids = ["api", "api-docs", "web"];
        assert_eq!(resolve_prefix("api", &ids).unwrap(), Some(&"api"));
        assert_eq!(resolve_prefix("w", &ids).unwrap(), Some(&"web"));
        assert_eq!(resolve_prefix("x", &ids).unwrap(), None);
        assert_eq!(resolve_prefix("a", &ids).unwrap_err().message, "`a` could mean api or api-docs");
    }
}
