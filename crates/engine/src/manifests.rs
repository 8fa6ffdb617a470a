//! What an app should be: files that are yet to be read, or documents that have been.

use std::path::PathBuf;

use trueup_core::{Document, Fault, Problems, Side};

use crate::App;
use crate::plan::{Input, side_of};

/// An app's manifests.
pub enum Manifests {
    /// Files and folders, where `-` is standard input. The cluster is read while they are.
    Files(Vec<PathBuf>),
    /// Documents that have been read.
    Documents(Vec<Document>),
}

/// The Git commit that manifests come from.
#[derive(Clone, Debug)]
pub enum Commit {
    /// There is none to name.
    Unknown,
    /// This one.
    Known(String),
    /// The one that this file or folder is checked out at. Git is asked only if something changes.
    Of(PathBuf),
}

impl Commit {
    pub(crate) fn id(&self) -> Option<String> {
        match self {
            Self::Unknown => None,
            Self::Known(id) => Some(id.clone()),
            Self::Of(path) => trueup_source::commit_of(path),
        }
    }
}

impl App {
    /// Calls `on_cluster_object`, from any thread, as soon as a file turns out to hold an object for the cluster.
    pub(crate) async fn read(
        &self,
        manifests: Manifests,
        on_cluster_object: impl Fn() + Send + Sync + 'static,
    ) -> Result<Input, Problems> {
        let lambda_in_cluster = self.settings.lambda_in_cluster;
        let paths = match manifests {
            Manifests::Documents(documents) => return Input::new(documents, lambda_in_cluster),
            Manifests::Files(paths) => paths,
        };
        let loading = tokio::task::spawn_blocking(move || {
            trueup_source::load_watched(&paths, &|head| {
                if head.name.is_string() && side_of(head, lambda_in_cluster) == Some(Side::Cluster) {
                    on_cluster_object();
                }
            })
        });
        let loaded = self.cancel.run_until_cancelled(loading).await.ok_or_else(Fault::interrupted)?;
        Input::new(loaded.map_err(|_| Fault::panicked())??, lambda_in_cluster)
    }
}
