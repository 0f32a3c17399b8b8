//! What Maven and Gradle share: their languages, and how they are started.

use super::source_tree::Directory;

pub(super) const JVM_EXTENSIONS: &[&str] = &["java", "kt", "scala", "groovy"];

pub(super) const JVM_TEST_FILES: &[&str] =
    &[r"(?:^|/)src/(?:\w+Test|testFixtures)/", r"Tests?\.(?:java|kt|scala|groovy)$"];
pub(super) const JVM_TEST_DECLARATIONS: &[&str] =
    &[r"^[ \t]*@(?:Parameterized|Repeated)?Test[^{]{0,300}?\b(?:void|fun|Task)\s+(\w+)"];
pub(super) const JVM_SKIP_MARKERS: &[&str] = &[r"^[ \t]*@(?:Disabled|Ignore)\b"];

/// Returns the command that starts the script `wrapper` if it and `wrapper_files` are committed, else `program`.
pub(super) fn build_launcher(
    directory: &Directory<'_>,
    wrapper: &str,
    wrapper_files: &[&str],
    program: &str,
) -> String {
    let has_wrapper_files = wrapper_files.iter().all(|path| directory.has_file(path));
    let Some(script) = directory.read_text(wrapper).filter(|_| has_wrapper_files) else {
        return program.to_owned();
    };
    // The interpreter is named because a wrapper that was committed on Windows is not executable.
    let shebang = script.lines().next().unwrap_or_default();
    let shell = if shebang.contains("bash") { "bash" } else { "sh" };
    format!("{shell} ./{wrapper}")
}
