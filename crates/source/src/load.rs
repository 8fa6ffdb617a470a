//! Reads all of a run's input.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;
use trueup_core::{Document, Fault, Head, Location, Problem, Problems};

use crate::code::CodeFolders;
use crate::confine::Confinement;
use crate::kustomize;
use crate::manifest::{Context, Manifests};
use crate::text::Text;
use crate::walk::{Found, Source, Walk};
use crate::yaml::AliasBudget;

/// The manifests in these files and folders, where `-` is standard input, or everything that is wrong with them.
///
/// Documents come in the order of the arguments, then of paths. Blocks, and uses every core.
pub fn load(inputs: &[PathBuf]) -> Result<Vec<Document>, Problems> {
    load_watched(inputs, &|_| {})
}

/// As [`load`], and shows `watcher` each document's head once it is parsed, from any thread and before any check.
///
/// That lets a caller start connecting to a server while the rest is read.
pub fn load_watched(inputs: &[PathBuf], watcher: &(dyn Fn(&Head) + Sync)) -> Result<Vec<Document>, Problems> {
    load_all(inputs, &Context { budget: AliasBudget::default(), watcher, confinement: None })
}

/// As [`load`], for one path of a repository that is not trusted. Files are named from the repository's root.
pub fn load_confined(path: &Path, confinement: &Confinement) -> Result<Vec<Document>, Problems> {
    let missing = || Fault::new(format!("the path {} names nothing inside the repository", path.display()));
    let context = Context { budget: AliasBudget::default(), watcher: &|_| {}, confinement: Some(confinement) };
    let inputs = [confinement.resolve(path).ok_or_else(missing)?];
    // On a thread of its own, so that one repository's slow program holds up no other's load.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().map_err(Fault::new)?;
    pool.install(|| load_all(&inputs, &context))
}

fn load_all(inputs: &[PathBuf], context: &Context<'_>) -> Result<Vec<Document>, Problems> {
    let (mut walk, mut code) = (Walk::new(inputs), CodeFolders::default());
    let mut files = Vec::new();
    while let Some(level) = walk.next_level(|found| code.hide(found)) {
        let level: Vec<_> = level.into_par_iter().map(|(found, source)| Loaded::new(found, source, context)).collect();
        level.iter().for_each(|file| code.learn(&file.manifests.documents));
        files.extend(level);
    }
    files.sort_by(|a, b| a.found.cmp(&b.found));

    let mut all = Manifests::default();
    files.into_iter().filter(|file| file.counts(&code)).for_each(|file| all.append(file.manifests));
    Problems(all.problems).or(all.documents)
}

struct Loaded {
    found: Found,
    manifests: Manifests,
    /// It was read, and nothing in it suggests a manifest.
    is_other_data: bool,
}

impl Loaded {
    fn new(found: Found, source: Source, context: &Context<'_>) -> Self {
        let shown = context.confinement.map_or(&*found.path, |confinement| confinement.shown(&found.path));
        let name: Arc<str> =
            if matches!(source, Source::Stdin) { "stdin".into() } else { shown.to_string_lossy().into() };
        match read(&found, source, name.clone(), context.confinement) {
            Ok(text) => {
                let is_other_data = !text.mentions("apiVersion");
                Self { found, manifests: Manifests::of(&Arc::new(text), context), is_other_data }
            }
            Err(fault) => {
                let manifests = Problem::at(Location { file: name, line: None }, fault).into();
                Self { found, manifests, is_other_data: false }
            }
        }
    }

    /// Where other files are to be expected, only those that look like manifests count: to skip one would delete
    /// its objects.
    fn counts(&self, code: &CodeFolders) -> bool {
        let among_other_files = self.found.is_hidden() || code.mix_with(&self.found);
        !(code.hide(&self.found) || among_other_files && self.is_other_data)
    }
}

fn read(found: &Found, source: Source, name: Arc<str>, confinement: Option<&Confinement>) -> Result<Text, Fault> {
    let text = match source {
        Source::Kustomization(folder) => return kustomize::build(&folder, confinement),
        Source::Stdin => Text::read(name, Path::new(".").into(), io::stdin().lock()),
        Source::File => File::open(&found.path).and_then(|file| Text::read(name, found.folder().into(), file)),
        Source::Unreadable(error) => Err(error),
    };
    text.map_err(|error| {
        let hint = "check the spelling, the folder that the path is relative to, and any link in it";
        let hint = (error.kind() == io::ErrorKind::NotFound).then(|| hint.into());
        Fault { hint, ..Fault::new(format!("cannot be read: {error}")) }
    })
}
