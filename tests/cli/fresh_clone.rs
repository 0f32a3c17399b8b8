//! A check gives the result that it would give after setup in a fresh clone of its commit.

use std::collections::BTreeSet;

use crate::support::{CONTENT_REVIEWER, Project, until, write};

/// Runs one `run:` step with a `verify`, and returns whether the ticket landed.
#[track_caller]
fn try_ticket(project: &Project, step: &str, verify: &str) -> bool {
    project.approve(&format!("tickets:\n  - id: a\n    run: |\n      {step}\n    verify: |\n      {verify}\n"));
    let output = project.mission("run");
    assert!([0, 3].contains(&output.status), "{}", output.err);
    project.tickets() == "a:completed"
}

fn count_setups(project: &Project) -> usize {
    project.signalled("setups").lines().count()
}

#[test]
fn a_variable_that_points_into_the_checkout_points_into_the_lane() {
    for (variable, verify) in [("PATH", "tool"), ("NODE_PATH", "sh ${NODE_PATH%%:*}/tool")] {
        for (status, expected) in [(0, true), (1, false)] {
            let mut project = Project::new();
            project.commit("bin/tool", "#!/bin/sh\n");
            // The variable reaches the checkout through a link.
            project.ok("ln -s repo ../link");
            let value = format!("{}:{}", project.outside("link/bin").display(), project.ok("echo $PATH"));
            project.variables.push((variable.to_owned(), value));
            assert_eq!(try_ticket(&project, &format!("echo exit {status} >> bin/tool"), verify), expected, "{verify}");
        }
    }
}

#[test]
fn a_check_that_reads_the_checkout_fails_and_names_the_cause() {
    let project = Project::new();
    project.commit("library", "exit 0\n");
    // Like an editable install, this names the checkout from outside it.
    write(&project.outside("bin/import"), &format!("#!/bin/sh\nsh {}\n", project.path("library").display()));
    assert!(!try_ticket(&project, "echo exit 1 > library", "import"));
    project.mission("show a").says("which is in your checkout").says("readable = [");
}

#[test]
fn a_path_in_the_checkout_can_be_made_readable() {
    let project = Project::new();
    project.write("data/large", "data\n");
    project.settings(&format!("sandbox.readable = ['{}']", project.path("data").display()));
    assert!(try_ticket(&project, "touch a", &format!("cat {}", project.path("data/large").display())));
}

#[test]
fn git_reads_configuration_that_is_included_from_the_checkout() {
    let project = Project::new();
    project.commit("shared.gitconfig", "[team]\nname = value\n");
    project.ok("git config include.path ../shared.gitconfig");
    assert!(try_ticket(&project, "touch a", "git config team.name"));
}

#[test]
fn setup_runs_again_when_a_file_that_it_read_or_looked_for_changes() {
    for (setup, step) in [
        ("cp model/schema node_modules/client", "echo new > model/schema"),
        ("cat model/* > node_modules/client", "echo new > model/more"),
        ("cat model/*/* model/schema > node_modules/client || true", "mkdir model/inner; echo new > model/inner/a"),
        ("git ls-files model | xargs cat > node_modules/client", "echo new > model/more"),
        ("sh generate.sh > node_modules/client", "touch model/flag"),
        ("test -e model/schema || echo new > node_modules/client", "rm model/schema"),
    ] {
        let project = Project::new();
        project.commit("model/schema", "old\n");
        project.commit("generate.sh", "if test -e model/flag; then echo new; fi\n");
        project.settings(&format!("lanes.setup = 'mkdir node_modules; {setup}'"));
        assert!(try_ticket(&project, step, "grep new node_modules/client"), "{setup}");
    }
}

#[test]
fn setup_runs_again_for_a_plan_with_other_parameters() {
    let project = Project::new();
    project.settings("lanes.setup = 'echo $MODE > mode'");
    project.write(
        "../plan.yaml",
        "title: Test\nparameters: { MODE: { about: Mode } }\ntickets: { id: a, run: touch a, verify: grep $MODE mode }",
    );
    for mode in ["first", "second"] {
        project.ok(&format!(
            "git mission new --file ../plan.yaml --set MODE={mode}; git mission approve; git mission run"
        ));
    }
    assert_eq!(project.ok("cat $XDG_STATE_HOME/git-mission/*/mission-lane-*/mode"), "second");
}

#[test]
fn setup_does_not_run_again_for_a_change_that_it_cannot_see() {
    let project = Project::new();
    project.commit("schema", "old\n");
    project.commit("src/code", "old\n");
    project.settings("lanes.setup = 'echo x >> $SIGNALS/setups; mkdir node_modules; cp schema node_modules'");
    assert!(try_ticket(&project, "echo new > src/code; touch src/more", "test -f node_modules/schema"));
    project.ok("git mission retry a; git mission run");
    assert_eq!(count_setups(&project), 1);
}

#[test]
fn a_check_sees_nothing_that_a_step_did_to_an_untracked_file() {
    for (step, verify) in [
        ("mkdir web/node_modules/extra", "test -d web/node_modules/extra"),
        ("mkdir -p api/node_modules/extra", "test -d api/node_modules/extra"),
        (
            "cp -p web/node_modules/a old; echo 2 > web/node_modules/a; touch -r old web/node_modules/a",
            "grep 2 web/node_modules/a",
        ),
        ("rm web/node_modules/a", "test ! -e web/node_modules/a"),
        ("mkdir web/node_modules/.cache; touch web/node_modules/.cache/x", "test -e web/node_modules/.cache/x"),
        ("echo 2 > generated/a", "grep 2 generated/a"),
        ("mkdir -p target; touch target/x", "test -e target/x"),
    ] {
        let project = Project::new();
        project.commit(".gitignore", "node_modules\ngenerated\ntarget\n");
        project.commit("web/index.js", "");
        project.settings(
            "lanes.setup = 'for d in web/node_modules generated; do mkdir $d; echo 1 > $d/a; done'
             lanes.caches = ['node_modules/', 'target/']",
        );
        assert!(!try_ticket(&project, &format!("touch a; {step}"), verify), "{step}");
        project.mission("status").says("verify a failed");
    }
}

#[test]
fn checks_keep_their_own_caches_warm_and_steps_start_from_a_copy() {
    let project = Project::new();
    project.settings("lanes.caches = 'target/'");
    project.complete(
        "strategy: sequential
tickets:
  - { id: a, run: touch a, verify: mkdir -p target; touch target/built }
  - { id: b, needs: a, run: test -e target/built && touch b target/own, verify: test -e target/built }
  - { id: c, needs: b, run: test -e target/own && touch c, verify: test ! -e target/own }",
    );
}

#[test]
fn a_check_runs_on_the_files_as_a_checkout_writes_them() {
    for (configuration, step, verify) in [
        ("git config core.fileMode false", "echo true > new.sh; chmod +x new.sh", "test -x new.sh"),
        ("git config core.fileMode false", "touch a; chmod +x README; git status", "test -x README"),
        ("true", "echo a > a; chmod 600 a", "ls -l a | grep -e -rw-------"),
        ("echo '*.sh eol=crlf' > .gitattributes", "echo true > new.sh", "test $(wc -c < new.sh) = 5"),
        ("echo '*.sh eol=crlf' > .gitattributes", "echo true > new.sh; git add .", "test $(wc -c < new.sh) = 5"),
        ("true", "echo 'README eol=crlf' > .gitattributes", "test $(wc -c < README) = 6"),
        (
            "echo 'a filter=f' > .gitattributes; git config filter.f.clean 'grep -v local'",
            "printf 'a\\nlocal\\n' > a",
            "grep local a",
        ),
        ("true", "echo new > README; touch -t 200001010000 README", "find README -mtime +1 | grep README"),
    ] {
        let project = Project::new();
        project.ok(&format!("{configuration}; git add .; git commit -q --allow-empty -m Configure"));
        assert!(!try_ticket(&project, step, verify), "{step}");
        project.mission("status").says("verify a failed");
    }
}

#[test]
fn what_setup_produces_is_in_every_job_and_in_no_commit() {
    let project = Project::new();
    project.commit(".gitignore", ".env\n");
    project.commit(".worktreeinclude", ".env\n");
    project.commit("tracked.conf", "default\n");
    project.write(".env", "DATABASE=mine\n");
    project.settings(
        "lanes.setup = '''echo x >> $SIGNALS/setups; echo DATABASE=lane$MISSION_PORT > .env
         mkdir -p generated/empty; touch generated/client; echo lane > tracked.conf'''",
    );
    let is_set_up =
        "grep lane$MISSION_PORT .env && test -f generated/client -a -d generated/empty && grep lane tracked.conf";
    project.complete(&format!(
        "strategy: sequential
tickets:
  - {{ id: a, run: {is_set_up} && touch generated/mine, verify: {is_set_up} && rm .env generated/client }}
  - {{ id: b, needs: a, run: {is_set_up} && touch b, verify: {is_set_up} }}"
    ));
    assert_eq!(project.ok("git diff --name-only main mission/m"), "b\ngenerated/mine");
}

#[test]
fn a_server_from_setup_does_not_keep_old_code() {
    let project = Project::new();
    project.commit("code", "old\n");
    let request = "touch $SIGNALS/request-$MISSION_PORT";
    let server = format!("{}; cp code $SIGNALS/reply; exec sleep 100", until("request-$MISSION_PORT"));
    project.commit("server.sh", &format!("rm -f $SIGNALS/re*; ({server}) > /dev/null &"));
    project.settings("lanes.setup = 'sh server.sh'");
    let step = format!("{request}; {}; echo new > code", until("reply"));
    assert!(try_ticket(
        &project,
        &step,
        &format!("{request}; until test -s $SIGNALS/reply; do sleep 0.02; done; grep new $SIGNALS/reply")
    ));
}

#[test]
fn a_build_cache_does_not_hide_what_setup_depends_on() {
    let project = Project::new();
    project.commit("schema", "old\n");
    project.commit("src/generator", "old\n");
    project.settings(
        "lanes.caches = 'target/'
         lanes.setup = '''mkdir -p target
         test target/generator -nt src/gen* || cp src/gen* target/generator
         cat schema target/generator > client'''",
    );
    project.complete(
        "tickets:
  - { id: a, run: echo new > schema, verify: grep new client }
  - { id: b, needs: a, run: echo newer > src/generator, verify: grep newer client }",
    );
}

#[test]
fn a_change_to_a_build_script_discards_the_build_cache() {
    let project = Project::new();
    project.commit("build.rs", "mkdir -p target; touch target/generated\n");
    project.settings("lanes.caches = 'target/'\nchecks.test = 'sh build.rs; test -e target/generated'");
    project.approve("tickets: [{ id: a, run: touch a }, { id: b, needs: a, run: echo true > build.rs }]");
    project.mission("run").exits(3);
    assert_eq!(project.tickets(), "a:completed b:failed");
}

#[test]
fn a_cache_with_a_tracked_file_in_it_is_still_the_steps_own() {
    let project = Project::new();
    project.commit("target/.gitkeep", "");
    project.settings("lanes.caches = 'target/'");
    assert!(try_ticket(&project, "touch a target/x", "test ! -e target/x"));
}

#[test]
fn a_commit_has_the_steps_work_and_none_of_the_output_of_setup() {
    const SETUP: &str = "cp schema client; echo db=$MISSION_PORT > local.env; touch generated
        perl -pi -e 's/db=.*/db=$ENV{MISSION_PORT}/' database.ini";
    for (step, expected) in [
        ("touch a; git add -A", "a"),
        ("touch a; echo more >> local.env", "a"),
        ("touch a; mkdir node_modules; touch node_modules/package", "a"),
        ("touch a; git add -A; git commit -qm Own", "a"),
        ("touch generated", "generated"),
        ("cp schema client", "client +new"),
        ("echo d >> database.ini", "database.ini +d"),
    ] {
        let project = Project::new();
        project.ok("echo {} > package.json; echo new > schema; echo old > client; printf 'db=mine\\na\\nb\\nc\\n' > database.ini");
        project.ok("git add .; git commit -qm Project");
        project.settings(&format!("lanes.setup = \"\"\"{SETUP}\"\"\""));
        assert!(try_ticket(&project, step, "true"), "{step}");
        let changes = "echo $(git diff --name-only main mission/m; git diff main mission/m | grep '^+[^+]')";
        assert_eq!(project.ok(changes), expected, "{step}");
        assert_eq!(project.ok("git log --full-history --oneline mission/m -- local.env"), "", "{step}");
    }
}

#[test]
fn a_conflict_is_resolved_beside_a_tracked_file_that_setup_rewrites() {
    let project = Project::new();
    project.commit("client", "old\n");
    project.worker(
        &format!("{}; echo b > shared", until("landed")),
        &format!("lanes.setup = 'echo generated > client'\nworker = 'script'\n{CONTENT_REVIEWER}"),
    );
    project.approve(
        "tickets:
  - { id: a, run: echo a | tee client > shared }
  - { id: b, title: B }
  - { id: c, needs: a, run: touch $SIGNALS/landed }",
    );
    project.mission("run").exits(0).says("conflict");
    assert_eq!(project.ok("git show mission/m:client mission/m:shared"), "a\nb");
}

#[test]
fn setup_may_patch_a_submodule() {
    let project = Project::new();
    project.ok("git config --global protocol.file.allow always; git clone -q . ../lib; git submodule -q add ../lib s; git commit -qm Lib");
    project.settings("lanes.setup = 'echo patched | tee s/built > s/README'");
    assert!(try_ticket(&project, "touch a", "grep patched s/README && test -e s/built"));
}

#[test]
fn a_step_can_commit_under_a_hook_that_is_a_link_into_the_checkout() {
    let project = Project::new();
    project.commit("hook", "#!/bin/sh\n");
    project.ok("mkdir -p .git/hooks; ln -s ../../hook .git/hooks/pre-commit");
    assert!(try_ticket(&project, "touch a && git add a && git commit -qm Own", "true"));
}

#[test]
fn a_step_that_checks_out_the_base_keeps_the_work_of_the_step_before() {
    let project = Project::new();
    project
        .complete("tickets: { id: a, steps: [run: touch first, run: git checkout -q --detach main && touch second] }");
    assert_eq!(project.files("mission/m"), "first second");
}

#[test]
fn a_reset_or_an_amend_discards_the_runs_own_earlier_work() {
    for step in ["git reset -q --hard main", "git rm -q first; git commit -q --amend --allow-empty -m Own"] {
        let project = Project::new();
        project.complete(&format!("tickets: {{ id: a, steps: [run: touch first, run: {step}; touch second] }}"));
        assert_eq!(project.files("mission/m"), "second", "{step}");
    }
}

#[test]
fn resolving_a_conflict_commits_nothing_that_setup_wrote_for_the_lane() {
    let project = Project::new();
    project.commit("conf", "port=0\na\nb\nc\n");
    let setup = r#"lanes.setup = "perl -pi -e 's/port=.*/port=$ENV{MISSION_PORT}/' conf""#;
    project.worker(
        &format!("{}; test ! -e shared || echo d >> conf; echo b > shared", until("landed")),
        &format!("{setup}\nworker = 'script'\n{CONTENT_REVIEWER}"),
    );
    project.approve(
        "tickets: [{ id: a, run: echo a > shared }, { id: b, title: B }, { id: c, needs: a, run: touch $SIGNALS/landed }]",
    );
    project.mission("run").exits(0).says("conflict");
    assert_eq!(project.ok("git show mission/m:conf"), "port=0\na\nb\nc\nd");
}

#[test]
fn teardown_undoes_setup_before_that_runs_again() {
    let project = Project::new();
    project.settings(
        "lanes.setup = 'mkdir $SIGNALS/database && echo database > name'
         lanes.teardown = 'rmdir $SIGNALS/$(cat name)'",
    );
    assert!(try_ticket(&project, "touch package.json", "test -d $SIGNALS/database"));
    assert!(!project.outside("signals/database").exists());
}

/// Ticket `a` adds a line to `README` and a file; `b` then runs `script` as a worker.
fn run_after_landed_ticket(script: &str) -> Project {
    let project = Project::new();
    project.commit("README", "one\ntwo\nthree\nfour\nfive\n");
    project.worker(script, &format!("attempts = 1\n{CONTENT_REVIEWER}\nworker = 'script'"));
    project.publish();
    project.approve("tickets: [{ id: a, run: echo six >> README; touch a }, { id: b, needs: a, title: B }]");
    project.mission("run");
    project
}

#[test]
fn work_on_an_older_commit_does_not_undo_a_landed_ticket() {
    for command in ["git checkout -q origin/main", "git reset -q --hard main", "git reset -q --soft main"] {
        let project = run_after_landed_ticket(&format!("{command}; touch b; perl -pi -e s/one/first/ README"));
        assert_eq!(project.tickets(), "a:completed b:completed", "{command}");
        assert_eq!(project.files("mission/m"), "a b");
        assert_eq!(project.ok("git show mission/m:README"), "first\ntwo\nthree\nfour\nfive\nsix");
    }
}

#[test]
fn work_on_an_older_commit_that_conflicts_with_a_landed_ticket_fails_and_is_kept() {
    let project = run_after_landed_ticket("git checkout -q origin/main; echo other >> README");
    assert_eq!(project.tickets(), "a:completed b:failed");
    project.mission("status").says("conflict with earlier work in README");
    let kept = project.ok("git for-each-ref --format='%(refname):README' refs/missions/m/kept | xargs git show");
    assert!(kept.contains("other"), "{kept}");
}

#[test]
fn restoring_a_file_to_before_a_landed_ticket_is_held_for_a_person() {
    let project = run_after_landed_ticket("git checkout -q origin/main -- README; perl -pi -e s/one/first/ README");
    assert_eq!(project.decisions(), "approval_required:b");
    project.mission("status").says("undoes what ticket a changed in README");
}

const SETUP: &str = "
mkdir -p node_modules/package generated/empty
cp schema node_modules/package/client
cat plugins/* > generated/all
test ! -e optional || echo found > generated/optional
echo lane > local.env
echo configured >> settings
";

/// Prints every path in the worktree with its type, mode and content.
const LIST_FILES: &str = r#"
find . -path ./.git -prune -o -exec ls -ld {} + | awk '{ print substr($1, 1, 10), $9, $11 }' | sort
find . -path ./.git -prune -o -type f -exec cksum {} + | sort
"#;

const PATHS: [&str; 17] = [
    "schema",
    "optional",
    "settings",
    "local.env",
    "plugins/b",
    "src/a",
    "src/b.crlf",
    "src/c.filtered",
    "src/deep/d",
    "src/e.ignored",
    "src/target/f",
    "target/g",
    "generated/all",
    "generated/h",
    "node_modules/package/client",
    "node_modules/.cache/i",
    "src/node_modules/j",
];

const OPERATIONS: [&str; 13] = [
    "mkdir -p $(dirname PATH); echo TEXT > PATH",
    "mkdir -p $(dirname PATH); echo TEXT >> PATH",
    "mkdir -p $(dirname PATH); printf 'TEXT\\r\\nlocal\\n' > PATH",
    "cp -p PATH $TMPDIR/old; tr a-z A-Z < $TMPDIR/old > PATH; touch -r $TMPDIR/old PATH",
    "chmod +x PATH",
    "chmod 600 PATH",
    "test PATH = schema || rm PATH",
    "mkdir -p src/empty-TEXT",
    "mv src/deep src/deep-TEXT",
    "echo 'src/a eol=crlf' >> .gitattributes",
    "git add PATH",
    "git status",
    "git update-index --assume-unchanged PATH",
];

fn generate_script(random: &mut fastrand::Rng, paths: &[&str]) -> String {
    let operations = (0..random.usize(1..5)).map(|_| {
        let operation = OPERATIONS[random.usize(..OPERATIONS.len())];
        operation.replace("PATH", paths[random.usize(..paths.len())]).replace("TEXT", &format!("t{}", random.u16(..)))
    });
    operations.map(|operation| format!("({operation}) 2> /dev/null")).collect::<Vec<_>>().join("; ") + "; true"
}

/// `FRESH_CLONE_SEEDS=N` sets how many seeds it plays.
#[test]
fn after_random_steps_every_check_sees_the_files_of_a_fresh_clone() {
    let seed_count = std::env::var("FRESH_CLONE_SEEDS").map_or(4, |count| count.parse().unwrap());
    for seed in 0..seed_count {
        let mut random = fastrand::Rng::with_seed(seed);
        let project = Project::new();
        project.ok("git config --global filter.local.clean 'sed /local/d'; git config --global filter.local.smudge 'sed s/t/T/'
            mkdir -p plugins src/deep; for path in schema settings plugins/a src/a src/deep/d; do echo $path > $path; done
            printf '%s\\n' node_modules generated target '*.ignored' > .gitignore
            printf '%s\\n' '*.crlf eol=crlf' '*.filtered filter=local' > .gitattributes
            git add .; git commit -qm Project");
        project.ok(&format!("git config core.fileMode {}", seed % 2 == 0));
        write(&project.outside("bin/list-files"), &format!("#!/bin/sh{LIST_FILES}"));
        project.commit("setup.sh", SETUP);
        project.settings("lanes = { setup = 'sh -e setup.sh', caches = ['target/', 'node_modules/'] }");

        // A check may write to its own caches, so it gets the other paths.
        let uncached_paths: Vec<&str> =
            PATHS.into_iter().filter(|path| !path.contains("target/") && !path.starts_with("src/node_")).collect();
        let mut plan = format!("parallelism: {}\ntickets:\n", 1 + seed % 3);
        for index in 0..12 {
            let step = generate_script(&mut random, &PATHS);
            let litter = generate_script(&mut random, &uncached_paths);
            let record = "list-files > $TMPDIR/files; mv $TMPDIR/files $SIGNALS/$(git rev-parse HEAD).$$";
            // The gate ends the runner, so that the next one finds warm lanes that it knows nothing of.
            let gate = if index % 5 == 4 { ", { gate: Pause }" } else { "" };
            let [step, verify] = [step, format!("{record}; {litter}")].map(|script| serde_json::json!(script));
            plan += &format!("  - {{ id: t{index}, steps: [{{ run: {step} }}{gate}], verify: {verify} }}\n");
        }
        project.approve(&plan);
        while project.mission("run").status != 0 {
            project.decide("accept").exits(0);
        }

        let mut commits = BTreeSet::new();
        for name in project.ok("ls $SIGNALS").lines() {
            let commit = name.split('.').next().unwrap();
            if commits.insert(commit.to_owned()) {
                project.ok(&format!(
                    "git clone -qns . ../{commit}; cd ../{commit}; git checkout -q {commit}; sh -e setup.sh"
                ));
            }
            let expected = project.ok(&format!("cd ../{commit}; list-files"));
            assert_eq!(project.signalled(name), expected, "seed {seed}, commit {commit}, plan:\n{plan}");
        }
        assert!(commits.len() >= 4, "seed {seed}: only {} commits were checked", commits.len());
    }
}
