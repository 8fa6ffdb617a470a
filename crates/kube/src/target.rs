//! The engine's view of a cluster. Each method hands over to the module that does the work.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::Semaphore;
use trueup_core::policy::Manage;
use trueup_core::{
    Action, Assessment, Document, Draft, Fault, FieldPath, Health, Leaving, ObjectId, Outputs, Prior, Resolved,
    group_of, record,
};
use trueup_engine::{Admission, Run, Subject, Target, Users, Written, locked};

use crate::client::{Api, Kinds, Reply, Resource};
use crate::compare::{Receipt, Shapes};
use crate::contents::Contents;
use crate::dependents::Dependents;
use crate::gates::Gates;
use crate::managers::Held;
use crate::observe::{Autoscalers, Snapshot};
use crate::ready::Watches;

/// Objects that are written, or looked at, at one time. It keeps a large run from holding them all parsed at once.
const TURNS: usize = 48;

pub(crate) struct KubeTarget {
    pub(crate) api: Arc<Api>,
    pub(crate) kinds: Kinds,
    pub(crate) snapshot: Mutex<Snapshot>,
    pub(crate) autoscalers: Autoscalers,
    pub(crate) dependents: Dependents,
    pub(crate) contents: Contents,
    pub(crate) gates: Gates,
    pub(crate) watches: Mutex<Watches>,
    pub(crate) shapes: Mutex<Shapes>,
    pub(crate) turns: Semaphore,
    /// Apart from `turns`, so that no delete waits behind other looks while its own grows old.
    inspections: Semaphore,
    pub(crate) explanations: AtomicUsize,
    warned: Mutex<BTreeSet<(ObjectId, String)>>,
    origin: String,
}

impl KubeTarget {
    pub(crate) fn new(api: Arc<Api>, kinds: Kinds, origin: &str) -> Self {
        let (snapshot, autoscalers, dependents, contents, gates, watches, shapes, explanations, warned) =
            Default::default();
        let (turns, inspections, origin) = (Semaphore::new(TURNS), Semaphore::new(TURNS), origin.into());
        Self {
            api,
            kinds,
            snapshot,
            autoscalers,
            dependents,
            contents,
            gates,
            watches,
            shapes,
            turns,
            inspections,
            explanations,
            warned,
            origin,
        }
    }

    pub(crate) fn pass_on_warnings(&self, run: &Run, id: &ObjectId, reply: &Reply) {
        reply.warnings().for_each(|warning| self.warn_once(run, id, &warning));
    }

    /// A dry-run, the write after it and the read-back all bring the same warnings.
    pub(crate) fn warn_once(&self, run: &Run, id: &ObjectId, warning: &str) {
        if locked(&self.warned).insert((id.clone(), warning.into())) {
            run.warn(Some(id), warning);
        }
    }
}

fn admission(document: &Document, namespace: &str, resource: &Result<Arc<Resource>, Fault>) -> Admission {
    match resource {
        Ok(resource) => Admission { cluster_scoped: !resource.namespaced, ..Admission::default() },
        // Whoever makes the object may bring its kind too.
        Err(_) if is_not_ours(&document.id(namespace), document) => Admission::default(),
        Err(fault) => Admission { faults: vec![fault.clone()], ..Admission::default() },
    }
}

fn is_not_ours(id: &ObjectId, document: &Document) -> bool {
    let policy = trueup_core::Policy::read(id, trueup_core::Side::Cluster, &document.body.open(), |_| None).0;
    policy.manage != Manage::Own || policy.left_out
}

#[async_trait]
impl Target for KubeTarget {
    fn describe(&self) -> String {
        format!("cluster {} ({})", self.api.server, self.origin)
    }

    async fn warm_up(&self) {
        _ = self.kinds.load().await;
    }

    async fn admit(&self, documents: &mut [Document], namespace: &str) -> Result<Vec<Admission>, Fault> {
        let mut by_type: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (at, document) in documents.iter().enumerate() {
            by_type.entry((document.kind(), document.api_version())).or_default().push(at);
        }
        let wanted: Vec<_> = by_type.keys().map(|&(kind, version)| (group_of(version), kind, version)).collect();
        self.kinds.load_for(wanted).await?;
        let of_kind = |group: &'static str, kind: &'static str| {
            let types = by_type.iter().filter(move |((it, version), _)| *it == kind && group_of(version) == group);
            types.flat_map(|(_, alike)| alike).map(|at| &documents[*at])
        };
        of_kind("apiextensions.k8s.io", "CustomResourceDefinition")
            .for_each(|crd| self.kinds.declare(&crd.body.open()));
        of_kind("storage.k8s.io", "StorageClass").for_each(|class| self.gates.declare_class(&class.body.open()));
        self.autoscalers
            .declare(of_kind("autoscaling", "HorizontalPodAutoscaler").map(|it| (it.id(namespace), it.body.open())));
        let mut admissions: Vec<_> = documents.iter().map(|_| Admission::default()).collect();
        for ((kind, version), alike) in &by_type {
            let resource = self.kinds.expected(group_of(version), kind, version);
            alike.iter().for_each(|at| admissions[*at] = admission(&documents[*at], namespace, &resource));
        }
        Ok(admissions)
    }

    fn forget(&self) {
        *locked(&self.snapshot) = Snapshot::default();
        self.autoscalers.forget_live();
        self.dependents.forget();
        self.contents.forget();
    }

    async fn observe(&self, run: &Run, subjects: &[Subject<'_>]) -> Result<(), Fault> {
        self.take_snapshot(run, subjects).await
    }

    fn peek(&self, id: &ObjectId) -> Option<Value> {
        Some(Held::parse(&locked(&self.snapshot).get(id)?).ok()?.value)
    }

    fn versions(&self, base: &ObjectId) -> Vec<ObjectId> {
        locked(&self.snapshot).versions(base)
    }

    async fn look(&self, _: &Run, draft: &Draft) -> Result<Option<Outputs>, Fault> {
        let api_version = draft.api_version();
        let mut live = self.current(&draft.id, api_version).await?;
        if live.is_none() && draft.policy.manage == Manage::Await {
            self.kinds.refresh_unless_served(&draft.id).await?;
            live = self.fetch(&draft.id, api_version).await?;
        }
        Ok(live.map(|live| Outputs { value: live.value, ..Outputs::default() }))
    }

    async fn assess(&self, run: &Run, draft: &Draft, prior: Option<Prior<'_>>) -> Result<Assessment, Fault> {
        let _turn = self.inspections.acquire().await;
        self.compare(run, draft, prior).await.map_err(|error| error.about_object(run))
    }

    async fn write(
        &self,
        run: &Run,
        action: Action,
        draft: Resolved<'_>,
        prior: Option<Prior<'_>>,
        assessment: &Assessment,
    ) -> Result<Written, Fault> {
        let turn = self.turns.acquire().await.ok();
        // Boxed only now, so that the writes which wait for their turn stay small.
        Box::pin(self.make(run, action, draft, prior, assessment, turn)).await.map_err(|error| error.about_object(run))
    }

    async fn await_ready(
        &self,
        run: &Run,
        draft: &Draft,
        receipt: Option<&record::Receipt>,
        fields: &[FieldPath],
    ) -> Result<Option<Outputs>, Fault> {
        self.until_ready(run, draft, Receipt::old_containers_in(receipt), fields).await?;
        Ok(draft
            .referenced
            .then(|| self.peek(&draft.id))
            .flatten()
            .map(|value| Outputs { value, ..Outputs::default() }))
    }

    async fn explain(&self, _: &Run, id: &ObjectId, health: Health) -> Health {
        self.explained(id, health).await
    }

    async fn started_during_drift(
        &self,
        _: &Run,
        workload: &ObjectId,
        config: &ObjectId,
        since: Option<Timestamp>,
    ) -> Result<bool, Fault> {
        Ok(self.saw_drift(workload, config, since).await?)
    }

    async fn in_use(&self, _: &Run, versions: &[ObjectId], users: &Users<'_>) -> Result<BTreeSet<ObjectId>, Fault> {
        Ok(self.versions_in_use(versions, users).await?)
    }

    async fn inspect(&self, run: &Run, prior: Prior<'_>, going: &BTreeSet<ObjectId>) -> Result<Leaving, Fault> {
        let _turn = self.inspections.acquire().await;
        Ok(Box::pin(self.leaving(run, prior, going)).await?)
    }

    async fn delete(&self, run: &Run, prior: Prior<'_>, uid: &str, wait: bool) -> Result<bool, Fault> {
        let Some(resource) = self.kinds.served(&prior.id.group, &prior.id.kind, &prior.member.api_version)?.any()
        else {
            return Ok(true);
        };
        self.remove(run, prior.id, &resource, uid, wait).await.map_err(|error| error.about_object(run))
    }

    async fn release(&self, run: &Run, prior: Prior<'_>, uid: &str) -> Result<(), Fault> {
        let Some(resource) = self.kinds.served(&prior.id.group, &prior.id.kind, &prior.member.api_version)?.any()
        else {
            return Ok(());
        };
        self.unmark(run, prior.id, &resource, uid).await.map_err(|error| error.about_object(run))
    }
}
