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

/// A CRD whose `spec.rules` is a list of `fields`, told apart by `keys`.
fn crd_with_rules(fields: Value, keys: &[&str]) -> Value {
    let item = json!({"type": "object", "required": [keys[0]], "properties": fields});
    let list =
        json!({"type": "array", "items": item, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": keys});
    widget_crd(&["v1"], &["size"])
        .with("spec.versions[0].schema.openAPIV3Schema.properties.spec.properties.rules", list)
}

fn refuse_dry_runs(world: &World) {
    let refusal = json!({"kind": "Status", "code": 400, "message": "a webhook does not support dry run"});
    world.kube_proxy().when(Request::is_dry_run).answer(Reply::with_json(400, &refusal));
}

#[test]
fn an_item_with_a_defaulted_key_is_not_taken_for_its_namesake() {
    let world = World::kubernetes();
    let text = json!({"type": "string"});
    let fields = json!({"id": text, "zone": {"type": "string", "default": "a"}, "note": text});
    let crd = crd_with_rules(fields, &["id", "zone"]);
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

#[test]
fn a_custom_kinds_port_may_default_to_udp() {
    let world = World::kubernetes();
    let fields = json!({"port": {"type": "integer"}, "protocol": {"type": "string", "default": "UDP"}, "note": {"type": "string"}});
    let crd = crd_with_rules(fields, &["port", "protocol"]);
    let deploy = |size: &str| {
        world.deploy(&[crd.clone(), widget("w").with("spec", json!({"size": size, "rules": [{"port": 53}]}))])
    };
    deploy("s");
    let note = json!([{"op": "add", "path": "/spec/rules/0/note", "value": "theirs"}]);
    world.kube().patch(&world.expand("Widget.$APP.example.com"), "w", note);
    assert_eq!(deploy("m").paths("Widget/w"), ["spec.size"]);
    assert_eq!(world.live("Widget.$APP.example.com/w", "spec.rules[0].note"), "theirs");
}

#[test]
fn our_subject_leaves_a_binding_and_its_namesake_stays() {
    let world = World::kubernetes();
    let subject = |namespace: &str| json!({"kind": "ServiceAccount", "name": "ci", "namespace": namespace});
    let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "reader"});
    let binding = object("rbac.authorization.k8s.io/v1", "RoleBinding", "ci").with("roleRef", role);
    world.deploy(&[binding.clone().with("subjects", json!([subject("ours")]))]);
    world.kube().edit("RoleBinding", "ci", json!({"subjects": [subject("theirs"), subject("ours")]}));
    world.deploy(&[binding]).has_changes(&["update RoleBinding/ci"]);
    assert_eq!(world.live("RoleBinding/ci", "subjects"), json!([subject("theirs")]));
}

#[test]
fn a_set_loses_only_our_values_with_or_without_a_dry_run() {
    for has_dry_run in [true, false] {
        let world = World::kubernetes();
        let text = json!({"type": "string"});
        let tags = json!({"type": "array", "items": text, "x-kubernetes-list-type": "set"});
        let crd = crd_with_rules(json!({"id": text, "tags": tags}), &["id"]);
        let deploy = |widget: Value| world.deploy(&[crd.clone(), widget]);
        let plain = widget("w").with("spec.rules", json!([{"id": "x"}]));
        let held = |finalizers: Value| plain.clone().with("metadata.finalizers", finalizers);
        let both = json!(["example.com/a", "example.com/b"]);
        deploy(held(both.clone()).with("spec.rules[0].tags", json!(["a"])));
        let theirs = json!([{"op": "add", "path": "/metadata/finalizers/-", "value": "example.com/theirs"}]);
        world.kube().as_manager("backup").patch(&world.expand("Widget.$APP.example.com"), "w", theirs);
        if !has_dry_run {
            refuse_dry_runs(&world);
        }
        let live = |path: &str| world.live("Widget.$APP.example.com/w", path);
        deploy(held(both)).has_changes(&["update Widget/w"]);
        assert_eq!(live("spec.rules"), json!([{"id": "x"}]));
        deploy(held(json!(["example.com/b"])));
        assert_eq!(live("metadata.finalizers"), json!(["example.com/b", "example.com/theirs"]));
        deploy(plain);
        assert_eq!(live("metadata.finalizers"), json!(["example.com/theirs"]));
    }
}
