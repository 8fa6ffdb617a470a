//! What a target may know about the run that it works for.

use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;
use trueup_core::{AppId, DigestKey, Fault, ObjectId, Problem, Scrubber};

use crate::commands::Restoring;
use crate::{Event, Listener, Observer};

/// How closely a target looks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Scrutiny {
    /// Ignore receipts and ask the server about everything.
    pub recheck: bool,
    /// Also read settings that the app never declared and that cost a call to rule out.
    pub thorough: bool,
    /// Count fields that people added as differences.
    pub remove_extra: bool,
    /// Nobody will review the plan and nothing is live, so creates need no dry-run.
    pub first_install: bool,
    /// The drafts come from the record and will not be written, so an absent object needs no dry-run.
    pub from_record: bool,
    /// Only existence and health are wanted, so differences need not be worked out.
    pub health_only: bool,
}

/// One plan or apply of one app.
#[derive(Clone)]
pub struct Run {
    /// The app. With `home`, it makes the mark on what the app owns.
    pub app: AppId,
    /// Where the app's record is. It fits in an AWS tag.
    pub home: String,
    /// The key for digests in receipts.
    pub key: DigestKey,
    /// When all waiting must end.
    pub deadline: Instant,
    pub(crate) scrutiny: Scrutiny,
    pub(crate) restoring: Option<Arc<Restoring>>,
    pub(crate) lease: Arc<Mutex<Option<Lease>>>,
    pub(crate) scrubber: Arc<Mutex<Scrubber>>,
    pub(crate) listener: Listener,
    pub(crate) cancel: CancellationToken,
    pub(crate) observer: Option<Arc<dyn Observer>>,
    pub(crate) waits_only_for_order: bool,
}

/// Until when the lock is surely ours. One clock stops while the machine sleeps, and the other can be set back.
#[derive(Clone, Copy)]
pub(crate) struct Lease {
    pub(crate) steady: Instant,
    pub(crate) wall: SystemTime,
}

impl Run {
    /// How closely to look.
    pub fn scrutiny(&self) -> Scrutiny {
        self.scrutiny
    }

    /// In a rollback, the receipt that an AWS member had in the revision that is brought back.
    pub fn receipt_to_restore<T: serde::de::DeserializeOwned>(&self, id: &ObjectId) -> Option<T> {
        self.restoring.as_ref()?.revision.receipts.get(id)?.read()
    }

    /// Fails if the run was interrupted, or if its lock could have expired.
    pub fn may_write(&self) -> Result<(), Fault> {
        if self.cancel.is_cancelled() {
            return Err(Fault::interrupted());
        }
        self.holds_lock()
    }

    /// Runs a write if it may, and drops it once the lock could have expired, as it may still be waiting to leave.
    pub async fn guard<T>(&self, write: impl Future<Output = T>) -> Result<T, Fault> {
        self.may_write()?;
        self.while_locked(write).await
    }

    /// The same for a write that an interrupted run may still make.
    pub(crate) async fn while_locked<T>(&self, write: impl Future<Output = T>) -> Result<T, Fault> {
        // The lock can also go early: by `unlock`, or while the machine sleeps.
        const LOOK_EVERY: Duration = Duration::from_millis(250);
        let mut write = pin!(write);
        loop {
            if let Ok(answer) = timeout_at(self.held_until()?.min(Instant::now() + LOOK_EVERY), &mut write).await {
                return Ok(answer);
            }
        }
    }

    /// The same run, allowed the one write that has to come before there can be a lock.
    pub(crate) fn unlocked(&self) -> Self {
        const LONG_ENOUGH: Duration = Duration::from_mins(1);
        let lease = Lease { steady: Instant::now() + LONG_ENOUGH, wall: SystemTime::now() + LONG_ENOUGH };
        Self { lease: Arc::new(Mutex::new(Some(lease))), ..self.clone() }
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        self.cancel.is_cancelled()
    }

    /// Runs work that changes nothing, and drops it if the user gives up.
    pub(crate) async fn until_interrupted<T>(&self, work: impl Future<Output = T>) -> Result<T, Fault> {
        self.cancel.run_until_cancelled(work).await.ok_or_else(Fault::interrupted)
    }

    pub(crate) fn holds_lock(&self) -> Result<(), Fault> {
        self.held_until().map(drop)
    }

    fn held_until(&self) -> Result<Instant, Fault> {
        match *locked(&self.lease) {
            Some(lease) if Instant::now() < lease.steady && SystemTime::now() < lease.wall => Ok(lease.steady),
            _ => Err(Fault::new("the app's lock was lost, so nothing more is written").hint("run the command again")),
        }
    }

    /// Runs a wait that changes nothing. `None` means that the deadline passed, and an error that the user gave up.
    pub async fn within_deadline<T>(&self, wait: impl Future<Output = T>) -> Result<Option<T>, Fault> {
        Ok(self.until_interrupted(timeout_at(self.deadline, wait)).await?.ok())
    }

    /// Tells the user what an object is waiting for.
    pub fn waiting(&self, id: &ObjectId, reason: &str) {
        self.emit(Event::Waiting(id.clone(), self.scrub(reason)));
    }

    /// Passes a warning on to the user.
    pub fn warn(&self, id: Option<&ObjectId>, message: &str) {
        self.emit(Event::Warning(id.cloned(), self.scrub(message)));
    }

    /// The secrets to keep out of messages. Those in drafts are known; a target adds live ones that a server may quote.
    pub fn secrets(&self) -> MutexGuard<'_, Scrubber> {
        locked(&self.scrubber)
    }

    pub(crate) fn emit(&self, event: Event) {
        (self.listener)(event);
    }

    pub(crate) fn scrub(&self, text: &str) -> String {
        self.secrets().scrub(text)
    }

    pub(crate) fn scrubbed(&self, mut problem: Problem) -> Problem {
        problem.fault.message = self.scrub(&problem.fault.message);
        problem
    }
}

/// Locks state that stays valid even if another holder panicked.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Frees something large on another thread, which for an app's graph takes a tenth as long as planning did.
pub(crate) fn discard(large: impl Send + 'static) {
    tokio::task::spawn_blocking(|| drop(large));
}
