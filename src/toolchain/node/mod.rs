//! JavaScript and TypeScript, with npm, pnpm, Yarn or Bun.

mod checks;
mod manager;
mod package;
mod scripts;
#[cfg(test)]
mod tests;

use serde_json::Value;

use self::manager::{PLAIN_INSTALLS, PackageManager};
use self::package::{INSTALL_HOOKS, Package};
use super::descriptor::{Project, Toolchain};
use super::home::HomeEntry::{
    Cache, ConfigurationFile, Credentials, GeneratedFile, Installation, InstalledVersions, PathVariable,
    RegistryVariable, Relocation, SearchedInParents, StableLocation, TemporaryDirectory,
};
use super::source_tree::Directory;
use super::workflows::read_workflow_jobs;

pub(super) const TOOLCHAIN: Toolchain = Toolchain {
    markers: &["package.json"],
    manifests: &[
        "package-lock.json",
        "npm-shrinkwrap.json",
        "pnpm-lock.yaml",
        "yarn.lock",
        "bun.lock",
        "bun.lockb",
        "pnpm-workspace.yaml",
        ".pnpmfile.*",
        ".npmrc",
        ".yarnrc",
        ".yarnrc.yml",
        "bunfig.toml",
    ],
    dependency_directories: &["node_modules", ".yarn/unplugged"],
    scratch_paths: &[
        "node_modules/.astro",
        "node_modules/.cache",
        "node_modules/.mf",
        "node_modules/.nitro",
        "node_modules/.tmp",
        "node_modules/.vite",
        "node_modules/.vite-temp",
        "node_modules/.vitest",
        "node_modules/.vue-global-types",
        // Written by `vitest --typecheck`.
        "node_modules/vitest/dist/tsconfig.tmp.tsbuildinfo",
    ],
    home: &[
        Relocation("npm_config_cache", ".npm"),
        Relocation("NPM_CONFIG_CACHE", ".npm"),
        Relocation("npm_config_userconfig", ".npmrc"),
        Relocation("NPM_CONFIG_USERCONFIG", ".npmrc"),
        Cache(".npm"),
        ConfigurationFile(".npmrc"),
        StableLocation("PNPM_HOME", ".local/share/pnpm"),
        // Otherwise pnpm puts its store in the lane, if it cannot make a hard link from there.
        StableLocation("pnpm_config_store_dir", ".local/share/pnpm/store"),
        Cache(".local/share/pnpm"),
        ConfigurationFile(".config/pnpm/rc"),
        // Before version 11 it does not read that variable.
        GeneratedFile(".config/pnpm/rc", "\nstore-dir={caches}/.local/share/pnpm/store\n"),
        ConfigurationFile(".config/pnpm/config.yaml"),
        Credentials(".config/pnpm/auth.ini"),
        TemporaryDirectory("pnpm", "/tmp/pnpm-store-operation-locks-$UID"),
        Relocation("YARN_CACHE_FOLDER", ".cache/yarn"),
        Cache(".yarn/berry"),
        ConfigurationFile(".yarnrc"),
        ConfigurationFile(".yarnrc.yml"),
        Relocation("BUN_INSTALL", ".bun"),
        Cache(".bun/install/cache"),
        ConfigurationFile(".bunfig.toml"),
        Cache(".local/share/nub"),
        RegistryVariable("NPM_*"),
        RegistryVariable("npm_config_*"),
        RegistryVariable("NODE_AUTH_TOKEN"),
        RegistryVariable("YARN_NPM_*"),
        RegistryVariable("BUN_CONFIG_*"),
        RegistryVariable("COREPACK_NPM_*"),
        Relocation("COREPACK_HOME", ".cache/node/corepack"),
        InstalledVersions(".cache/node/corepack/v1", 2),
        Relocation("PLAYWRIGHT_BROWSERS_PATH", ".cache/ms-playwright"),
        InstalledVersions(".cache/ms-playwright", 1),
        InstalledVersions("Library/Caches/ms-playwright", 1),
        InstalledVersions(".cache/Cypress", 1),
        InstalledVersions("Library/Caches/Cypress", 1),
        InstalledVersions(".cache/puppeteer", 2),
        Relocation("NVM_DIR", ".nvm"),
        Installation(".nvm"),
        Installation(".nodenv"),
        Relocation("VOLTA_HOME", ".volta"),
        Installation(".volta"),
        Relocation("FNM_DIR", ".local/share/fnm"),
        Installation(".local/share/fnm"),
        PathVariable("NODE_PATH"),
        SearchedInParents(".npmrc", "yarn.lock"),
        SearchedInParents(".yarnrc", "yarn.lock"),
        SearchedInParents(".yarnrc.yml", "yarn.lock"),
        SearchedInParents(".nvmrc", ""),
        SearchedInParents(".node-version", ""),
        SearchedInParents(".prettierrc", ""),
        SearchedInParents("node_modules", ""),
        SearchedInParents("package.json", "package.json"),
    ],
    variables: &[
        // These install git hooks from a package script, which without a sandbox would change the real repository.
        ("HUSKY", Some("0")),
        ("HUSKY_SKIP_INSTALL", Some("1")),
        ("SKIP_INSTALL_SIMPLE_GIT_HOOKS", Some("1")),
        // An install otherwise waits for an advisory report that nobody reads.
        ("npm_config_audit", Some("false")),
        // A job's home does not have the user's choice to send no telemetry.
        ("ASTRO_TELEMETRY_DISABLED", Some("1")),
        ("NEXT_TELEMETRY_DISABLED", Some("1")),
        // Otherwise `pnpm run` compares modification times, and installs again in the middle of a check.
        ("pnpm_config_verify_deps_before_run", Some("false")),
        // Through a hard link, a job that edits an installed file would edit that file in every other lane.
        ("pnpm_config_package_import_method", Some("clone-or-copy")),
    ],
    source_extensions: &["astro", "cjs", "cts", "js", "jsx", "mjs", "mts", "svelte", "ts", "tsx", "vue"],
    test_files: &[r"(?:^|/)(?:__tests__|__mocks__|__snapshots__|cypress|e2e)/", r"\.(?:cy|test-d)\.[jt]sx?$"],
    test_declarations: &[r#"^[ \t]*(?:x?it|x?test|Deno\.test)(?:\.\w+)*[ (]\s*["'`]([^\n"'`]+)"#],
    skip_markers: &[r"\b(?:it|test|describe|suite|context)\.(?:skip|only|todo)\b", r"^[ \t]*x(?:it|test|describe)\b"],
    detect: detect_project,
    ..Toolchain::DEFAULT
};

fn detect_project(directory: &Directory<'_>) -> Option<Project> {
    let Some(package) = Package::read_workspace(directory) else {
        return Project::for_invalid_manifest(directory, "npm", "npm test");
    };
    let manager = PackageManager::detect(directory, &package.manifest);
    let jobs = read_workflow_jobs(directory);
    Some(Project {
        setup: vec![manager.format_install(&jobs)],
        checks: checks::detect_checks(&package, &manager, &jobs),
        build_command: scripts::select_build(&package).map(|build| build.format(&manager)),
        members: package.members.iter().map(|member| globset::escape(&member.path)).collect(),
        ..Project::default()
    })
}

/// Returns whether `setup` only fills the top-level `node_modules`, so that a copy of that directory can replace it.
///
/// The project's own install scripts could read any file or write elsewhere. Husky only installs git hooks.
pub fn is_plain_install(setup: &str, package_json: &str) -> bool {
    let Ok(manifest) = serde_json::from_str::<Value>(package_json) else { return false };
    let mut scripts = INSTALL_HOOKS.iter().filter_map(|name| manifest["scripts"][name].as_str());
    PLAIN_INSTALLS.contains(&setup.trim())
        && manifest["workspaces"].is_null()
        && scripts.all(|script| ["husky", "husky install"].contains(&script))
}
