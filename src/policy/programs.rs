//! The programs that a shell command cannot run without.

use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};

use crate::model::commands::commands;

/// Reserved words and built-in commands of `sh`.
const SHELL_WORDS: &str = ". : [ [[ ]] alias break case cd continue done echo elif esac exit export false fi for \
    getopts hash kill local printf pwd read readonly return set shift source test trap true type ulimit umask unset wait";

/// Quoted text, comments, escaped characters and redirections of descriptors, none of which names a program.
static NON_COMMAND_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"'[^']*'|"(?:[^"\\]|\\.)*"|(?:^|[ \t])#[^\n]*|\\.|[0-9]*[<>]&[0-9-]*|\$\(\([^\n]*?\)\)"#;
    let mut builder = RegexBuilder::new(pattern);
    builder.multi_line(true).dot_matches_new_line(true).build().expect("the pattern is valid")
});

/// Returns the programs that `script` runs unconditionally, by name or by path. When in doubt it leaves one out.
pub fn list_required_programs(script: &str) -> Vec<String> {
    let script = NON_COMMAND_TEXT.replace_all(script, " $$quoted ");
    // What follows may be data, a branch that is not taken, or a program that an earlier line has put on `PATH`.
    let is_uncertain = |line: &str| {
        let has_branch = line.split_whitespace().any(|word| ["if", "case", "source", "."].contains(&word));
        has_branch || ["<<", "()", "PATH=", "eval "].iter().any(|text| line.contains(text))
    };
    let lines = script.lines().take_while(|line| !is_uncertain(line)).filter(|line| !line.contains("||"));
    let mut programs = Vec::new();
    for (program, _) in lines.flat_map(commands) {
        let is_literal = program.chars().all(|character| character.is_alphanumeric() || "_-+./".contains(character));
        let is_built_in = SHELL_WORDS.split_whitespace().any(|word| word == program);
        if is_literal && !is_built_in && !programs.iter().any(|known| known == program) {
            programs.push(program.to_owned());
        }
    }
    programs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_programs_that_certainly_run_are_listed() {
        for (script, expected) in [
            ("uv run pytest", &["uv"][..]),
            ("CI=1 timeout 9 npm test 2>&1 | tee log", &["npm", "tee"]),
            ("(cd web && pnpm install)\n./gradlew test # then; deploy", &["pnpm", "./gradlew"]),
            ("python3 -c 'import a; run(a)' \\\n  more", &["python3"]),
            ("test -z \"$(gofmt -l .)\" && $GO vet", &[]),
            ("command -v prek || pre-commit run", &[]),
            ("make\nif test -f a; then one; else two; fi", &["make"]),
            ("cat <<END\nprose\nEND", &[]),
            (". .venv/bin/activate; pytest", &[]),
            ("for name in a b; do lint $name; done", &["lint"]),
        ] {
            assert_eq!(list_required_programs(script), expected, "{script}");
        }
    }
}
