//! A fleet of services, beside kubectl, Helm and the bare requests.

use std::fs;
use std::path::Path;

use trueup_sandbox::Request;

use super::Options;
use super::measure::{Contender, Sample, in_turns};
use super::rig::{KUBECTL, OBJECTS_PER_SERVICE, Rig, applies, fleet, on_each_kind};
use super::table::Table;
use crate::error::Result;

const FILE: &str = "chart/templates/fleet.yaml";
const HELM: &str = "helm upgrade --install";
const BARE: &str = "the bare requests";

/// Each tool has a namespace for each run of the first install, and one more for the rest.
pub(super) fn run(trueup: &Path, options: &Options) -> Result<Table> {
    let (rig, services, runs) = (Rig::start(trueup)?, options.services.get(), options.runs);
    let objects = services * OBJECTS_PER_SERVICE;
    fs::create_dir_all(rig.shell.path("chart/templates"))?;
    rig.shell.write("chart/Chart.yaml", "{apiVersion: v2, name: fleet, version: 1.0.0}")?;
    let release = |number: usize| rig.shell.write(FILE, fleet(services, number));
    let kubectl = |namespace: &str| rig.counted("kubectl", &format!("apply --server-side -f {FILE} -n {namespace}"));
    let helm = |namespace: &str| rig.counted("helm", &format!("upgrade --install fleet chart -n {namespace}"));
    let apply = |namespace: &str, changes| rig.trueup(&format!("apply -f {FILE} -y --no-wait -n {namespace}"), changes);
    let mut table = Table::new(format!("{objects} Kubernetes objects"), &["requests"]);

    eprintln!("Measuring the first install");
    release(0)?;
    let install = |tool: &str, run: usize, measure: &dyn Fn(&str) -> Result<Sample>| {
        let namespace = rig.namespace(format!("{tool}-{run}"));
        let sample = measure(&namespace)?;
        // Each Service makes the next one cost the server more.
        rig.bare(&[Request::new("DELETE", &format!("/api/v1/namespaces/{namespace}/services"))])?;
        Ok(sample)
    };
    let installs: [Contender<'_>; _] = [
        (KUBECTL, &|run| install("kubectl", run, &kubectl)),
        (HELM, &|run| install("helm", run, &helm)),
        (BARE, &|run| install("bare", run, &|namespace| rig.bare(&applies(&fleet(services, 0), namespace)))),
        ("trueup apply", &|run| install("trueup", run, &|namespace| apply(namespace, objects))),
    ];
    table.add("first install", &in_turns(runs, &installs)?);

    eprintln!("Measuring runs with nothing to change");
    kubectl(&rig.namespace("kubectl".into()))?;
    helm(&rig.namespace("helm".into()))?;
    apply(&rig.namespace("trueup".into()), objects)?;
    let unchanged: [Contender<'_>; _] = [
        (KUBECTL, &|_| kubectl("kubectl")),
        (HELM, &|_| helm("helm")),
        (BARE, &|_| rig.bare(&on_each_kind("GET", "trueup"))),
        ("trueup apply", &|_| apply("trueup", 0)),
        ("trueup plan", &|_| rig.trueup(&format!("plan -f {FILE} -n trueup"), 0)),
        ("trueup drift", &|_| rig.trueup("drift -n trueup", 0)),
    ];
    table.add("no change", &in_turns(runs, &unchanged)?);

    eprintln!("Measuring one new image");
    let changed: [Contender<'_>; _] = [
        (KUBECTL, &|run| release(run + 1).and_then(|()| kubectl("kubectl"))),
        (HELM, &|run| release(run + 1).and_then(|()| helm("helm"))),
        ("trueup apply", &|run| release(run + 1).and_then(|()| apply("trueup", 1))),
    ];
    table.add("one change", &in_turns(runs, &changed)?);
    Ok(table)
}
