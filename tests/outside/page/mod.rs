//! The mission page, in Debian's Chromium. With `SHOTS=FOLDER`, it leaves a screenshot of each step there.

use crate::installed;
use crate::support::{Project, leftovers, wait_until, write};

const MARKUP: &str = "<img src=x onerror=alert(1)><b>";

#[test]
fn a_whole_mission_is_driven_from_the_page_and_markup_stays_text() {
    let mut project = Project::new();
    project.agent(&format!("touch a; say 'Done {MARKUP}'; finish"), "");
    project.write("../plan.yaml", "title: Earlier\ntickets: { id: a, title: A }");
    project.ok(
        "git mission new --file ../plan.yaml --id earlier; git mission approve; git mission run; git mission cancel",
    );
    let finding = format!(
        "{{ title: 'Loses rows {MARKUP}', priority: P0, file: api, line: 1, impact: The last row is dropped. }}"
    );
    let verdict = "criteria: [{ id: R1, verdict: met, evidence: I ran it. }]";
    write(&project.outside("signals/review"), &format!("summary: '{MARKUP}'\n{verdict}\nfindings: [{finding}]"));
    let reviewer = "cp $SIGNALS/review $MISSION_OUTPUT; sed -i 's/^findings.*/findings: []/' $SIGNALS/review";
    let worker = format!(
        "test $MISSION_ROLE != chat || exec echo 'It is. {MARKUP}'\n\
         git mission worker usage --tokens 1200\n\
         test $MISSION_TICKET != api || git mission worker ask 'Commas? {MARKUP}' > answer\n\
         echo \"$$ {MARKUP}\" > $MISSION_TICKET"
    );
    project.worker(
        &worker,
        &format!("checks.test = 'echo fine'\nlead = 'script'\nreviewer = 'r'\nworkers.r.command = '''{reviewer}'''"),
    );
    project.write(
        "../plan.yaml",
        &format!(
            "title: Export {MARKUP}\nrequirements: {{ criteria: {{ id: R1, text: Every row is exported. }} }}\ntickets:\n\
             - {{ id: api, title: 'An endpoint {MARKUP}', description: Stream the rows., covers: R1 }}\n\
             - {{ id: docs, title: Document it, needs: api, candidates: 2 }}"
        ),
    );
    project.mission("new --file ../plan.yaml --id m").exits(0);
    let server = project.background("web");
    server.wait_for("\n");
    project.variables.extend(std::env::var("SHOTS").map(|folder| ("SHOTS".to_owned(), folder)));
    let [node, modules, chromium] =
        ["node/bin/node", "node_modules", "bin/chromium"].map(|it| installed(it).display().to_string());
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/outside/page/drive.js");
    let driven = project.sh(&format!(
        "NODE_PATH='{modules}' '{node}' '{script}' '{chromium}' '{}' '{MARKUP}'",
        server.printed().trim()
    ));
    project.mission("cancel");
    let key = driven.exits(0).out.trim().to_owned();
    // Chromium stores some text as UTF-16.
    let on_disk = |text: &str| {
        project.ok(&format!("find ../profile -type f -exec cat {{}} + | tr -d '\\0' | grep -ac {text} || true"))
    };
    assert_eq!((key.len(), on_disk(&key)), (32, "0".into()));
    assert_ne!(on_disk("page=history"), "0");
    assert_eq!((project.state(), project.ok("cat answer")), ("completed".into(), "Semicolons".into()));
    assert_eq!(project.listed("findings", &["state"]), "resolved");
    assert_eq!(project.ok("git branch --list 'mission/*'"), "");
    project.mission("show api").says("Stream").says("In batches?");
    server.signal("INT");
    server.finish().exits(0);
    wait_until("every runner has gone", || leftovers(&project).is_empty());
}
