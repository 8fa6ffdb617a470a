//! The fleet and ten times the fleet, each through its whole life, and how much of the growth is the server's own.

use std::path::Path;

use super::Options;
use super::measure::{Contender, Sample, in_turns};
use super::rig::{OBJECTS_PER_SERVICE, Rig, applies, fleet, labelled, on_each_kind};
use super::table::Table;
use crate::error::Result;

pub(super) fn run(trueup: &Path, options: &Options) -> Result<Table> {
    let services = options.services.get();
    let [usual, tenfold] = [1, 10].map(|factor| format!("{} objects", factor * services * OBJECTS_PER_SERVICE));
    let (of_usual, of_tenfold) = (life(trueup, options, services)?, life(trueup, options, 10 * services)?);
    let mut table = Table::new("Ten times the objects".into(), &["requests"]);
    for ((case, small), (_, large)) in of_usual.into_iter().zip(of_tenfold) {
        // The larger comes first, so that the other's speed-up is the growth.
        table.add(case, &[(&tenfold, large), (&usual, small)]);
    }
    Ok(table)
}

/// On a server of its own, which is empty again after each run.
fn life(trueup: &Path, options: &Options, services: usize) -> Result<Vec<(&'static str, Sample)>> {
    let (rig, objects) = (Rig::start(trueup)?, services * OBJECTS_PER_SERVICE);
    eprintln!("Measuring {objects} objects");
    let namespace = rig.namespace("fleet".into());
    let bare_install = |_| {
        let sample = rig.bare(&applies(&fleet(services, 0), &namespace))?;
        rig.bare(&on_each_kind("DELETE", &namespace))?;
        Ok(sample)
    };
    let apply = |manifests: String, changes| {
        rig.shell.write("app.yaml", manifests)?;
        rig.trueup(&format!("apply -f app.yaml -y --no-wait -n {namespace}"), changes)
    };
    let stages: [Contender<'_>; _] = [
        ("first install, the bare requests", &bare_install),
        ("first install", &|_| apply(fleet(services, 0), objects)),
        ("no change", &|_| apply(fleet(services, 0), 0)),
        ("drift", &|_| rig.trueup(&format!("drift -n {namespace}"), 0)),
        ("one change", &|_| apply(fleet(services, 1), 1)),
        ("everything changes", &|_| apply(labelled(&fleet(services, 1), 1), objects)),
        ("delete", &|_| rig.trueup(&format!("delete -y --no-wait -n {namespace}"), objects)),
    ];
    in_turns(options.runs, &stages)
}
