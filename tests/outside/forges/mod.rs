//! Pull requests, issues and CI: a real Gitea, real CI runners, and stand-ins for the services that cannot run here.

mod gitea;
mod hosted;
mod stand_in;
mod workflows;

use crate::support::Project;

/// A lead that plans two tickets, and a third once a comment asks for it, and a worker that writes its ticket's file.
pub fn with_a_crew(project: &Project) {
    let script = r#"case $MISSION_ROLE in
        requirements) echo 'requirements: { criteria: { id: R1, text: It greets. } }' > $MISSION_OUTPUT;;
        tickets) grep -q 'Wave too' $MISSION_PROMPT && more=', { id: wave, title: Wave, verify: test -f wave }'
            echo "tickets: [{ id: greet, title: Greet, covers: R1, verify: test -f greet, estimate: { tokens: 5000 } },
                { id: bow, title: Bow, needs: greet, verify: test -f bow }$more]" > $MISSION_OUTPUT;;
        *) env > $SIGNALS/env; git config --list >> $SIGNALS/env
            for _ in shell keeper runner; do
                parent=$(ps -o ppid= -p ${parent:-$$} | xargs); cat /proc/$parent/environ >> $SIGNALS/env 2>/dev/null || true
            done
            test $MISSION_TICKET != wave || answer=$(git mission worker ask 'Which hand, @everyone?')
            echo "$answer" > $MISSION_TICKET;;
        esac"#;
    project.worker(script, "lead = 'script'");
}

/// Neither a worker nor the repository has seen it.
#[track_caller]
pub fn assert_unseen(project: &Project, token: &str) {
    let seen = String::from_utf8_lossy(&std::fs::read(project.outside("signals/env")).unwrap()).into_owned();
    assert_eq!((seen.contains("MISSION_TICKET"), seen.contains(token)), (true, false));
    project
        .sh(&format!(
            "(git cat-file --batch-all-objects --batch; find .git/git-mission -type f | xargs cat) | grep -a {token}"
        ))
        .exits(1);
}
