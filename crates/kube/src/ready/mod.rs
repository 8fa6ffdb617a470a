//! Waiting for objects to be ready, with one watch a kind.

mod container;
mod explain;
mod goal;
mod health;
mod watch;

use serde_json::Value;
use trueup_core::{Draft, Fault, FieldPath, Health, ObjectId};
use trueup_engine::{Run, Target as _, locked};

pub(crate) use container::OldContainers;
pub use health::health;
pub(crate) use health::{SPEC_FOR_HEALTH, as_declared};
pub(crate) use watch::Watches;

use crate::client::ApiError;
use crate::gates::class_of;
use crate::managers::Held;
use crate::target::KubeTarget;
use goal::Goal;
use watch::Seen;

impl KubeTarget {
    /// Waits until the object is ready and has all of `fields`. The snapshot then has it as it was last seen.
    pub(crate) async fn until_ready(
        &self,
        run: &Run,
        draft: &Draft,
        old_containers: OldContainers,
        fields: &[FieldPath],
    ) -> Result<(), ApiError> {
        let (id, resource) = (&draft.id, self.resource_of(draft)?);
        let start = |held: Held| {
            let goal = Goal::new(draft, fields, &held.value, old_containers);
            (goal.judge(&held.value), goal)
        };
        let Some((mut state, goal)) = self.current(id, &resource.api_version).await?.map(start) else { return Ok(()) };
        // A claim may get its class, or the class may be made, at any time.
        let is_excused = async || fields.is_empty() && self.binds_on_use(id).await;
        if state == Health::Ready || is_excused().await {
            return Ok(());
        }
        let mut updates = self.subscribe(run, id, &resource);
        let mut reported = String::new();
        while let Health::Pending(why) = &state {
            if *why != reported {
                run.waiting(id, why);
                reported.clone_from(why);
            }
            let next = async { updates.changed().await.map(|()| updates.borrow_and_update().clone()) };
            match run.within_deadline(next).await?.and_then(Result::ok) {
                None if is_excused().await => return Ok(()),
                None => break,
                Some(Seen::Nothing) => {}
                Some(Seen::Unwatchable(why)) => {
                    return Err(Fault::new(format!("cannot watch it: {why}")).hint("pass --no-wait").into());
                }
                Some(Seen::Object { json, deleted }) => {
                    let newer: Value = serde_json::from_slice(&json)?;
                    if !goal.is_outdated(&newer) {
                        state = goal.judge(&newer);
                        locked(&self.snapshot).set(id, Some(json));
                        if deleted && matches!(state, Health::Pending(_)) {
                            state = Health::Failed("it was deleted before it was ready".into());
                        } else if is_excused().await {
                            return Ok(());
                        }
                    }
                }
            }
        }
        match Box::pin(self.explained(id, state)).await {
            Health::Ready => Ok(()),
            Health::Pending(why) => Err(Fault::new(format!("timed out waiting for it to be ready: {why}")).into()),
            Health::Failed(why) => Err(Fault::new(why).into()),
        }
    }

    /// A claim of such a class stays pending, rightly, until some pod uses it.
    pub(crate) async fn binds_on_use(&self, id: &ObjectId) -> bool {
        let claim = id.is_claim().then(|| self.peek(id)).flatten().filter(|claim| claim["status"]["phase"] != "Lost");
        let Some(class) = claim.as_ref().and_then(class_of) else { return false };
        let class = match self.peek(&class) {
            None => Box::pin(self.fetch(&class, "storage.k8s.io/v1")).await.ok().flatten().map(|class| class.value),
            seen => seen,
        };
        class.is_some_and(|class| class["volumeBindingMode"] == "WaitForFirstConsumer")
    }
}
