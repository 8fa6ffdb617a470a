//! From documents to a graph: each side checks its own, then core links them all.

use std::collections::BTreeSet;

use trueup_core::graph::Graph;
use trueup_core::link::{Declared, Sources, link};
use trueup_core::{Document, Fault, FieldPath, Head, LAMBDA_GROUP, Problems, Side, group_of, kapp};

use crate::App;
use crate::record::Uses;
use crate::targets::Targets;

/// An app's documents, sorted by where they go.
#[derive(Default)]
pub(crate) struct Input {
    cluster: Vec<Document>,
    aws: Vec<Document>,
    configs: Vec<Document>,
    problems: Problems,
}

impl Input {
    pub(crate) fn new(documents: Vec<Document>, lambda_in_cluster: bool) -> Result<Self, Problems> {
        let mut input = Self::default();
        for document in documents {
            match (side_of(document.body.head(), lambda_in_cluster), unnamed(&document)) {
                (None, _) => input.configs.push(document),
                (_, Some(fault)) => input.problems.push(document.origin.problem(None, fault)),
                (Some(Side::Aws), None) => input.aws.push(document),
                (Some(Side::Cluster), None) => input.cluster.push(document),
            }
        }
        if input.cluster.is_empty() && input.aws.is_empty() {
            return Err(input.problems.or(()).err().unwrap_or_else(|| no_objects().into()));
        }
        Ok(input)
    }

    pub(crate) fn uses(&self) -> Uses {
        Uses { cluster: !self.cluster.is_empty(), aws: !self.aws.is_empty() }
    }

    pub(crate) async fn link(self, app: &App, targets: &Targets) -> Result<Graph, Problems> {
        let Self { cluster, mut aws, configs, mut problems } = self;
        let namespace = app.id.namespace.clone();
        problems.0.extend(super::ack::hand_down(&cluster, &mut aws, &namespace));
        let (mut declared, mut outside) = (Vec::with_capacity(cluster.len() + aws.len()), BTreeSet::new());
        for (side, mut documents) in [(Side::Cluster, cluster), (Side::Aws, aws)] {
            if documents.is_empty() {
                continue;
            }
            targets.connect(app, [side]).await?;
            let admissions = targets.on(side)?.admit(&mut documents, &namespace).await?;
            for (document, admission) in documents.into_iter().zip(admissions) {
                let mut id = document.id(&namespace);
                if admission.cluster_scoped {
                    id = id.cluster_wide();
                }
                admission.faults.into_iter().for_each(|fault| problems.push(document.origin.problem(Some(&id), fault)));
                if let Some(read) = admission.outside.first()
                    && let Err(fault) = targets.connect(app, [Side::Cluster]).await
                {
                    let fault = fault.leading_to(format!("it refers to {read}, which has to be read from a cluster"));
                    problems.push(document.origin.problem(Some(&id), fault));
                }
                outside.extend(admission.outside);
                declared.push(Declared { id, side, document });
            }
        }
        // On a thread of its own, so that this one can go on taking in the servers' replies.
        let sources = Sources { namespace, declared, configs, outside, yaml: trueup_source::parse };
        let (graph, unlinked) = tokio::task::spawn_blocking(|| link(sources)).await.map_err(|_| Fault::panicked())?;
        problems.0.extend(unlinked.0);
        if graph.objects.is_empty() {
            problems.push(no_objects());
        }
        problems.or(graph)
    }
}

/// Where a manifest goes. A kapp `Config` goes nowhere.
pub(crate) fn side_of(head: &Head, lambda_in_cluster: bool) -> Option<Side> {
    let is_for_aws = group_of(&head.api_version) == LAMBDA_GROUP && !lambda_in_cluster;
    let side = if is_for_aws { Side::Aws } else { Side::Cluster };
    (!head.api_version.is_empty() && !kapp::is_config(head)).then_some(side)
}

fn no_objects() -> Fault {
    Fault::new("the input holds no objects").hint("check the -f paths; to remove a whole app, use trueup delete")
}

fn unnamed(document: &Document) -> Option<Fault> {
    let Head { name, namespace, .. } = document.body.head();
    // These would change which URL the name is sent to.
    let is_unusable = |name: &str| matches!(name, "." | "..") || name.contains(['/', '%']) && !name.contains("${");
    let fault = match (name, namespace) {
        (name, _) if name.is_null() && document.body.open()["metadata"]["generateName"].is_string() => {
            Fault::new("generateName is not supported: an object without a fixed name cannot be found again")
        }
        (name, _) if name.is_null() || *name == "" => {
            Fault::new(format!("this {} has no metadata.name", document.kind()))
        }
        (name, _) if !name.is_string() => Fault::new("metadata.name must be a string").hint("put the value in quotes"),
        (name, _) if name.as_str().is_some_and(is_unusable) => Fault::new(format!("{name} is not a valid name")),
        (_, namespace) if !namespace.is_null() && namespace.as_str().is_none_or(is_unusable) => {
            return Some(
                Fault::new(format!("{namespace} is not a valid namespace")).at(FieldPath::of("metadata.namespace")),
            );
        }
        _ => return None,
    };
    Some(fault.at(FieldPath::of("metadata.name")))
}
