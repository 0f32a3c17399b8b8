//! What validation has kept: each check's output, and the files that it declares.

use serde::Serialize;

use crate::actions::Workspace;
use crate::error::{Error, Result};
use crate::model::{BlobId, Evidence, text};
use crate::store::Preview;

#[derive(Serialize)]
pub struct ArtifactView {
    /// Its place in the list, from 1.
    pub number: usize,
    pub check: String,
    pub passed: bool,
    /// `None` for the check's output.
    pub path: Option<String>,
    pub bytes: u64,
    #[serde(skip)]
    content: Content,
}

enum Content {
    Output(String),
    File(BlobId),
}

impl Workspace {
    pub fn artifacts(&self, preview: &Preview) -> Result<Vec<ArtifactView>> {
        let mut all = Vec::new();
        for seen @ Evidence { name, output, artifacts, .. } in &super::review::validation(preview)? {
            let files =
                artifacts.iter().map(|file| (Some(file.path.clone()), file.bytes, Content::File(file.blob.clone())));
            for (path, bytes, content) in
                [(None, output.len() as u64, Content::Output(output.clone()))].into_iter().chain(files)
            {
                all.push(ArtifactView {
                    number: all.len() + 1,
                    check: name.clone(),
                    passed: seen.passed(),
                    path,
                    bytes,
                    content,
                });
            }
        }
        Ok(all)
    }

    /// By its number, its path, or for an output its check's name.
    pub fn artifact(&self, preview: &Preview, typed: &str) -> Result<Vec<u8>> {
        let mut all = self.artifacts(preview)?;
        all.retain(|it| it.number.to_string() == typed || it.path.as_ref().unwrap_or(&it.check) == typed);
        let reason = match &all[..] {
            [ArtifactView { content: Content::Output(output), .. }] => return Ok(output.clone().into()),
            [ArtifactView { content: Content::File(blob), .. }] => return self.repo.blob(blob),
            [] => format!("there is no artifact `{typed}`"),
            _ => format!("`{typed}` could mean {}", text::list(all.iter().map(|it| it.number.to_string()), "or")),
        };
        Err(Error::new(reason).command("git mission artifacts"))
    }
}
