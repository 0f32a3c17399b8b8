//! The mission page, with 2,000 tickets of which half are done.

use crate::measure::{median, print, time};
use crate::plans;
use crate::support::{Background, Project};

pub struct Site {
    pub server: Background,
    agent: ureq::Agent,
    address: String,
    key: String,
}

impl Site {
    pub fn open(project: &Project) -> Self {
        let (server, agent): (_, ureq::Agent) =
            (project.background("web"), ureq::Agent::config_builder().proxy(None).build().into());
        server.wait_for("\n");
        let printed = server.printed();
        let (address, pass) = printed.trim().split_once("#key=").expect("it prints its address");
        let key = agent.post(format!("{address}enter")).send(pass).unwrap().body_mut().read_to_string().unwrap();
        Self { server, agent, address: address.into(), key }
    }

    /// Gives the page's stamp.
    pub fn get(&self, path: &str, stamp: &str) -> String {
        let request = self.agent.get(format!("{}{path}", self.address));
        let mut answer = request.header("x-key", &self.key).header("x-stamp", stamp).call().unwrap();
        assert!(answer.body_mut().read_to_string().unwrap().contains("<h1>"));
        answer.headers()["x-stamp"].to_str().unwrap().to_owned()
    }
}

pub fn rows() {
    let project = Project::new();
    plans::half_done(&project, 2000);
    plans::pack(&project);
    let site = Site::open(&project);
    let get = |path: &str, stamp: &str| site.get(path, stamp);
    let pages =
        ["overview", "plan", "ticket&id=t5", "changes", "review", "history", "history&search=t77", "chat", "ship"];
    let pages = pages.map(|page| format!("mission=m&page={page}"));
    for place in pages.iter().map(String::as_str).chain(["page=missions", "page=decisions"]) {
        if place.contains("search") {
            // A person opens the history, and then types.
            std::thread::sleep(std::time::Duration::from_millis(500));
        }
        let first = time(|| get(&format!("page?{place}"), ""));
        let took = median((0..9).map(|_| time(|| get(&format!("page?{place}"), ""))).collect());
        print(place, &format!("{took:.1?}, at first {first:.1?}"), "", "under 100 ms");
    }
    let change = |_| {
        let stamp = get("page?mission=m", "");
        std::thread::scope(|scope| {
            let news = scope.spawn(|| get("news?mission=m", &stamp));
            project.mission("comment t5 Look").exits(0);
            time(|| news.join().unwrap())
        })
    };
    print(
        "from a command's end to the new overview",
        &format!("{:.1?}", median((0..9).map(change).collect())),
        "",
        "under 250 ms",
    );
    let peak = project.ok(&format!("awk '/VmHWM/ {{ print int($2 / 1024) }}' /proc/{}/status", site.server.id()));
    print("the server's peak memory", &format!("{peak} MB"), "", "under 60 MB");
}
