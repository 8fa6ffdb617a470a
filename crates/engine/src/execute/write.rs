//! Writes each object as soon as its own predecessors allow.
//!
//! Every node is two tasks, its write and its wait. An edge hangs on whichever of the two it needs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use tokio::sync::watch;
use trueup_core::graph::Edge;
use trueup_core::planner::Step;
use trueup_core::record::Receipt;
use trueup_core::{Action, Draft, Fault, Health, Member, Nature, Packed, Problems, pods};

use super::Ledger;
use crate::plan::Planning;
use crate::walk::walk;
use crate::{Event, locked};

pub(super) struct Writes<'a> {
    pub(super) planning: Planning<'a>,
    pub(super) steps: &'a [Option<Step>],
    pub(super) ledger: &'a Ledger<'a>,
    pub(super) wait: bool,
    pub(super) progress: Mutex<Progress>,
    /// Counts failures, so that waits which nothing needs any more can end.
    pub(super) failures: watch::Sender<usize>,
}

#[derive(Default)]
pub(super) struct Progress {
    /// For each task that did not succeed, why those after it are skipped.
    pub(super) stopped: BTreeMap<usize, Arc<str>>,
    pub(super) written: BTreeMap<usize, Arc<Draft<Packed>>>,
    unneeded: BTreeSet<usize>,
    /// The receipts of Jobs that have yet to succeed.
    pub(super) withheld: BTreeMap<usize, Receipt>,
    /// For each task, whether a change that can still be made waits for it, as of this many failures.
    pub(super) awaited: (Option<usize>, Vec<bool>),
}

pub(super) const fn write_task(node: usize) -> usize {
    2 * node
}

pub(super) const fn wait_task(node: usize) -> usize {
    2 * node + 1
}

impl<'a> Writes<'a> {
    pub(super) fn new(planning: Planning<'a>, steps: &'a [Option<Step>], ledger: &'a Ledger<'a>, wait: bool) -> Self {
        Self { planning, steps, ledger, wait, progress: Mutex::default(), failures: watch::Sender::new(0) }
    }

    pub(super) async fn all(&self) {
        let incoming = self.planning.graph.order.incoming.iter().enumerate();
        let needs = incoming.flat_map(|(node, edges)| {
            [edges.iter().map(|edge| self.needed_by(edge)).collect(), vec![write_task(node)]]
        });
        // Unbounded, since a wait must never keep a write from starting.
        walk(&needs.collect::<Vec<_>>(), usize::MAX, |task| self.run(task)).await;
    }

    pub(super) fn skip_all(&self, why: &str) {
        (0..self.steps.len()).for_each(|node| self.skip(node, why));
    }

    /// What was written and should still be there.
    pub(super) fn written(&self) -> BTreeMap<usize, Arc<Draft<Packed>>> {
        let Progress { written, withheld, .. } = &*locked(&self.progress);
        written
            .iter()
            .filter(|(node, _)| !withheld.contains_key(node))
            .map(|(node, draft)| (*node, Arc::clone(draft)))
            .collect()
    }

    pub(super) fn was_unneeded(&self, node: usize) -> bool {
        locked(&self.progress).unneeded.contains(&node)
    }

    pub(super) fn step(&self, node: usize) -> Option<&'a Step> {
        self.steps.get(node)?.as_ref()
    }

    pub(super) fn needed_by(&self, edge: &Edge) -> usize {
        let waits = edge.why.reads_status() || (self.wait && edge.why.waits_for_ready());
        if waits { wait_task(edge.from) } else { write_task(edge.from) }
    }

    async fn run(&self, task: usize) {
        let node = task / 2;
        let is_write = task == write_task(node);
        let stopped = match self.obstacle(task) {
            Some(why) => {
                is_write.then(|| self.skip(node, &why));
                Some(why)
            }
            None if node >= self.steps.len() => None,
            None => {
                // Boxed, so that the many tasks with nothing to do stay small.
                let result =
                    if is_write { Box::pin(self.write(node)).await } else { Box::pin(self.await_ready(node)).await };
                result.err().map(|problems| self.fail(node, problems))
            }
        };
        if let Some(why) = stopped {
            locked(&self.progress).stopped.insert(task, why);
            self.failures.send_modify(|count| *count += 1);
        }
    }

    fn obstacle(&self, task: usize) -> Option<Arc<str>> {
        let (node, progress) = (task / 2, locked(&self.progress));
        if task == wait_task(node) {
            return progress.stopped.get(&write_task(node)).cloned();
        }
        let mut edges = self.planning.graph.order.incoming[node].iter().filter(|edge| edge.why.passes_failure());
        let writes = self.step(node).is_some_and(|step| step.change.is_some());
        let halted = || self.planning.run.may_write().err().filter(|_| writes).map(|fault| fault.message.into());
        edges.find_map(|edge| progress.stopped.get(&self.needed_by(edge)).cloned()).or_else(halted)
    }

    fn fail(&self, node: usize, problems: Problems) -> Arc<str> {
        if self.planning.run.is_interrupted() && problems.0.iter().all(|it| it.fault.nature == Nature::Interrupted) {
            return "interrupted".into();
        }
        self.ledger.fail(problems);
        format!("it depends on {}, which did not succeed", self.planning.graph.name(node)).into()
    }

    fn skip(&self, node: usize, why: &str) {
        if let Some(step) = self.step(node).filter(|step| step.change.is_some()) {
            self.ledger.skip(&step.draft.id, why);
            self.withdraw(step);
        }
    }

    /// Takes back the intent to create a member that was never attempted.
    fn withdraw(&self, step: &Step) {
        if !self.planning.record.members.contains_key(&step.draft.id) && step.assessment.live.is_none() {
            locked(self.planning.planner).next.members.remove(&step.draft.id);
        }
    }

    async fn write(&self, node: usize) -> Result<(), Problems> {
        let Some(planned) = self.step(node) else { return Box::pin(self.await_existence(node)).await };
        if planned.provisional {
            Box::pin(self.plan_again(node, planned)).await
        } else {
            self.carry_out(node, planned).await
        }
    }

    async fn plan_again(&self, node: usize, planned: &Step) -> Result<(), Problems> {
        let Some(step) = self.planning.plan(node, Some(planned)).await? else { return Ok(()) };
        Problems(step.refusals.clone()).or(())?;
        if step.draft.id != planned.draft.id {
            self.withdraw(planned);
        }
        if step.change.is_none() && planned.change.is_some() {
            locked(&self.progress).unneeded.insert(node);
            self.planning.run.emit(Event::Unneeded(planned.draft.id.clone()));
        }
        self.carry_out(node, &step).await
    }

    async fn carry_out(&self, node: usize, step: &Step) -> Result<(), Problems> {
        let Planning { run, targets, record, planner, .. } = self.planning;
        let id = &step.draft.id;
        let action = step.change.as_ref().map(|change| change.action);
        let mut member = Arc::clone(&step.done);
        if action.is_some() || step.assessment.reclaim {
            let draft = Box::new(step.draft.open());
            let draft = draft.resolved().ok_or_else(|| self.planning.failed(node, still_unknown(&draft)))?;
            action.inspect(|action| run.emit(Event::Started(id.clone(), *action)));
            let target = targets.on(member.side)?;
            let write = target.write(run, action.unwrap_or(Action::Update), draft, record.prior(id), &step.assessment);
            let written = write.await.map_err(|fault| self.planning.failed(node, fault))?;
            let (uid, receipt) = (Some(written.uid), written.receipt);
            member = Arc::new(Member { uid, receipt, written: Some(Timestamp::now()), ..Member::clone(&member) });
            written.outputs.into_iter().for_each(|outputs| locked(planner).learn(node, outputs));
            locked(&self.progress).written.insert(node, Arc::clone(&step.draft));
            action.inspect(|action| self.ledger.done(id, *action));
        }
        let is_running = action.is_some() || step.assessment.health != Health::Ready;
        if is_running
            && self.wait
            && !step.draft.policy.never_wait
            && pods::cleans_itself_up(id, &step.draft.body.open())
        {
            // Once such a Job is gone, its receipt says that it succeeded. So it gets one only when it has.
            locked(&self.progress)
                .withheld
                .extend(Arc::make_mut(&mut member).receipt.take().map(|receipt| (node, receipt)));
        }
        locked(planner).next.members.insert(id.clone(), member);
        Ok(())
    }
}

fn still_unknown(draft: &Draft) -> Fault {
    let fault = Fault::new("a value that it refers to is still not known");
    Fault { field: draft.gaps.first().map(|(path, _)| path.clone()), ..fault }
}
