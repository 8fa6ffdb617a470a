//! Making the change that was assessed, on the very object that was assessed.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::SemaphorePermit;
use tokio::time::{Instant, sleep};
use trueup_core::policy::Update;
use trueup_core::{Action, Assessment, Draft, Fault, FieldPath, Outputs, Owner, Prior, Resolved, pods};
use trueup_engine::{Run, Target as _, Written, locked};

use crate::client::{ApiError, Call, Resource};
use crate::compare::{PackedEdit, Rebuild, Receipt, new_body};
use crate::gates::Gate;
use crate::managers::Held;
use crate::mark;
use crate::ready::OldContainers;
use crate::target::KubeTarget;

/// How long a write is tried while a webhook, or a CRD or account that was only just made, is not there yet.
const WARM_UP: Duration = Duration::from_secs(30);
const SCHEMA_WARM_UP: Duration = Duration::from_secs(5);
const WARM_UP_PAUSE: Duration = Duration::from_millis(250);

/// How often an object may move under a write, each time being read and checked again.
pub(crate) const CONFLICTS: usize = 8;

impl KubeTarget {
    pub(crate) async fn make(
        &self,
        run: &Run,
        action: Action,
        draft: Resolved<'_>,
        prior: Option<Prior<'_>>,
        assessment: &Assessment,
        turn: Option<SemaphorePermit<'_>>,
    ) -> Result<Written, ApiError> {
        let resource = self.resource_of(&draft)?;
        let (receipt, held) = match (action, &assessment.live) {
            (Action::Update | Action::Adopt, Some(live)) if draft.policy.update == Update::Skip => {
                let held = self.label(run, &draft, &resource, &live.uid).await?;
                (Receipt::new(run, &draft, &draft.body, &held), held)
            }
            (Action::Update | Action::Adopt, Some(live)) => {
                let pod = draft.id.is("", "Pod").then(|| self.peek(&draft.id)).flatten();
                let (held, autoscaled) = self.update(run, &draft, prior, &live.uid, assessment).await?;
                let known = || Receipt::old_containers_in(prior.and_then(|prior| prior.member.receipt.as_ref()));
                let old_containers = pod.map_or_default(|before| known().after_write(&before, &held.value));
                (Receipt { autoscaled, old_containers, ..Receipt::new(run, &draft, &draft.body, &held) }, held)
            }
            (_, live) => {
                let rebuild = assessment.memo.as_ref().and_then(|memo| memo.downcast_ref::<Rebuild>());
                let body = rebuild.map_or_else(|| new_body(run, &draft, &draft.body, &resource), |it| it.body.clone());
                if let Some(live) = live {
                    drop(turn);
                    if rebuild.is_some() && assessment.unchecked.is_some() {
                        self.ensure_valid(run, &draft, prior, &body).await?;
                    }
                    self.remove(run, &draft.id, &resource, &live.uid, true).await?;
                    self.gates.open(Gate::Predecessor(draft.id.clone()));
                }
                let (receipt, held) = self.create(run, &draft, &resource, body).await?;
                (Receipt { autoscaled: rebuild.is_some_and(|it| it.autoscaled), ..receipt }, held)
            }
        };
        if draft.id.is_crd() {
            // Its resources cannot be written before this, whatever --no-wait says.
            self.until_ready(run, &draft, OldContainers::default(), &[]).await?;
            self.kinds.serve(&held.value);
        }
        Ok(Written {
            uid: held.metadata("uid").into(),
            receipt: receipt.packed().filter(|_| draft.policy.update != Update::Skip || action == Action::Create),
            outputs: draft.referenced.then(|| Outputs {
                value: held.value,
                unknown: vec![FieldPath::of("status")],
                partial: false,
            }),
        })
    }

    async fn create(
        &self,
        run: &Run,
        draft: &Draft,
        resource: &Resource,
        body: Value,
    ) -> Result<(Receipt, Held), ApiError> {
        if pods::cleans_itself_up(&draft.id, &draft.body) {
            // It may run and be cleaned up before a later watch could see how it ended.
            self.start_watching(run, &draft.id, resource).await;
        }
        // No object ever has this revision, so the apply can create one but never change one.
        let mut body = with(body, "resourceVersion", "1");
        let taken = match self.send_write(run, draft, Call::apply(resource.path(&draft.id), &body)).await {
            Err(error) if error.code() == Some(409) => {
                self.fetch(&draft.id, &resource.api_version).await?.ok_or(error)?
            }
            created => return created.map(|held| (Receipt::of_new(run, draft, &held), held)),
        };
        let is_free = mark::app_of(&taken.value).is_none() && (mark::is_automatic(&draft.id) || draft.policy.adopt);
        if !mark::was_made_by(&run.app, &taken) && !is_free {
            return Err(Fault::new("someone else created it after the plan was made").hint("plan again").into());
        }
        FieldPath::of("metadata.resourceVersion").remove(&mut body);
        let apply = Call::apply(resource.path(&draft.id), &with(body, "uid", taken.metadata("uid")));
        let held = self.send_write(run, draft, apply).await?;
        Ok((Receipt::new(run, draft, &draft.body, &held), held))
    }

    async fn update(
        &self,
        run: &Run,
        draft: &Draft,
        prior: Option<Prior<'_>>,
        uid: &str,
        planned: &Assessment,
    ) -> Result<(Held, bool), ApiError> {
        let resource = self.resource_of(draft)?;
        let (mut assessment, mut conflicts) = (planned.clone(), 0);
        loop {
            let Some(edit) = assessment.memo.as_ref().and_then(|memo| memo.downcast_ref::<PackedEdit>()) else {
                // Whatever got in the way also made the change: our own write, if its reply was lost.
                let held = self.current(&draft.id, &resource.api_version).await?.ok_or_else(moved)?;
                return Ok((held, false));
            };
            // An object whose status never rests was just checked once more, and can do without the revision.
            let revision =
                (conflicts < CONFLICTS || edit.repeats_live || edit.patch.is_some()).then_some(&*edit.revision);
            match self.send_edit(run, draft, &resource, (uid, revision), edit).await {
                Err(error) if error.code() == Some(409) && conflicts <= CONFLICTS => conflicts += 1,
                Err(error) if error.status().is_some_and(|status| status.message.contains("metadata.uid")) => {
                    return Err(moved().into());
                }
                written => return Ok((written?, edit.autoscaled)),
            }
            self.fetch(&draft.id, &resource.api_version).await?;
            assessment = Box::pin(self.compare(run, draft, prior)).await?;
            let owner = planned.live.as_ref().map(|live| &live.owner);
            let is_same = |live: &trueup_core::Live| {
                live.uid == uid
                    && !live.terminating
                    && (Some(&live.owner) == owner || matches!(live.owner, Owner::ThisApp | Owner::Unrecorded))
            };
            if !assessment.live.as_ref().is_some_and(is_same) || assessment.replacement.is_some() {
                return Err(moved().into());
            }
            if let Some(loss) = assessment.losses.iter().find(|loss| !planned.losses.contains(loss)) {
                let fault =
                    Fault::new(format!("it changed after the plan was made, and this would now destroy {loss}"));
                return Err(fault.hint("plan again").into());
            }
        }
    }

    async fn send_edit(
        &self,
        run: &Run,
        draft: &Draft,
        resource: &Resource,
        (uid, revision): (&str, Option<&str>),
        edit: &PackedEdit,
    ) -> Result<Held, ApiError> {
        let path = resource.path(&draft.id);
        let mut revision = revision.map(String::from);
        if let Some((patch, seen)) = edit.patch.as_ref().zip(revision.as_ref()) {
            let patched = self
                .send_write(run, draft, Call::merge(path.clone(), &with(patch.clone(), "resourceVersion", seen)))
                .await?;
            revision = edit.repeats_live.then(|| patched.metadata("resourceVersion").to_owned());
        }
        let kept = edit.body.as_deref().map(serde_json::from_str).transpose()?;
        let mut body = with(kept.unwrap_or_else(|| new_body(run, draft, &draft.body, resource)), "uid", uid);
        if let Some(revision) = revision {
            body = with(body, "resourceVersion", &revision);
        }
        let held = self.send_write(run, draft, Call::apply(path, &body)).await?;
        let is_back = |path: &&FieldPath| {
            path.get(&held.value).is_some() && held.rivals(path).any(|(entry, _)| !entry.is_controller())
        };
        match edit.removed.iter().find(is_back) {
            Some(path) => {
                Err(Fault::new(format!("{path} was removed, but the server still has it")).at(path.clone()).into())
            }
            None => Ok(held),
        }
    }

    /// Adopts a create-only object, whose content must stay as it is.
    async fn label(&self, run: &Run, draft: &Draft, resource: &Resource, uid: &str) -> Result<Held, ApiError> {
        let mut patch = json!({"metadata": {"uid": uid}});
        mark::foreign_marks().for_each(|path| _ = path.set(&mut patch, Value::Null));
        mark::labels(&run.app).into_iter().for_each(|(path, value)| _ = path.set(&mut patch, value.into()));
        self.send_write(run, draft, Call::merge(resource.path(&draft.id), &patch)).await
    }

    async fn send_write(&self, run: &Run, draft: &Draft, call: Call<'_>) -> Result<Held, ApiError> {
        let (call, started) = (call.guarded(run), Instant::now());
        let reply = loop {
            let error = match self.send_object(&call).await {
                Ok(reply) => break reply,
                Err(error) => error,
            };
            let Some((limit, awaited)) = self.warming_up(draft, &error) else { return Err(error) };
            run.waiting(&draft.id, awaited);
            if started.elapsed() > limit || run.within_deadline(sleep(WARM_UP_PAUSE)).await?.is_none() {
                return Err(error);
            }
        };
        self.pass_on_warnings(run, &draft.id, &reply);
        let held = Held::parse(&reply.body)?;
        if held.is_terminating() {
            return Err(Fault::new("it is being deleted").hint("plan again").into());
        }
        locked(&self.snapshot).set(&draft.id, Some(reply.body));
        Ok(held)
    }

    /// For a refusal that should pass by itself: how long to keep trying, and what is awaited.
    fn warming_up(&self, draft: &Draft, error: &ApiError) -> Option<(Duration, &'static str)> {
        let status = error.status()?;
        if status.is_webhook_down() {
            Some((WARM_UP, "an admission webhook does not answer yet"))
        } else if status.message.contains("serviceaccount \"default\" not found") {
            Some((WARM_UP, "its namespace has no default ServiceAccount yet"))
        } else if let Some(gate) = self.opening_gate(&draft.id, status) {
            Some(match gate {
                Gate::Limits(_) => (SCHEMA_WARM_UP, "its namespace's new limits are not in force yet"),
                Gate::Expansion(_) => (SCHEMA_WARM_UP, "its StorageClass does not let it grow yet"),
                Gate::Predecessor(_) => (WARM_UP, "the object that it replaces still counts"),
            })
        } else {
            let is_behind = status.is_schema_mismatch() || matches!(status.code, 404 | 422);
            (is_behind && self.kinds.is_changing(&draft.id)).then_some((SCHEMA_WARM_UP, "its CRD is not served yet"))
        }
    }
}

fn with(mut body: Value, key: &str, value: &str) -> Value {
    FieldPath::of("metadata").key(key).set(&mut body, value.into());
    body
}

pub(crate) fn moved() -> Fault {
    Fault::new("it was deleted, replaced, taken over or protected after the plan was made").hint("plan again")
}
