//! After shipping: `why`, and backing out one ticket.

use crate::support::Project;

fn shipped(method: &str) -> Project {
    let project = Project::new();
    project.worker("echo $MISSION_TICKET > $MISSION_TICKET; git mission worker usage --tokens 1234 --usd 0.5", "");
    project.complete(
        "requirements: { criteria: { id: R1, text: There is an a., check: test -f a } }
tickets: [{ id: a, title: Make a, covers: R1, verify: test -s a }, { id: b, title: Make b }]",
    );
    project.mission("why a:1 --rev mission/m").exits(0).says("nobody yet");
    project.ok(&format!("git mission approve && git mission ship --{method} --delete-branch --remove-lanes"));
    project.ok("git reflog expire --expire=now --all && git gc -q --prune=now");
    project
}

#[test]
fn a_line_leads_to_its_work_however_it_was_shipped_and_moved() {
    for method in ["merge", "squash"] {
        let project = shipped(method);
        project.ok("mkdir deep && git mv a deep/a && git commit -qm Move");
        let why = project.sh("cd deep && git mission why a:1").exits(0);
        for words in [
            "a  Make a",
            "R1  There is an a.  check passed",
            "test -s a",
            "script",
            "$0.50",
            "Tester <",
            project
                .listed("changements", &["commit"])
                .split(' ')
                .map(|it| &it[..8])
                .find(|it| why.out.contains(it))
                .unwrap(),
        ] {
            assert!(why.out.contains(words), "{words}\n{}", why.out);
        }
        project.mission("why README:1").exits(0).says("No mission's ticket");
        project.sh("echo more >> b && git mission why b:2").exits(0).says("not committed");
        project.mission("why b").exits(1).says("FILE:LINE");
        project.mission("why b:9").exits(1);
    }
}

#[test]
fn one_ticket_is_backed_out_of_todays_base_after_a_squash_and_a_gc() {
    let project = shipped("squash");
    project.commit("later", "");
    project.mission("reapply a").exits(1).says("m is completed: ").says("start a new mission");
    project.ok("git mission revert b && git mission run && git mission approve && git mission ship --squash");
    assert_eq!(project.files("main"), "a later");
}

#[test]
fn a_revert_that_conflicts_after_shipping_is_made_by_hand_on_the_base() {
    let project = shipped("squash");
    project.commit("b", "changed");
    let hint = project.mission("revert b").exits(1).err;
    let by_hand = hint.lines().last().unwrap().trim();
    project.ok(&format!("{{ {by_hand}; }} || {{ git rm -q b && git -c core.editor=true revert --continue; }}"));
    assert_eq!((project.files("main"), project.tickets()), ("a".into(), "a:completed b:reverted".into()));
}
