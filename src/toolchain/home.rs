//! What a toolchain needs of the user's home directory, and what it gets in a job's private one.

/// One need. A path is relative to the home directory, and a variable's name may contain one `*`.
#[derive(Debug, Clone, Copy)]
pub enum HomeEntry {
    /// A variable with which the user can relocate a path. Jobs do not get it, and so use the default location.
    Relocation(&'static str, &'static str),
    /// The same, but jobs get it set to a location that is the same in every lane, because the tool records that.
    StableLocation(&'static str, &'static str),
    /// A variable that is set for jobs, after any value of the user's if its name ends with `_OPTS` or `_OPTIONS`.
    /// `{home}`, `{caches}`, `{lane}`, `{tmp}` and `{user}` stand for the job's home, the shared caches, its lane, `/tmp`
    /// and the user's home.
    Variable(&'static str, &'static str),
    /// A variable that lists paths which jobs may read.
    PathVariable(&'static str),
    /// A variable that may hold a registry's credentials, which only setup gets.
    RegistryVariable(&'static str),
    /// A directory that all the repository's jobs share and can write to. It is never the user's own.
    Cache(&'static str),
    /// The same, but steps have one and checks another, because the tool also installs a project's own builds there.
    UnsharedCache(&'static str),
    /// Programs or libraries of the user's, which jobs can read at the same path.
    Installation(&'static str),
    /// A directory in a cache that gets a link to each of the user's installations this many levels below it.
    /// Jobs can so use those, and install others.
    InstalledVersions(&'static str, usize),
    /// A path that jobs can read only at the user's location.
    Readable(&'static str),
    /// A file that jobs get a copy of. Only setup's copy has its credentials.
    ConfigurationFile(&'static str),
    /// Text that is written for jobs, after any copy of that file, with the placeholders of [`Self::Variable`].
    GeneratedFile(&'static str, &'static str),
    /// A file that only setup can read.
    Credentials(&'static str),
    /// A path that the tool looks for in each parent of the lane, and fails on if it exists and cannot be read.
    /// The second field is the file that shows that a repository uses the tool, or `""` if none does.
    SearchedInParents(&'static str, &'static str),
    /// A lock file, and a function from its text to the paths of the downloads that it pins. Those are copied from
    /// the user's cache. Each component of a path may contain one `*`.
    PinnedDownloads(&'static str, fn(&str) -> Vec<String>),
    /// A program, and a directory that it writes to in `/tmp` whatever `TMPDIR` is. `$UID` stands for the user's id.
    TemporaryDirectory(&'static str, &'static str),
}

use HomeEntry::{
    Cache, ConfigurationFile, Credentials, GeneratedFile, Installation, PathVariable, Readable, Relocation,
    SearchedInParents, Variable,
};

/// The needs that belong to no one toolchain.
pub(super) const COMMON_HOME: &[HomeEntry] = &[
    Relocation("XDG_CACHE_HOME", ".cache"),
    Relocation("XDG_CONFIG_HOME", ".config"),
    Relocation("XDG_DATA_HOME", ".local/share"),
    Relocation("XDG_STATE_HOME", ".local/state"),
    Cache(".cache"),
    Cache("Library/Caches"),
    Cache(".cabal/packages"),
    Cache(".conan2/p"),
    Cache(".konan"),
    Cache(".pub-cache"),
    Cache(".stack"),
    ConfigurationFile(".config/git/attributes"),
    ConfigurationFile(".config/git/ignore"),
    ConfigurationFile(".curlrc"),
    ConfigurationFile(".wgetrc"),
    Relocation("NETRC", ".netrc"),
    Credentials(".netrc"),
    Readable(".local/share/ca-certificates"),
    PathVariable("*_CA_BUNDLE"),
    PathVariable("*_CA_CERTS"),
    PathVariable("*_CA_CERTIFICATE"),
    PathVariable("*_CAFILE"),
    PathVariable("*_CAINFO"),
    PathVariable("*SSL_CERT_FILE"),
    PathVariable("SSL_CERT_DIR"),
    PathVariable("GIT_CONFIG_SYSTEM"),
    PathVariable("GIT_EXEC_PATH"),
    PathVariable("*LIBRARY_PATH"),
    PathVariable("*_INCLUDE_PATH"),
    PathVariable("CPATH"),
    PathVariable("PKG_CONFIG_PATH"),
    PathVariable("CC"),
    PathVariable("CXX"),
    PathVariable("ANDROID_HOME"),
    PathVariable("ANDROID_*_ROOT"),
    PathVariable("FLUTTER_ROOT"),
    SearchedInParents(".clang-format", ""),
    SearchedInParents(".editorconfig", ""),
    SearchedInParents(".env", ""),
    SearchedInParents(".gitignore", ""),
    SearchedInParents(".ignore", ""),
    // Version managers that serve several languages
    Relocation("ASDF_DATA_DIR", ".asdf"),
    Installation(".asdf"),
    ConfigurationFile(".asdfrc"),
    ConfigurationFile(".tool-versions"),
    SearchedInParents(".tool-versions", ""),
    Relocation("MISE_DATA_DIR", ".local/share/mise"),
    Relocation("MISE_CACHE_DIR", ".cache/mise"),
    Relocation("MISE_CONFIG_DIR", ".config/mise"),
    Relocation("MISE_STATE_DIR", ".local/state/mise"),
    Relocation("MISE_GLOBAL_CONFIG_FILE", ".config/mise/config.toml"),
    Installation(".local/share/mise"),
    ConfigurationFile(".config/mise/config.toml"),
    SearchedInParents(".config/mise/config.toml", ""),
    SearchedInParents(".mise.toml", ""),
    SearchedInParents("mise.toml", ""),
    Installation(".ghcup"),
    Installation(".nix-profile"),
    Installation(".opam"),
    Installation(".pixi/envs"),
    Installation(".proto"),
    // Trust keeps a repository's code from running unasked. In the sandbox it runs anyway.
    Variable("MISE_TRUSTED_CONFIG_PATHS", "{lane}:{user}"),
    Relocation("DIRENV_CONFIG", ".config/direnv"),
    GeneratedFile(".config/direnv/direnv.toml", "[whitelist]\nprefix = ['{lane}']\n"),
    ConfigurationFile(".config/direnv/direnvrc"),
];
