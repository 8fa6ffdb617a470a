//! Loading and packaging, on real files.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod errors;
mod files;
mod like_kubectl;
mod package;
mod resaved;

use std::fs;

use serde_json::Value;
use tempfile::TempDir;
use trueup_core::{Document, Problems};

/// The three lines that make a map a manifest.
const HEAD: &str = "apiVersion: x/v1\nkind: K\nmetadata: {name: a}\n";

/// Loads one file with this content.
fn read(content: impl AsRef<[u8]>) -> Result<Vec<Document>, Problems> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, content).unwrap();
    trueup_source::load(&[file.path().into()])
}

fn bodies(documents: Vec<Document>) -> Vec<Value> {
    documents.into_iter().map(|document| document.body.parse()).collect()
}

/// A new folder that holds these files, written in this order.
fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    folder
}
