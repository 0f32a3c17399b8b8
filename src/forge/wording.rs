//! A pull request's title and body, in which what people have written on the forge stays.

use serde_json::{Value, json};

use super::{Kind, MARK, Proposal, text_of};

/// GitHub takes 65,536 characters, and the others more.
const LONGEST_BODY: usize = 60_000;

/// GitLab and Gitea know a draft by one of these before its title, in any case.
const DRAFT_MARKS: [&str; 5] = ["draft:", "[draft]", "(draft)", "wip:", "[wip]"];

impl Kind {
    /// `open` is the pull request as the forge has it, or null.
    pub(super) fn wording(self, proposal: &Proposal<'_>, open: &Value, is_a_draft: bool) -> Value {
        let title = match open["title"].as_str().filter(|_| !proposal.renames) {
            Some(title) if self == Self::Github => title.to_owned(),
            Some(title) => unmarked(title).to_owned(),
            None => proposal.title.to_owned(),
        };
        let prefix = match self {
            Self::Gitlab if is_a_draft => "Draft: ",
            Self::Gitea if is_a_draft => "WIP: ",
            _ => "",
        };
        let key = if self == Self::Gitlab { "description" } else { "body" };
        json!({ "title": format!("{prefix}{title}"), key: body(proposal.body, &text_of(&open[key])) })
    }
}

fn unmarked(title: &str) -> &str {
    let mark = DRAFT_MARKS.iter().find(|it| title.get(..it.len()).is_some_and(|start| start.eq_ignore_ascii_case(it)));
    mark.map_or(title, |mark| title[mark.len()..].trim_start())
}

/// Replaces what stands between our two marks. Without both, all that is there is someone else's.
fn body(ours: &str, there: &str) -> String {
    let (start, end) = (format!("{MARK}: start of what each update replaces -->"), format!("{MARK}: end -->"));
    let around = there.rsplit_once(&start).and_then(|(before, rest)| Some((before, rest.split_once(&end)?.1)));
    let (before, after) = around.unwrap_or((there, ""));
    let room = LONGEST_BODY.saturating_sub(before.len() + after.len());
    let (ours, rest) = match ours.len() > room {
        true => {
            let lines = ours[..ours.floor_char_boundary(room)].rsplit_once('\n').unwrap_or_default().0;
            (lines, "The rest is too long to show here.")
        }
        false => (ours, ""),
    };
    let parts = [before, &start, ours, rest, &end, after].map(|part| part.trim_matches(['\r', '\n']));
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_update_replaces_only_its_own_part_however_the_rest_was_edited() {
        let edited = format!("Above\r\n{}\r\n\r\n    below\r\n", body("Old", ""));
        assert_eq!(body("New", &edited), format!("Above\n\n{}\n\n    below", body("New", "")));
        let half_erased = body("Old", "").replace("end -->", "Mine");
        assert_eq!(body("New", &body("Next", &half_erased)), format!("{half_erased}\n\n{}", body("New", "")));
        let cut = body(&"é\n".repeat(LONGEST_BODY), &"x".repeat(20_000));
        assert!(cut.len() < LONGEST_BODY + 200 && cut.contains("é\n\nThe rest is too long"));
    }
}
