//! The rules for a target that works for one namespace among others, whose manifests cannot be trusted.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde_json::Value;
use trueup_core::reference::{self, Part};
use trueup_core::{Fault, FieldPath, LAMBDA_GROUP, ObjectId};
use trueup_engine::{Admission, locked};

use crate::api::{Op, Result};
use crate::arn::Name;
use crate::job::Job;
use crate::observed::Observed;
use crate::{kinds, tags};

/// Where a tenant's manifests come from.
#[derive(Clone, Debug)]
pub enum Source {
    /// A repository, with the real path of its checkout if there is one. No code outside that may be packaged.
    Repository(Option<PathBuf>),
    /// A resource in a cluster. It has no files, and the Lambda resources that it names are in the cluster too.
    Cluster,
}

pub(crate) struct Tenant {
    pub(crate) source: Source,
    /// The functions, by region and name, that this run has found to be no other namespace's.
    cleared: Mutex<BTreeSet<(String, String)>>,
}

impl Tenant {
    pub(crate) fn new(source: Source) -> Self {
        Self { source, cleared: Mutex::default() }
    }

    /// A path that is missing and one that is out of bounds look the same, so that nothing is learnt of the host.
    pub(crate) fn check_path(&self, directory: Option<&Path>, name: &str) -> Result<(), Fault> {
        let real = directory.and_then(|directory| directory.join(name).canonicalize().ok());
        match &self.source {
            Source::Repository(Some(root)) if real.is_some_and(|real| real.starts_with(root)) => Ok(()),
            Source::Repository(None) if directory.is_none() => Ok(()),
            Source::Repository(_) => Err(Fault::new("the code's path names nothing inside the repository")),
            Source::Cluster => Err(Fault::new("a resource in a cluster cannot take its code from a path")
                .at(FieldPath::of("spec"))
                .hint("use s3Bucket and s3Key, imageURI or zipFile")),
        }
    }

    /// Aliases, versions, URLs and mappings show no owner, or hang on another resource: the function's decides.
    pub(crate) async fn check(&self, job: &Job<'_>, live: Option<&Observed>) -> Result<()> {
        let own = live.and_then(|live| live.mark.as_ref()?.namespace());
        ensure_own(job, own, "it")?;
        let specs = job.manifests.iter().map(|body| &body["spec"]).chain(live.map(|live| &live.spec));
        let named = specs.filter_map(|spec| spec["functionName"].as_str()).map(|name| Name::parse(name).name);
        let recorded = matches!(job.kind.name(), "Alias" | "Version" | "FunctionURLConfig").then(|| job.name());
        let functions: BTreeSet<_> = named.chain(recorded).filter(|name| is_function_name(name)).collect();
        for function in functions {
            self.check_function(job, function).await?;
        }
        Ok(())
    }

    async fn check_function(&self, job: &Job<'_>, function: &str) -> Result<()> {
        let key = (job.receipt.at.region.clone(), function.to_owned());
        if locked(&self.cleared).contains(&key) {
            return Ok(());
        }
        let Some(reply) = job.find(Op::GetFunction.on(function)).await? else { return Ok(()) };
        if !reply["TagsError"].is_null() {
            return Err(Fault::new(format!("the tags that say whose the function {function} is cannot be read")).into());
        }
        ensure_own(job, tags::namespace_in(&reply["Tags"]), &format!("the function {function}"))?;
        locked(&self.cleared).insert(key);
        Ok(())
    }
}

fn ensure_own(job: &Job<'_>, owner: Option<&str>, what: &str) -> Result<(), Fault> {
    match owner {
        Some(owner) if owner != job.run.app.namespace => {
            Err(Fault::new(format!("{what} belongs to another namespace")).at(FieldPath::of("spec")))
        }
        _ => Ok(()),
    }
}

/// A value that is not known yet is no name, and is checked once it is known.
fn is_function_name(name: &str) -> bool {
    !name.is_empty() && !crate::wanted::is_placeholder(name)
}

/// Lets the references of a resource in a cluster name the Lambda resources beside it.
pub(crate) fn admit_neighbours(body: &mut Value, admission: &mut Admission, namespace: &str) {
    let templates = FieldPath::of_strings(body, reference::is_template).into_iter();
    let parsed: Vec<_> = templates.filter_map(|(path, text)| Some((path, reference::parse(text).ok()?))).collect();
    for (path, parts) in parsed {
        let spell = |part: Part| match part {
            Part::Text(text) => reference::escape(&text),
            Part::Reference(mut to) => {
                let object = &mut to.object;
                if object.group.as_deref().is_none_or(|it| it == LAMBDA_GROUP) && kinds::named(&object.kind).is_ok() {
                    let namespace = object.namespace.as_deref().unwrap_or(namespace);
                    admission.outside.push(ObjectId::new(LAMBDA_GROUP, &object.kind, namespace, &object.name));
                    object.group = Some(LAMBDA_GROUP.into());
                }
                to.to_string()
            }
        };
        path.set(body, Value::String(parts.into_iter().map(spell).collect()));
    }
}
