//! What others put beside our fields stays when ours change or go.

use crate::harness::*;
use crate::objects::*;

const CONTAINER: &str = "spec.template.spec.containers[0]";

fn add_to_list(world: &World, kind: &str, name: &str, pointer: &str, item: &Value) {
    let patch = json!([{"op": "add", "path": format!("{pointer}/-"), "value": item}]);
    world.kube().as_manager("kubectl-edit").patch(kind, name, patch);
}

#[test]
fn a_null_in_the_manifest_never_held_the_field() {
    let world = World::kubernetes();
    let web = deployment("web").container("resources", Value::Null).container("env", Value::Null);
    world.deploy(std::slice::from_ref(&web));
    world.kubectl("set resources deployment/web --limits=memory=1Gi");
    world.kubectl("set env deployment/web THEIRS=1");
    world.run("plan --recheck").succeeds().has_no_changes();
    let run = world.deploy(&[web.with("spec.replicas", 2)]);
    assert_eq!(run.has_changes(&["update Deployment/web"]).paths("Deployment/web"), ["spec.replicas"]);
    let container = world.live("Deployment/web", CONTAINER);
    assert_eq!([&container["resources"]["limits"]["memory"], &container["env"][0]["name"]], ["1Gi", "THEIRS"]);
}

#[test]
fn a_list_that_leaves_the_manifest_takes_only_our_items() {
    let world = World::kubernetes();
    for (name, ours) in [("one", json!([{"name": "OURS", "value": "1"}])), ("none", json!([]))] {
        world.deploy(&[deployment(name).container("env", ours)]);
        world.kubectl(&format!("set env deployment/{name} THEIRS=1"));
        if name == "one" {
            world.kubectl("set env deployment/one OURS=edited");
        }
        world.deploy(&[deployment(name)]);
        let left = world.live(&format!("Deployment/{name}"), &format!("{CONTAINER}.env"));
        assert_eq!(left, json!([{"name": "THEIRS", "value": "1"}]), "{name}");
        world.assert_converged();
    }
}

#[test]
fn a_udp_port_is_not_our_port_of_the_same_number() {
    let world = World::kubernetes();
    let http = json!({"name": "http", "port": 80});
    let with_ports = |ports: Value| world.deploy(&[service("web").with("spec.ports", ports)]);
    with_ports(json!([http, {"name": "https", "port": 443, "targetPort": 8443}]));
    let quic = json!({"name": "quic", "port": 443, "protocol": "UDP", "targetPort": 9443});
    add_to_list(&world, "Service", "web", "/spec/ports", &quic);
    assert_eq!(world.plan().has_no_changes().json()["extras"][0]["value"], quic);

    with_ports(json!([http, {"name": "https", "port": 443}]));
    assert_eq!(world.live("Service/web", "spec.ports[name=https].targetPort"), 443);
    assert_eq!(world.live("Service/web", "spec.ports[name=quic]"), quic);
    with_ports(json!([http]));
    assert_eq!(
        world.live("Service/web", "spec.ports"),
        json!([http.with("protocol", "TCP").with("targetPort", 80), quic])
    );
    world.assert_converged();
}

#[test]
fn an_item_with_a_defaulted_key_is_not_taken_for_its_namesake() {
    let world = World::kubernetes();
    let text = json!({"type": "string"});
    let fields = json!({"id": text, "zone": {"type": "string", "default": "a"}, "note": text});
    let item = json!({"type": "object", "required": ["id"], "properties": fields});
    let list = json!({"type": "array", "items": item, "x-kubernetes-list-type": "map"});
    let crd = widget_crd(&["v1"], &["size"]).with(
        "spec.versions[0].schema.openAPIV3Schema.properties.spec.properties.rules",
        list.with("x-kubernetes-list-map-keys", json!(["id", "zone"])),
    );
    let deploy = |spec: Value| world.deploy(&[crd.clone(), widget("w").with("spec", spec)]);
    let rules = || world.live("Widget.$APP.example.com/w", "spec.rules");
    deploy(json!({"size": "s", "rules": [{"id": "x", "note": "ours"}]}));
    let theirs = json!({"id": "x", "zone": "b", "note": "theirs"});
    add_to_list(&world, &world.expand("Widget.$APP.example.com"), "w", "/spec/rules", &theirs);
    deploy(json!({"size": "s", "rules": [{"id": "x"}]}));
    assert_eq!(rules(), json!([{"id": "x", "zone": "a"}, theirs]));
    deploy(json!({"size": "s"}));
    assert_eq!(rules(), json!([theirs]));
    world.assert_converged();
}
