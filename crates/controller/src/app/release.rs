//! The manifests of one commit, kept so that drift can be repaired without Git.

use std::path::{Path, PathBuf};

use tempfile::TempDir;
use trueup_core::record::Revision;
use trueup_core::{Document, Fault, LAMBDA_GROUP, Problems};
use trueup_engine::{App, Approver, Manifests, Outcome};
use trueup_lambda::Source;
use trueup_source::Confinement;

use crate::git::Checkout;

pub(super) struct Release {
    pub(super) commit: String,
    pub(super) path: String,
    /// `None` if only the record has them.
    documents: Option<Vec<Document>>,
    root: Option<PathBuf>,
    /// Kept only if there may be code to package.
    _files: Option<TempDir>,
}

impl Release {
    /// Blocks.
    pub(super) fn load(checkout: Checkout, path: String, age_keys: &str) -> Result<Self, Problems> {
        let confinement = Confinement::new(checkout.files.path(), age_keys)?;
        let documents = trueup_source::load_confined(Path::new(&path), &confinement)?;
        let has_code = documents.iter().any(|document| document.group() == LAMBDA_GROUP);
        Ok(Self {
            commit: checkout.commit,
            path,
            documents: Some(documents),
            root: Some(confinement.root().into()),
            _files: has_code.then_some(checkout.files),
        })
    }

    /// What was applied before a restart, for as long as Git cannot give it. It lacks Secrets' values and local code.
    pub(super) fn recorded((commit, path): (String, String)) -> Self {
        Self { commit, path, documents: None, root: None, _files: None }
    }

    pub(super) fn is_from_git(&self) -> bool {
        self.documents.is_some()
    }

    pub(super) async fn apply(&self, engine: &App, approver: &dyn Approver) -> Result<Outcome, Problems> {
        let Some(documents) = &self.documents else {
            // A repair that was cut short leaves an incomplete revision of the same manifests.
            let stands = |last: &Revision| last.complete || last.commit.as_ref() == Some(&self.commit);
            let last = engine.history().await?.pop().filter(stands);
            let last =
                last.ok_or_else(|| Fault::new("the last apply did not finish, and needs its commit to go on"))?;
            return engine.rollback(Some(last.number), approver).await;
        };
        engine.apply(Manifests::Documents(documents.clone()), approver).await
    }

    pub(super) fn source(&self) -> Source {
        Source::Repository(self.root.clone())
    }
}

/// A commit id as people read it.
pub(super) fn short(commit: &str) -> &str {
    commit.get(..8).unwrap_or(commit)
}
