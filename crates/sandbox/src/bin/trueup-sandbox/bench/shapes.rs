//! Apps that are nothing like the fleet, each through its whole life, beside kubectl.

use std::path::Path;

use serde_json::{Value, json};

use super::Options;
use super::measure::median;
use super::rig::{Rig, fleet, labelled};
use super::table::Table;
use crate::error::Result;

const KINDS: usize = 100;

struct Shape {
    name: &'static str,
    objects: usize,
    /// How many changes a new release makes.
    changes: usize,
    /// The manifests of a release. The prefix is for names that two tools cannot share.
    manifests: fn(prefix: &str, release: usize) -> String,
}

const SHAPES: [Shape; 7] = [
    Shape { name: "one object", objects: 1, changes: 1, manifests: one_object },
    Shape { name: "a 1 MB ConfigMap", objects: 1, changes: 1, manifests: large_config },
    Shape { name: "100 kinds", objects: 5 * KINDS, changes: KINDS, manifests: many_kinds },
    Shape { name: "250 namespaces", objects: 1000, changes: 250, manifests: many_namespaces },
    Shape { name: "everything changes", objects: 1000, changes: 1000, manifests: all_changed },
    Shape { name: "versioned config", objects: 1000, changes: 400, manifests: versioned },
    Shape { name: "a chain of 200 references", objects: 200, changes: 200, manifests: chain },
];

pub(super) fn run(trueup: &Path, options: &Options) -> Result<Table> {
    let rig = Rig::start(trueup)?;
    rig.shell.write("kinds.json", documents((0..KINDS).map(definition)))?;
    rig.counted("kubectl", "apply --server-side -f kinds.json")?;
    let mut table = Table::new("Other shapes of app".into(), &["requests"]);
    for (number, Shape { name, objects, changes, manifests }) in SHAPES.into_iter().enumerate() {
        eprintln!("Measuring {name}");
        let [theirs, ours] = ["kubectl", "trueup"].map(|tool| rig.namespace(format!("{tool}-{number}")));
        let kubectl = |verb: &str, release| {
            rig.shell.write("app.yaml", manifests(&theirs, release))?;
            rig.counted("kubectl", &format!("{verb} -f app.yaml"))
        };
        let apply = |release, changes| {
            rig.shell.write("app.yaml", manifests(&ours, release))?;
            rig.trueup(&format!("apply -f app.yaml -y --no-wait -n {ours}"), changes)
        };
        rig.shell.write("kubeconfig", rig.cluster.kubeconfig(rig.cluster.url(), &theirs))?;
        let mut add = |case: &str, theirs, ours| {
            table.add(&format!("{name}: {case}"), &[("kubectl", theirs), ("trueup", ours)]);
        };
        let peer = |release| kubectl("apply --server-side", release);
        add("first install", peer(0)?, apply(0, objects)?);
        add("no change", median(options.runs, |_| peer(0))?, median(options.runs, |_| apply(0, 0))?);
        add("a new release", peer(1)?, apply(1, changes)?);
        let unchecked = |line: &str| rig.counted(trueup, &format!("{line} -a bench -n {ours} -y --no-wait"));
        add("rollback", peer(0)?, unchecked("rollback")?);
        add("delete", kubectl("delete --wait=false", 0)?, unchecked("delete")?);
    }
    Ok(table)
}

fn documents(objects: impl IntoIterator<Item = Value>) -> String {
    objects.into_iter().map(|object| format!("---\n{object}\n")).collect()
}

fn config(name: &str, value: impl ToString) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"value": value.to_string()}})
}

fn one_object(_: &str, release: usize) -> String {
    documents([config("only", release)])
}

fn large_config(_: &str, release: usize) -> String {
    let line = |at: usize| format!("    setting_{at:05} = {:032}\n", if at == 9_000 { release } else { at });
    let lines: String = (0..20_000).map(line).collect();
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: large}}\ndata:\n  settings.ini: |\n{lines}")
}

fn definition(kind: usize) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("part{kind}s.example.com")},
        "spec": {
            "group": "example.com",
            "scope": "Namespaced",
            "names": {"kind": format!("Part{kind}"), "plural": format!("part{kind}s")},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    })
}

fn many_kinds(_: &str, release: usize) -> String {
    documents((0..5 * KINDS).map(|at| {
        let (kind, name) = (format!("Part{}", at % KINDS), format!("part-{at}"));
        let spec = json!({"release": if at < KINDS { release } else { 0 }});
        json!({"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
    }))
}

fn many_namespaces(prefix: &str, release: usize) -> String {
    documents((0..250).flat_map(|team| {
        let namespace = format!("{prefix}-team-{team}");
        let mut configs = [config("a", release), config("b", 0), config("c", 0)];
        configs.iter_mut().for_each(|config| config["metadata"]["namespace"] = namespace.as_str().into());
        [json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})].into_iter().chain(configs)
    }))
}

fn all_changed(_: &str, release: usize) -> String {
    labelled(&fleet(200, 0), release)
}

/// kubectl knows no versions, so it has less to do: it edits each ConfigMap, and no Deployment.
fn versioned(_: &str, release: usize) -> String {
    let annotated = "kind: ConfigMap\nmetadata:\n  annotations: {trueup.dev/versioned: 'true'}\n";
    fleet(200, 0).replace("kind: ConfigMap\nmetadata:\n", annotated).replace("option_0 =", &format!("v{release} ="))
}

/// To kubectl a reference is only text, so it changes the first link alone.
fn chain(_: &str, release: usize) -> String {
    let link = |at: usize| config(&format!("link-{at}"), format!("${{trueup:ConfigMap/link-{}#data.value}}", at - 1));
    documents([config("link-0", release)].into_iter().chain((1..200).map(link)))
}
