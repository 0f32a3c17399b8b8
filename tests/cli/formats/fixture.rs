//! Finds the fixtures, and reads their records with git alone, so that the store's code cannot hide a change.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use git_mission::model::yaml;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::support::Project;

const FIXTURE_DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

pub struct Fixture {
    /// The path below `tests/fixtures`, without an extension.
    pub name: String,
    /// The `--json` output of the release that wrote the fixture, by the command's arguments.
    pub outputs: Map<String, Value>,
    pub records: Vec<StoredRecord>,
}

pub struct StoredRecord {
    pub mission_id: String,
    /// The YAML list in each commit's message, oldest first.
    pub event_lists: Vec<String>,
    /// Every version of every YAML file in the record's history.
    pub files: Vec<StoredFile>,
}

pub struct StoredFile {
    pub path: String,
    pub text: String,
}

impl StoredFile {
    /// Returns the first component of `path`.
    pub fn get_root_name(&self) -> &str {
        self.path.split('/').next().unwrap()
    }
}

impl StoredRecord {
    /// Returns every event, oldest first.
    pub fn parse_events<T: DeserializeOwned>(&self) -> Vec<T> {
        self.event_lists.iter().flat_map(|text| yaml::read::<Vec<T>>(text.as_bytes()).unwrap()).collect()
    }

    /// Returns every version of every file in `directory`.
    pub fn parse_rows<T: DeserializeOwned>(&self, directory: &str) -> Vec<T> {
        let files = self.files.iter().filter(|file| file.get_root_name() == directory);
        files.map(|file| yaml::read(file.text.as_bytes()).unwrap()).collect()
    }
}

/// Returns a fixture for each bundle in `tests/fixtures`, at any depth.
pub fn get_fixtures() -> &'static [Fixture] {
    static FIXTURES: LazyLock<Vec<Fixture>> = LazyLock::new(|| {
        let mut bundles = find_bundles(Path::new(FIXTURE_DIRECTORY));
        assert!(!bundles.is_empty(), "{FIXTURE_DIRECTORY} has no bundle");
        bundles.sort();
        bundles.iter().map(|bundle| read_fixture(bundle)).collect()
    });
    &FIXTURES
}

/// Returns a new repository with the refs of the fixture `name`, and `main` checked out.
pub fn restore_fixture(name: &str) -> Project {
    let project = Project::new();
    project.ok(&format!("git fetch -q --update-head-ok '{FIXTURE_DIRECTORY}/{name}.bundle' '+refs/*:refs/*'"));
    project.ok("git reset -q --hard");
    project
}

fn find_bundles(directory: &Path) -> Vec<PathBuf> {
    let mut bundles = Vec::new();
    for entry in fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            bundles.extend(find_bundles(&path));
        } else if path.extension().is_some_and(|extension| extension == "bundle") {
            bundles.push(path);
        }
    }
    bundles
}

fn read_fixture(bundle: &Path) -> Fixture {
    let name = bundle.strip_prefix(FIXTURE_DIRECTORY).unwrap().with_extension("").display().to_string();
    let outputs = serde_json::from_slice(&fs::read(bundle.with_extension("json")).unwrap()).unwrap();
    let project = restore_fixture(&name);
    let mission_ids = project.ok("git for-each-ref --format='%(refname)' 'refs/missions/*/state' | cut -d/ -f3");
    let records: Vec<_> = mission_ids.lines().map(|mission_id| read_record(&project, mission_id)).collect();
    assert!(!records.is_empty(), "fixture {name} has no mission");
    Fixture { name, outputs, records }
}

fn read_record(project: &Project, mission_id: &str) -> StoredRecord {
    let state_ref = format!("refs/missions/{mission_id}/state");
    let bodies = project.sh(&format!("git log -z --first-parent --reverse --format=%b {state_ref}")).exits(0).out;
    let event_lists = bodies.split('\0').filter(|body| body.starts_with("- event:")).map(str::to_owned).collect();

    // `rev-list` prints "ID PATH" for each blob. The output has a NUL, the path, a newline and the content.
    let script = format!(
        "git rev-list --objects {state_ref} | grep '[.]yaml$' | git cat-file --batch='@@file %(rest)' |
         perl -pe 's/^\\@\\@file /\\0/'"
    );
    let blobs = project.sh(&script).exits(0).out;
    let mut files = Vec::new();
    for entry in blobs.split('\0').skip(1) {
        let (path, content) = entry.split_once('\n').unwrap();
        // `cat-file` appends a newline, which would change a trailing block scalar.
        let text = content.strip_suffix('\n').unwrap();
        files.push(StoredFile { path: path.to_owned(), text: text.to_owned() });
    }
    assert!(!files.is_empty(), "{state_ref} has no YAML file");
    StoredRecord { mission_id: mission_id.to_owned(), event_lists, files }
}
