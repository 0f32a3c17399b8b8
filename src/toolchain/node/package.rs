//! Reads a `package.json` and its workspace members, and resolves what each script runs.

use serde_json::Value;

use crate::toolchain::command_line::{Words, has_any_word, split_commands};
use crate::toolchain::source_tree::{Directory, matches_name};
use crate::toolchain::workflows::read_yaml;
use crate::toolchain::workspace::{find_members, list_strings};

/// The scripts that an install runs.
pub(super) const INSTALL_HOOKS: &[&str] =
    &["preinstall", "install", "postinstall", "prepublish", "preprepare", "prepare", "postprepare"];

/// Programs whose first argument, or the one after `run`, may be the name of a script.
const PACKAGE_MANAGERS: &[&str] = &["npm", "pnpm", "yarn", "bun"];

/// Programs any of whose arguments may be the name of a script or a pattern for names.
const SCRIPT_RUNNERS: &[&str] =
    &["run", "run-script", "--run", "run-s", "run-p", "npm-run-all", "npm-run-all2", "concurrently"];

/// Programs that run scripts in workspace members.
const WORKSPACE_RUNNERS: &[&str] = &["turbo", "lerna", "nx"];

/// Arguments with which a package manager runs a script in workspace members instead of the current package.
const MEMBER_SELECTORS: &[&str] = &[
    "workspace",
    "workspaces",
    "-r",
    "--recursive",
    "--filter",
    "-F",
    "--workspace",
    "--workspaces",
    "-ws",
    "-C",
    "--dir",
    "--cwd",
    "--prefix",
];

pub(super) struct Package<'a> {
    pub directory: Directory<'a>,
    /// Relative to the workspace root, for which it is empty.
    pub path: String,
    pub manifest: Value,
    pub members: Vec<Package<'a>>,
}

/// Everything that running one script runs, directly or through other scripts.
#[derive(Default)]
pub(super) struct Expansion {
    /// The package path and the name of each script.
    scripts: Vec<(String, String)>,
    /// The commands that do not merely start other scripts.
    pub commands: Vec<Words>,
}

impl Expansion {
    pub fn from_command(words: &Words) -> Self {
        Self { scripts: Vec::new(), commands: vec![words.clone()] }
    }

    pub fn has_script(&self, name: &str) -> bool {
        self.scripts.iter().any(|(_, script)| script == name)
    }

    /// Returns whether this runs every command of `other`.
    pub fn covers(&self, other: &Self) -> bool {
        other.commands.iter().all(|command| self.commands.contains(command))
    }

    pub fn append(&mut self, other: Self) {
        self.scripts.extend(other.scripts);
        self.commands.extend(other.commands);
    }
}

impl<'a> Package<'a> {
    pub fn read_workspace(directory: &Directory<'a>) -> Option<Self> {
        let mut root = Self::read(directory, "")?;
        let workspaces = &root.manifest["workspaces"];
        let mut patterns = list_strings(workspaces.get("packages").unwrap_or(workspaces));
        if let Some(settings) = read_yaml(directory, "pnpm-workspace.yaml") {
            patterns.extend(list_strings(&settings["packages"]));
        }
        let paths = find_members(directory, "package.json", &patterns);
        root.members = paths.into_iter().filter_map(|path| Self::read(directory, path)).collect();
        Some(root)
    }

    fn read(root: &Directory<'a>, path: &str) -> Option<Self> {
        let directory = root.get_subdirectory(path);
        let text = directory.read_text("package.json")?;
        let manifest = serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()?;
        Some(Self { directory, path: path.to_owned(), manifest, members: Vec::new() })
    }

    pub fn get_script(&self, name: &str) -> Option<&str> {
        self.manifest["scripts"][name].as_str()
    }

    pub fn list_scripts(&self) -> impl Iterator<Item = &str> {
        self.manifest["scripts"].as_object().into_iter().flatten().map(|(name, _)| name.as_str())
    }

    /// Returns the version range of the dependency `name`.
    pub fn get_dependency(&self, name: &str) -> Option<&str> {
        self.manifest["devDependencies"][name].as_str().or(self.manifest["dependencies"][name].as_str())
    }

    /// Returns what the script `name` runs, with its `pre` and `post` scripts.
    pub fn expand_script(&self, name: &str) -> Expansion {
        let mut expansion = Expansion::default();
        self.visit_script(name, &[], &mut expansion);
        expansion
    }

    /// Returns what `words` runs, as a command in this package's directory.
    pub fn expand_command(&self, words: &Words) -> Expansion {
        let mut expansion = Expansion::default();
        self.visit_command(words, &mut expansion);
        expansion
    }

    /// `options` are appended to the script's last command, as package managers do.
    fn visit_script(&self, name: &str, options: &[String], expansion: &mut Expansion) {
        let key = (self.path.clone(), name.to_owned());
        let Some(script) = self.get_script(name) else { return };
        if expansion.scripts.contains(&key) {
            return;
        }
        expansion.scripts.push(key);
        let mut commands = split_commands(script);
        if let Some(last_command) = commands.last_mut() {
            last_command.extend_from_slice(options);
        }
        self.visit_script(&format!("pre{name}"), &[], expansion);
        for words in &commands {
            self.visit_command(words, expansion);
        }
        self.visit_script(&format!("post{name}"), &[], expansion);
    }

    fn visit_command(&self, words: &Words, expansion: &mut Expansion) {
        // `-r` and `-C` are options of Node.js and of test runners too.
        let has_selector = words.iter().any(|word| MEMBER_SELECTORS.contains(&get_option_name(word)));
        let has_runner = has_any_word(words, PACKAGE_MANAGERS) || has_any_word(words, SCRIPT_RUNNERS);
        let selects_members = has_any_word(words, WORKSPACE_RUNNERS) || has_selector && has_runner;
        let mut scripts = Vec::new();
        if selects_members {
            for member in self.select_members(words) {
                scripts.extend(
                    member.list_scripts().filter(|name| has_any_word(words, &[name])).map(|name| (member, name)),
                );
            }
        } else {
            let patterns = list_script_patterns(words);
            let is_selected = |name: &&str| patterns.iter().any(|pattern| matches_name(pattern, name));
            scripts.extend(self.list_scripts().filter(is_selected).map(|name| (self, name)));
        }
        if scripts.is_empty() {
            expansion.commands.push(words.clone());
        }
        for (package, name) in scripts {
            let following_words = words.iter().skip_while(|word| *word != name);
            let options: Words =
                following_words.filter(|word| word.starts_with('-') && *word != "--").cloned().collect();
            package.visit_script(name, &options, expansion);
        }
    }

    /// Returns the members that `words` names, or all of them if it names none.
    fn select_members(&self, words: &[String]) -> Vec<&Self> {
        let values: Vec<_> = words.iter().filter_map(|word| word.rsplit('=').next()).collect();
        let is_named = |member: &&Self| {
            let name = member.manifest["name"].as_str().unwrap_or(&member.path);
            values.iter().any(|value| *value == name || value.trim_start_matches("./") == member.path)
        };
        let named_members: Vec<_> = self.members.iter().filter(is_named).collect();
        if named_members.is_empty() { self.members.iter().collect() } else { named_members }
    }
}

fn get_option_name(word: &str) -> &str {
    word.split_once('=').map_or(word, |(name, _)| name)
}

/// Returns the names, each with at most one `*`, of the scripts that `words` may start.
fn list_script_patterns(words: &[String]) -> Vec<String> {
    let words: Vec<_> = words.iter().flat_map(|word| word.split_whitespace()).collect();
    let mut names = Vec::new();
    if let Some(index) = words.iter().position(|word| SCRIPT_RUNNERS.contains(word)) {
        names.extend(&words[index + 1..]);
    } else if let Some(index) = words.iter().position(|word| PACKAGE_MANAGERS.contains(word)) {
        let name = words[index + 1..].iter().find(|word| !word.starts_with('-'));
        names.extend(name.filter(|name| (words[index], **name) != ("bun", "test")));
    }
    names.into_iter().map(convert_to_pattern).collect()
}

/// Converts the forms `npm:lint:*` of concurrently, `lint:**` of npm-run-all and `/^lint:/` of pnpm to `lint:*`.
fn convert_to_pattern(word: &str) -> String {
    if let Some(expression) = word.strip_prefix("/^") {
        let prefix_length = expression.find(['.', '/', '(', '[', '\\']).unwrap_or(expression.len());
        return format!("{}*", &expression[..prefix_length]);
    }
    let unprefixed = PACKAGE_MANAGERS.iter().find_map(|manager| word.strip_prefix(manager)?.strip_prefix(':'));
    unprefixed.unwrap_or(word).replace("**", "*")
}
