//! Folders that manifests name as Lambda code. What is in them is not input, even inside a folder that is.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use trueup_core::{Document, LAMBDA_GROUP};

use crate::walk::Found;

/// By their real paths.
#[derive(Default)]
pub(crate) struct CodeFolders {
    /// They hold only code.
    pure: HashSet<PathBuf>,
    /// They also hold the manifest that names them, as with `path: .`, and so perhaps others.
    mixed: HashSet<PathBuf>,
}

impl CodeFolders {
    pub(crate) fn learn(&mut self, documents: &[Document]) {
        for (folder, manifest_folder) in documents.iter().filter_map(named_folder) {
            if manifest_folder.starts_with(&folder) { &mut self.mixed } else { &mut self.pure }.insert(folder);
        }
    }

    /// Whether the walk entered a pure code folder on its way here.
    pub(crate) fn hide(&self, found: &Found) -> bool {
        found.trail.iter().any(|folder| self.pure.contains(folder.as_ref()))
    }

    pub(crate) fn mix_with(&self, found: &Found) -> bool {
        found.trail.iter().any(|folder| self.mixed.contains(folder.as_ref()))
    }
}

/// The real paths of the code that a document names, and of the document's own folder.
fn named_folder(document: &Document) -> Option<(PathBuf, PathBuf)> {
    let body = (document.group() == LAMBDA_GROUP).then(|| document.body.open())?;
    let spec = &body["spec"];
    let path = spec["code"]["path"].as_str().or(spec["content"]["path"].as_str())?;
    let directory: &Path = document.origin.directory.as_deref()?;
    Some((directory.join(path).canonicalize().ok()?, directory.canonicalize().ok()?))
}
