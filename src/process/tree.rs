//! The processes below one process, as Linux shows them. Elsewhere there seem to be none.

use std::collections::HashMap;
use std::time::Duration;

use rustix::process::Pid;

pub(super) struct Process {
    pub id: Pid,
    /// With that of the children that it has waited for.
    pub processor_time: Duration,
}

pub(super) fn descendants(root: Pid) -> Vec<Process> {
    let mut children: HashMap<i32, Vec<Process>> = HashMap::new();
    for (parent, process) in std::fs::read_dir("/proc").into_iter().flatten().filter_map(|entry| read(&entry.ok()?)) {
        children.entry(parent).or_default().push(process);
    }
    let mut found = children.remove(&root.as_raw_pid()).unwrap_or_default();
    let mut at = 0;
    while let Some(process) = found.get(at) {
        found.extend(children.remove(&process.id.as_raw_pid()).unwrap_or_default());
        at += 1;
    }
    found
}

fn read(entry: &std::fs::DirEntry) -> Option<(i32, Process)> {
    let id = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
    let stat = std::fs::read(entry.path().join("stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    // The name comes before these, in brackets, and may hold anything.
    let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
    let hundredths: u64 = fields.get(11..15)?.iter().filter_map(|field| field.parse::<u64>().ok()).sum();
    Some((fields[1].parse().ok()?, Process { id, processor_time: Duration::from_millis(10 * hundredths) }))
}
