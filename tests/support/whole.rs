//! One whole mission, to put a kind of repository through.

use super::{Project, write};

/// `top` and `end` change one file at once, so one is merged and its check sees both.
const PLAN: &str = "title: Whole
tickets:
  - { id: top, title: Work, verify: 'grep -q top deep/list && test -z \"$(git status --porcelain)\"' }
  - { id: end, run: echo zend >> deep/list; echo data > new.bin }
  - { id: undone, run: touch undone, needs: top }";
const COMMANDS: &str = "git mission new --id m --file $SIGNALS/plan.yaml; git mission approve; git mission run
    git mission diff; git mission status; git mission revert undone; git mission run; git mission approve; git mission ship --merge
    git mission list; git mission doctor; git mission why --rev HEAD $(git rev-parse --show-cdup)deep/list:1 | grep -q top";

impl Project {
    /// Both scripts run in the shell that types the commands.
    #[track_caller]
    pub fn ships(&self, before: &str, after: &str) {
        self.commit("deep/list", "u\nv\nw\nx\ny\n");
        self.worker("{ echo top; cat deep/list; } > new; mv new deep/list", "");
        write(&self.outside("signals/plan.yaml"), PLAN);
        let shipped = "git ls-tree --full-tree --name-only HEAD new.bin undone; git show HEAD:deep/list";
        let printed = self.ok(&format!("{before}\n{{ {COMMANDS}\n{after}\n}} >&2; {shipped}"));
        assert_eq!(printed, "new.bin\ntop\nu\nv\nw\nx\ny\nzend");
    }
}
