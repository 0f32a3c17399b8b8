//! What the runner asks of the machine that it runs on: to show a notification, and to stay awake.

use super::{Dialogue, command};

/// The default for `notify`. The text reaches each program as an argument, never as code.
pub const NOTIFY_DESKTOP: &str = if cfg!(target_os = "macos") {
    r#"osascript -e 'on run argv' -e 'display notification (item 2 of argv) with title (item 1 of argv)' -e 'end run' "git mission: $MISSION_ID" "$MISSION_MESSAGE""#
} else {
    r#"test -z "$DISPLAY$WAYLAND_DISPLAY" || notify-send -- "git mission: $MISSION_ID" "$(printf %s "$MISSION_MESSAGE" | tr '<>' '[]')""#
};

/// Keeps the machine from sleeping, where it can, until this is dropped or the runner dies.
pub struct Awake {
    _holder: Option<Dialogue>,
}

impl Awake {
    pub fn keep() -> Self {
        let (program, arguments): (_, &[&str]) = match cfg!(target_os = "macos") {
            true => ("caffeinate", &["-i"]),
            false => ("systemd-inhibit", &["--what=idle:sleep", "--who=git mission", "--why=A mission is running"]),
        };
        let mut holder = command(program);
        // `cat` lasts until its input closes.
        holder.args(arguments).arg("cat");
        Self { _holder: Dialogue::start(holder).ok() }
    }
}
