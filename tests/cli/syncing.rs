//! Missions between clones, by way of a mirror.

use crate::support::{Project, leftovers, wait_until, write};

pub const TWO: &str = "tickets: [{ id: a, run: echo a > a }, { id: b, run: echo b > b }]";

/// Two clones that have this plan, approved.
pub fn pair(plan: &str) -> (Project, Project) {
    let ours = Project::new();
    ours.worker("echo $MISSION_RUN > $MISSION_TICKET", "");
    ours.publish();
    ours.approve(plan);
    ours.sync();
    let theirs = ours.teammate("theirs");
    theirs.sync().says("m  fetched");
    (ours, theirs)
}

/// Syncs each twice, and finds them all alike.
#[track_caller]
pub fn converge(clones: &[&Project]) {
    clones.iter().chain(clones).for_each(|clone| drop(clone.sync()));
    let refs = |clone: &Project| clone.ok("git rev-parse refs/missions/m/state mission/m");
    for clone in clones {
        assert_eq!(refs(clone), refs(clones[0]));
        clone.sync().says("Nothing is new");
        clone.assert_sound();
    }
}

#[test]
fn a_mission_travels_whole_and_the_first_push_says_what_it_publishes() {
    let ours = Project::new();
    ours.publish();
    ours.complete(TWO);
    ours.sync().says("This is the first push to file://").says("Staying here: transcripts and rejected runs");
    let theirs = ours.teammate("theirs");
    theirs.sync();
    assert_eq!((theirs.json("log"), theirs.files("mission/m")), (ours.json("log"), "a b".into()));
    assert_eq!(theirs.ok("git mission show a"), ours.ok("git mission show a"));
    ours.mission("comment a Nice").exits(0);
    assert!(!ours.sync().err.contains("first push"));
    converge(&[&ours, &theirs]);
    assert_eq!(theirs.ok("git status --porcelain"), "");
}

#[test]
fn the_mirror_need_not_be_origin_and_a_missing_one_is_explained() {
    let project = Project::new();
    project.approve(TWO);
    project.mission("sync").exits(1).says("no remote `origin`").says("sync.mirror");
    project.publish();
    project.ok("git init -q --bare ../mirror");
    project.settings("sync.mirror = '../mirror'");
    project.sync();
    assert_eq!(project.ok("git ls-remote origin 'refs/*mission*'"), "");
    assert_eq!(
        project.ok("git ls-remote ../mirror | cut -f2 | xargs"),
        "refs/heads/mission/m refs/missions/m/state refs/missions/m/work"
    );
    project.ok("mv ../mirror ../away");
    project.mission("sync").exits(1).says("could not fetch from ../mirror");
}

#[test]
fn offline_work_in_two_clones_merges_with_nothing_lost() {
    let (ours, theirs) =
        pair("tickets: [{ id: a, title: A }, { id: b, title: B }, { id: c, title: C, needs: [a, b] }]\naccept: manual");
    ours.mission("run").exits(3);
    converge(&[&ours, &theirs]);
    ours.ok("git mission accept a && git mission comment b 'Ours.' && ! git mission run");
    theirs.ok("git mission accept b && git mission comment a 'Theirs.' && ! git mission run --trust");
    converge(&[&ours, &theirs]);
    assert_eq!(
        (ours.tickets(), ours.files("mission/m"), ours.decisions()),
        ("a:completed b:completed c:pending".into(), "a b".into(), "".into())
    );
    ours.mission("plan").says("Ours.").says("Theirs.");
    ours.ok("! git mission run && git mission accept c && git mission run && git mission revert b --cascade");
    assert_eq!(ours.files("mission/m"), "a");
    assert_eq!(ours.ok("git mission log | grep -c 'b-.* landed'"), "1");
}

#[test]
fn what_the_mirror_has_lost_is_restored_and_a_rolled_back_one_takes_nothing_away() {
    let (ours, theirs) = pair(TWO);
    let early = ours.ok("git rev-parse refs/missions/m/state");
    ours.mission("run").exits(0);
    ours.sync();
    let whole = ours.ok("git ls-remote origin | grep -v work");
    ours.ok("git push -q origin :refs/missions/m/state :refs/missions/m/work :mission/m && git -C ../origin gc -q --prune=now");
    ours.sync().says("pushed");
    assert_eq!(ours.ok("git ls-remote origin | grep -v work"), whole);
    ours.ok(&format!("git push -qf origin {early}:refs/missions/m/state"));
    theirs.ok("git mission comment a Meanwhile && git mission sync");
    converge(&[&ours, &theirs]);
    assert_eq!((theirs.tickets(), theirs.files("mission/m")), ("a:completed b:completed".into(), "a b".into()));
    ours.mission("plan").says("Meanwhile");
}

#[test]
fn a_damaged_or_forged_record_is_refused_and_the_other_missions_go_on() {
    let (ours, theirs) = pair(TWO);
    ours.mission("run").exits(0);
    converge(&[&ours, &theirs]);
    let good = ours.ok("git rev-parse refs/missions/m/state");
    ours.ok("git worktree add -q --detach ../record refs/missions/m/state");
    for (at, (damage, words)) in [
        ("echo '[' > mission.yaml", "mission.yaml"),
        ("sed -i 's/^format: 1/format: 9/' mission.yaml", "upgrade git mission"),
        ("git rm -qr runs changements", "it has lost"),
        ("sed -i 's/base: main/base: --upload-pack=x/' mission.yaml", "cannot be a base"),
        ("sed -i 's/^    tip: ..../    tip: abcd/' mission.yaml", "which is not there"),
        ("sed -i 's/^id: m/id: n/' mission.yaml", "it holds mission n"),
        ("git checkout -q --orphan other", "another mission with the same id"),
    ]
    .into_iter()
    .enumerate()
    {
        ours.ok(&format!("cd ../record && git checkout -qf --detach {good} && {damage} && git commit -qam Damage && git push -qf origin HEAD:refs/missions/m/state"));
        theirs.ok(&format!("git mission new --file ../plan.yaml --id other{at}"));
        theirs
            .mission("sync")
            .exits(1)
            .says("the mirror's record is refused")
            .says(words)
            .says(&format!("other{at}  pushed"));
        assert_eq!(theirs.ok("git rev-parse refs/missions/m/state"), good);
    }
}

#[test]
fn a_host_that_refuses_custom_refs_and_atomic_pushes_gets_branches() {
    let ours = Project::new();
    ours.publish();
    write(&ours.outside("origin/hooks/update"), "#!/bin/sh\ncase $1 in refs/heads/*) ;; *) echo no; exit 1; esac");
    ours.ok("git -C ../origin config receive.advertiseAtomic false");
    ours.complete(TWO);
    ours.sync().says("refuses custom refs");
    let theirs = ours.teammate("theirs");
    theirs.ok("git mission sync && git mission comment a Seen && git mission new --file ../plan.yaml --id n");
    converge(&[&theirs, &ours]);
    ours.mission("plan -m m").says("Seen");
    assert_eq!(ours.ok("git ls-remote origin 'refs/missions/*'"), "");
    assert_eq!(ours.json("list").as_array().unwrap().len(), 2);
}

#[test]
fn transcripts_rejected_runs_and_secrets_stay_at_home() {
    let mut ours = Project::new();
    ours.variables.push(("MY_TOKEN".into(), "QXZJKQ-hidden".into()));
    ours.allow_variable("MY_TOKEN");
    ours.agent(r#"update '{"sessionUpdate":"tool_call","toolCallId":"c","status":"completed","title":"t","content":[{"type":"content","content":{"type":"text","text":"TOOL_RESULT"}}]}'
        case $MISSION_TICKET in a) echo REJECTED_WORK;; b) echo PROPOSED_WORK;; c) echo $MY_TOKEN;; esac > $MISSION_TICKET; finish"#, "");
    ours.publish();
    ours.approve("accept: manual\ntickets: [{ id: a, title: A }, { id: b, title: B }, { id: c, title: C }]");
    ours.mission("run").exits(3);
    ours.mission("reject a").exits(0);
    let published = || {
        ours.ok("git -C ../origin cat-file --batch-all-objects --batch | grep -aoE '^[A-Z]+_(WORK|RESULT)$|QXZJKQ' | sort -u | xargs")
    };
    ours.sync().says("may hold a secret");
    assert_eq!(published(), "PROPOSED_WORK");
    ours.mission("sync --transcripts --rejected").exits(0);
    assert_eq!(published(), "PROPOSED_WORK REJECTED_WORK TOOL_RESULT");
    let theirs = ours.teammate("theirs");
    theirs.mission("sync --transcripts").exits(0);
    theirs.mission("diff b").says("PROPOSED_WORK");
    theirs.mission("show b --transcript").says("TOOL_RESULT");
}

#[test]
fn a_deleted_mission_does_not_come_back_and_takes_no_ones_work() {
    let (ours, theirs) = pair(TWO);
    theirs.mission("delete --local --yes").exits(0);
    theirs.sync().says("Nothing is new");
    theirs.mission("sync -m m").exits(0).says("fetched");
    theirs.mission("run --trust").exits(0);
    ours.mission("delete --yes").exits(0).says("ends it for everyone");
    ours.sync().says("deleted for everyone");
    theirs.sync().says("has deleted it");
    assert_eq!((theirs.state(), theirs.files("mission/m")), ("cancelled".into(), "a b".into()));
    for clone in [&ours, &ours.teammate("new")] {
        clone.sync();
        assert_eq!(clone.json("list"), serde_json::json!([]));
    }
    ours.propose(TWO).exits(1).says("already a mission m");
}

#[test]
fn a_commit_pushed_to_the_branch_by_hand_is_taken_in_and_nothing_is_ever_forced() {
    let (ours, theirs) = pair(TWO);
    ours.ok(
        "git -C ../origin config receive.denyNonFastForwards true && git -C ../origin config receive.denyDeletes true",
    );
    ours.mission("run").exits(0);
    converge(&[&ours, &theirs]);
    theirs.ok(&format!(
        "git switch -q mission/m && git revert --no-edit -m 1 {} && git push -q origin mission/m",
        ours.changement("a")
    ));
    ours.ok("git switch -q mission/m && touch own && git add own && git commit -qm Own && git switch -q main");
    converge(&[&ours, &theirs]);
    assert_eq!((ours.tickets(), theirs.files("HEAD")), ("a:reverted b:completed".into(), "b own".into()));
    theirs.ok("git switch -q main");

    ours.ok(
        "git mission run && git mission approve && git mission ship --squash && git push -q && git mission revert b",
    );
    converge(&[&ours, &theirs]);
    assert_eq!((theirs.tickets(), theirs.files("mission/m")), ("a:reverted b:reverted".into(), "own".into()));
}

#[test]
fn a_mission_of_two_repositories_travels_only_to_a_clone_that_names_both() {
    let ours = Project::new();
    ours.ok("git clone -q --bare . ../web.git && git clone -q ../web.git ../web && mkdir ../there && git clone -q ../web.git ../there/web");
    ours.publish();
    ours.write(".mission/config.toml", "repos.web.path = '../web'");
    ours.complete("tickets: [{ id: a, run: touch a }, { id: b, repo: web, run: touch b }]");
    ours.sync();
    ours.ok("git clone -q ../origin ../there/repo");
    let theirs = ours.beside("there/repo");
    theirs.mission("sync").exits(1).says("this clone's settings do not name");
    theirs.write(".mission/config.toml", "repos.web.path = '../web'");
    theirs.ok("git mission sync && git mission revert b");
    converge(&[&theirs, &ours]);
    assert_eq!((ours.tickets(), ours.beside("web").files("mission/m")), ("a:completed b:reverted".into(), "".into()));
}

#[test]
fn a_sync_that_is_killed_at_any_point_loses_nothing() {
    let (ours, theirs) = pair("accept: manual\ntickets: [{ id: a, title: A }, { id: b, title: B }]");
    ours.mission("run").exits(3);
    converge(&[&ours, &theirs]);
    ours.ok("git mission accept a && ! git mission run && git mission sync");
    theirs.ok("git mission accept b && ! git mission run --trust && git mission clean && cp -a ../origin ../origin.saved && cp -a .git ../git.saved");
    for point in 1.. {
        theirs.ok("rm -rf .git ../origin && cp -a ../git.saved .git && cp -a ../origin.saved ../origin");
        if theirs.sh(&format!("GIT_MISSION_CRASH_AT={point} git-mission sync")).status == 0 {
            assert!(point > 10);
            break;
        }
        wait_until("git ends", || leftovers(&theirs).is_empty());
        theirs.sync();
        assert_eq!(
            (theirs.tickets(), theirs.beside("origin").files("mission/m")),
            ("a:completed b:completed".into(), "a b".into()),
            "{point}"
        );
    }
}

/// `SYNC_SEEDS` sets how many.
#[test]
fn three_clones_with_random_offline_work_end_alike_whatever_the_order() {
    const MOVES: [&str; 14] = [
        "run --trust",
        "run --trust -j1",
        "run --trust",
        "accept T",
        "accept T",
        "reject T",
        "skip T",
        "retry T",
        "revert T",
        "reapply T",
        "pause",
        "resume",
        "decide conflict ours",
        "decide conflict theirs",
    ];
    let plan = "tickets: [{ id: a, title: A, accept: manual }, { id: b, run: echo $MISSION_RUN >> shared, accept: manual }, { id: c, needs: a, title: C }, { id: d, run: echo d >> shared }]";
    for seed in 0..std::env::var("SYNC_SEEDS").map_or(4, |count| count.parse().unwrap()) {
        let (mut rng, (first, second)) = (fastrand::Rng::with_seed(seed), pair(plan));
        let third = first.teammate("third");
        third.sync();
        let (mut clones, mut script, mut comments) = ([&first, &second, &third], String::new(), 0);
        for _ in 0..36 {
            let (at, ticket) = (rng.usize(..3), rng.choice(["a", "b", "c", "d"]).unwrap());
            let words = match rng.u8(..12) {
                0..3 => "sync".to_owned(),
                3 => format!("comment {ticket} remark{}", {
                    comments += 1;
                    comments
                }),
                4 if rng.bool() => {
                    format!("plan --file - <<END\ntitle: Title {}\n{plan}\nEND\ngit mission approve", rng.u8(..3))
                }
                _ => rng.choice(MOVES).unwrap().replace('T', ticket),
            };
            script += &format!("{at}: {words}\n");
            let ran = clones[at].mission(&words);
            assert!(
                ran.status == 0 || words != "sync" && [1, 3].contains(&ran.status),
                "seed {seed}:\n{script}{ran:?}"
            );
        }
        let listed = |clone: &Project, list, field| {
            clone.listed(list, &[field]).split_whitespace().map(str::to_owned).collect::<Vec<_>>()
        };
        let runs: Vec<_> = clones.iter().flat_map(|clone| listed(clone, "runs", "id")).collect();
        let landed: Vec<_> = clones.iter().flat_map(|clone| listed(clone, "changements", "commit")).collect();
        rng.shuffle(&mut clones);
        eprintln!("seed {seed}:\n{script}");
        converge(&clones);
        let all = listed(&first, "runs", "id");
        assert!(runs.iter().all(|run| all.contains(run)));
        assert_eq!(first.json("plan")["comments"].as_array().unwrap().len(), comments);
        landed.iter().for_each(|commit| drop(first.ok(&format!("git merge-base --is-ancestor {commit} mission/m"))));
        // The record tells the truth about the tree.
        let applied = first.listed("changements", &["ticket", "state"]);
        for ticket in ["a", "c"] {
            assert_eq!(
                first.files("mission/m").split(' ').any(|it| it == ticket),
                applied.contains(&format!("{ticket}:applied")),
                "{applied}"
            );
        }
    }
}

#[test]
fn a_secret_in_work_that_came_too_late_stays_at_home_whoever_syncs() {
    let (ours, theirs) = pair("accept: manual\ntickets: { id: a, steps: [gate: Go, run: echo x$MY_TOKEN > a] }");
    ours.mission("run").exits(3);
    converge(&[&ours, &theirs]);
    ours.ok("git mission accept a && ! MY_TOKEN=QXZJKQ-hidden git mission run");
    theirs.ok("git mission accept a && ! git mission run --trust");
    converge(&[&theirs, &ours]);
    ours.sh("git -C ../origin cat-file --batch-all-objects --batch | grep -a QXZJKQ").exits(1);
}

#[test]
fn work_that_was_taken_off_the_branch_does_not_come_back_through_a_new_clone() {
    let (ours, _) = pair(TWO);
    ours.ok("git mission run && git mission sync && git branch -f mission/m main");
    ours.sync().says("has another history, and stays");
    let new = ours.teammate("new");
    new.ok("git branch mission/m origin/mission/m");
    converge(&[&new, &ours]);
    assert_eq!((new.tickets(), new.files("mission/m")), ("a:reverted b:reverted".into(), "".into()));
}

#[test]
fn a_branch_or_a_mission_that_the_mirror_will_not_take_holds_up_no_other_record() {
    let (ours, theirs) = pair(TWO);
    ours.ok("git mission run && touch ../origin/refs/heads/mission/m.lock");
    ours.sync().says("m  pushed").says("could not push");
    ours.ok("rm ../origin/refs/heads/mission/m.lock && git push -qf origin $(git commit-tree -m Other main^{tree}):refs/heads/mission/m");
    theirs.sync();
    assert_eq!(theirs.files("mission/m"), "a b");
    write(&ours.outside("origin/hooks/pre-receive"), "#!/bin/sh\n! grep refs/missions/m/");
    ours.ok("git mission comment a More && git mission new --file ../plan.yaml --id n");
    ours.mission("sync").exits(1).says("n  pushed").says("m: could not push");
}

#[test]
fn commits_of_the_base_that_were_never_pushed_go_along_only_if_asked() {
    let project = Project::new();
    project.publish();
    project.commit("private", "");
    project.complete("tickets: { id: a, run: touch a }");
    project.mission("sync").exits(1).says("1 commit of main that you have not pushed").says("sync --carry");
    assert_eq!(project.ok("git ls-remote --refs origin | cut -f2"), "refs/heads/main");
    project.ok("git mission sync --carry; git mission revert a; git mission sync");
}

#[test]
fn unpushed_commits_that_were_merged_in_by_hand_stay_at_home_too() {
    for work in ["git mission run", "true"] {
        let project = Project::new();
        project.publish();
        project.approve("tickets: { id: a, run: touch a }");
        project.ok(work);
        project.commit("private", "");
        project.ok("git mission sync; git switch -q mission/m; git merge -q --no-edit main; git switch -q main");
        project.mission("sync").exits(1).says("1 commit of main that you have not pushed");
        project.mission("ship --pr --draft").exits(1).says("1 commit of main that you have not pushed");
    }
}

#[test]
fn a_merge_by_hand_reaches_the_mirror() {
    let project = Project::new();
    project.publish();
    project.complete("tickets: { id: a, run: touch a }");
    project.ok("git mission approve; git mission sync; git merge -q mission/m; git push -q origin main");
    project.sync().says("shipped");
}

#[test]
fn a_fetch_in_the_middle_of_a_push_is_made_again() {
    let ours = Project::new();
    ours.publish();
    ours.approve("tickets: { id: a, run: touch a, accept: manual }");
    ours.mission("run").exits(3);
    ours.sync();
    let (origin, theirs) = (ours.beside("origin"), ours.teammate("theirs"));
    let work = origin.ok("git rev-parse refs/missions/m/work; git update-ref -d refs/missions/m/work");
    let script = format!("#!/bin/sh\ngit upload-pack \"$1\"; git -C \"$1\" update-ref refs/missions/m/work {work}\n");
    write(&ours.outside("bin/late"), &script);
    theirs.ok("git config remote.origin.uploadpack late; git mission sync");
    theirs.mission("diff a").exits(0).says("new file");
}
