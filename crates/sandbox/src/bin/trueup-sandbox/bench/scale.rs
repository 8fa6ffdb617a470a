//! How a run with nothing to change grows with the rest of the cluster, and with distance.

use std::path::Path;
use std::time::Duration;

use trueup_sandbox::Proxy;

use super::Options;
use super::measure::median;
use super::rig::{KUBECTL, OBJECTS_PER_SERVICE, Rig, applies, fleet};
use super::table::Table;
use crate::error::Result;
use crate::shell::{changes_in, output_of};

const SMALL: usize = 4;

pub(super) fn run(trueup: &Path, options: &Options) -> Result<Table> {
    let (rig, services, runs) = (Rig::start(trueup)?, options.services.get(), options.runs);
    let install = |name: &str, services: usize| {
        eprintln!("Installing {} objects", services * OBJECTS_PER_SERVICE);
        rig.shell.write(name, fleet(services, 0))?;
        let line = format!("apply -f {name} -y --no-wait -n {}", rig.namespace(name.into()));
        rig.trueup(&line, services * OBJECTS_PER_SERVICE)
    };
    let plan =
        |name: &str, options: &str| median(runs, |_| rig.trueup(&format!("plan -f {name} -n {name} {options}"), 0));
    let tenfold = format!("{} objects", 10 * services * OBJECTS_PER_SERVICE);
    let mut table = Table::new("trueup against itself".into(), &["requests"]);

    install("small", SMALL)?;
    let alone = plan("small", "")?;
    install("usual", services)?;
    let proxy = Proxy::to_cluster(&rig.cluster);
    rig.shell.write("far", rig.cluster.kubeconfig(proxy.url(), "default"))?;
    let near = plan("usual", "--kubeconfig far")?;
    let mut distances = vec![("no delay", near)];
    // The longer delay shows how many round trips a plan takes, since it hides all else.
    for (name, delay) in [("50 ms on each request", 50), ("1 s on each request", 1000)] {
        let rule = proxy.when(|_| true).delay(Duration::from_millis(delay));
        distances.push((name, plan("usual", "--kubeconfig far")?));
        rule.remove();
    }
    table.add("plan through a proxy", &distances);

    install("large", 10 * services)?;
    let elsewhere = plan("small", "")?;
    rig.bare(&applies(&fleet(10 * services, 0).replace("service-", "other-"), "small"))?;
    let crowds = [("elsewhere", elsewhere), ("in its namespace", plan("small", "")?)];
    let [elsewhere, beside] = crowds.map(|(place, sample)| (format!("{tenfold} {place}"), sample));
    table.add("plan of 20 objects", &[("alone", alone), (&elsewhere.0, elsewhere.1), (&beside.0, beside.1)]);
    Ok(table)
}

/// Other people's manifests, with nothing to change.
pub(super) fn run_on(trueup: &Path, options: &Options, manifests: &Path) -> Result<Table> {
    let rig = Rig::start(trueup)?;
    std::os::unix::fs::symlink(manifests.canonicalize()?, rig.shell.path("manifests"))?;
    let apply = "apply -f manifests -y --no-wait";
    let objects = changes_in(&output_of(rig.shell.command(trueup, &format!("{apply} -a bench -o json")))?)?.len();
    let ours = [
        ("trueup apply", median(options.runs, |_| rig.trueup(apply, 0))?),
        ("trueup drift", median(options.runs, |_| rig.trueup("drift", 0))?),
    ];
    // kubectl goes last, and its first run is not counted, since that makes it a manager of every object.
    let kubectl = || rig.counted("kubectl", "apply --server-side --force-conflicts --recursive -f manifests/");
    kubectl()?;
    let [apply, drift] = ours;
    let name = manifests.file_name().unwrap_or_default().display();
    let mut table = Table::new(format!("{name}, {objects} objects"), &["requests"]);
    table.add("no change", &[(KUBECTL, median(options.runs, |_| kubectl())?), apply, drift]);
    Ok(table)
}
