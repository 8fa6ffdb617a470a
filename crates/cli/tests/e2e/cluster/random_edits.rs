//! Over random edits to manifests and live objects: receipts never change a plan, and an apply leaves none.

use fastrand::Rng;
use trueup_core::FieldPath;

use crate::harness::*;
use crate::objects::*;

const ROUNDS: usize = 12;

/// An object, one of its fields, and the values that the field takes. It may also be absent.
fn fields() -> Vec<(usize, String, Vec<Value>)> {
    let container = |field: &str| format!("spec.template.spec.containers[0].{field}");
    let variable = |name: &str, value: &str| json!({"name": name, "value": value});
    let from_field = json!({"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}});
    let volume = |source: &str, value: Value| json!([{"name": "v", source: value}]);
    let ports =
        |ports: &[(&str, u16)]| ports.iter().map(|(name, port)| json!({"name": name, "port": port})).collect::<Value>();
    vec![
        (0, "data.a".into(), vec![json!("1"), json!("2"), json!("")]),
        (0, r#"data["b.conf"]"#.into(), vec![json!("x\ny\n"), json!("x\nz\n")]),
        (0, "metadata.labels.tier".into(), vec![json!("a"), json!("b")]),
        (1, "data.token".into(), vec![json!(base64("one")), json!(base64("two"))]),
        (1, "metadata.annotations.note".into(), vec![json!("a"), json!("b")]),
        (2, "spec.sessionAffinity".into(), vec![json!("None"), json!("ClientIP")]),
        (2, "spec.selector.track".into(), vec![json!("a"), json!("b")]),
        (
            2,
            "spec.ports".into(),
            vec![ports(&[("a", 80)]), ports(&[("a", 80), ("b", 81)]), ports(&[("b", 81), ("a", 80)])],
        ),
        (3, "spec.minReadySeconds".into(), vec![json!(0), json!(5)]),
        (3, "spec.strategy".into(), vec![json!({"type": "Recreate"}), json!({"rollingUpdate": {"maxSurge": 2}})]),
        (3, container("imagePullPolicy"), vec![json!("Always"), json!("IfNotPresent")]),
        (3, container("args"), vec![json!(["a"]), json!(["a", "b"]), json!([])]),
        (3, container("resources.limits.memory"), vec![json!("1Gi"), json!("1024Mi"), json!("2Gi")]),
        (3, container("securityContext.runAsUser"), vec![json!(1), json!(2)]),
        (
            3,
            container("readinessProbe"),
            vec![json!({"tcpSocket": {"port": 1}}), json!({"exec": {"command": ["true"]}})],
        ),
        (
            3,
            container("env"),
            vec![
                json!([variable("A", "1"), variable("B", "1")]),
                json!([variable("B", "2"), variable("A", "1")]),
                json!([from_field]),
                Value::Null,
            ],
        ),
        (
            3,
            "spec.template.spec.volumes".into(),
            vec![volume("emptyDir", json!({})), volume("configMap", json!({"name": "web"}))],
        ),
    ]
}

fn edit(random: &mut Rng, (_, path, values): &(usize, String, Vec<Value>), object: &mut Value) {
    let path: FieldPath = path.parse().unwrap();
    // A Service needs a port.
    match values.get(random.usize(..values.len() + usize::from(path != FieldPath::of("spec.ports")))) {
        Some(value) => _ = path.set(object, value.clone()),
        None => _ = path.remove(object),
    }
}

fn holds_for(seed: u64) {
    let (world, mut random, fields) = (World::kubernetes(), Rng::with_seed(seed), fields());
    let web = deployment("web").with("spec.replicas", 0);
    let mut objects =
        [config_map("web", "1"), secret("web", "x"), service("web").with("spec.ports", fields[7].2[0].clone()), web];
    world.deploy(&objects);
    for round in 0..ROUNDS {
        let mut story = format!("seed {seed}, round {round}:");
        for _ in 0..random.usize(1..6) {
            let field = &fields[random.usize(..fields.len())];
            if random.bool() {
                edit(&mut random, field, &mut objects[field.0]);
                story += &format!(" manifest {};", field.1);
                continue;
            }
            let (kind, person) =
                (objects[field.0]["kind"].as_str().unwrap(), ["kubectl-edit", "a-script"][random.usize(..2)]);
            let mut live = world.kube().get(kind, "web");
            edit(&mut random, field, &mut live);
            let sections = ["/metadata/labels", "/metadata/annotations", if field.0 < 2 { "/data" } else { "/spec" }];
            let replace = |path: &&str| json!({"op": "add", "path": path, "value": live.pointer(path).cloned().unwrap_or(json!({}))});
            world.kube().as_manager(person).patch(kind, "web", sections.iter().map(replace).collect());
            story += &format!(" {person} {};", field.1);
        }
        eprintln!("{story}");
        world.declare(&objects);
        let [trusting, rechecked] =
            ["plan", "plan --recheck"].map(|line| world.run(line).succeeds().json()["changes"].take());
        assert_eq!(trusting, rechecked, "{story}");
        world.run(if random.u8(..4) == 0 { "apply --remove-extra" } else { "apply" }).succeeds();
        world.assert_converged();
    }
}

/// `TRUEUP_SEEDS=100` tries more than the usual few.
#[test]
fn receipts_agree_with_the_server_and_an_apply_leaves_an_empty_plan() {
    let seeds = std::env::var("TRUEUP_SEEDS").map_or(3, |count| count.parse().unwrap());
    (0..seeds).for_each(holds_for);
}
