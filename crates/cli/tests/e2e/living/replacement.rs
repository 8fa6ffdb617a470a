//! Objects are replaced only by policy, and only once the new one is shown valid.

use crate::harness::*;
use crate::objects::*;

fn reselected() -> Value {
    deployment("web").with("spec.selector.matchLabels.track", "b").with("spec.template.metadata.labels.track", "b")
}

fn replaceable(object: Value) -> Value {
    object.annotated("trueup.dev/update", "replace-if-needed")
}

#[test]
fn an_immutable_field_is_named_and_replaced_only_by_policy() {
    let world = World::kubernetes();
    let immutable = |value| config_map("fixed", value).with("immutable", true);
    world.deploy(&[deployment("web"), immutable("1"), job("once"), service("web")]);
    let uid = world.uid("Deployment/web");
    let changed = [
        reselected(),
        immutable("2"),
        job("once").container("image", "app:2"),
        service("web").with("spec.clusterIP", "None"),
    ];
    world.declare(&changed);
    world.clear_requests();
    let run = world.run("apply").fails().says("replace-if-needed");
    run.says("spec.selector cannot be changed")
        .says("data cannot be changed")
        .says("spec.template cannot be")
        .says("spec.clusterIP");
    world.assert_no_writes();

    let run = world.deploy(&changed.map(replaceable));
    assert!(run.paths("Deployment/web").contains(&"spec.selector.matchLabels.track".into()));
    run.has_changes(&["replace Deployment/web", "replace ConfigMap/fixed", "replace Job/once", "replace Service/web"]);
    assert_ne!(world.uid("Deployment/web"), uid);
    world.assert_converged();
}

#[test]
fn an_invalid_manifest_never_deletes_the_live_object() {
    let world = World::kubernetes();
    world.deploy(&[deployment("web")]);
    world.clear_requests();
    let invalid = |object: Value| object.container("ports", json!([{"containerPort": 99999}]));
    let always = invalid(deployment("web")).annotated("trueup.dev/update", "replace");
    for object in [replaceable(invalid(deployment("web"))), replaceable(invalid(reselected())), always] {
        world.declare(&[object]);
        world.run("apply").fails().says("containerPort");
    }
    world.assert_no_writes();
}

#[test]
fn a_change_that_can_be_made_in_place_is_unless_the_policy_says_always() {
    let world = World::kubernetes();
    world.deploy(&[
        replaceable(config_map("a", "first")),
        config_map("b", "first").annotated("trueup.dev/update", "replace"),
    ]);
    world.assert_converged();
    world.edit("first", "second");
    world.apply().has_changes(&["update ConfigMap/a", "replace ConfigMap/b"]);
}

#[test]
fn a_replacement_that_destroys_data_needs_permission() {
    let world = World::kubernetes();
    world.deploy(&[replaceable(claim("data")), replaceable(stateful_set("db"))]);
    world.edit("ReadWriteOnce", "ReadWriteMany");
    world.clear_requests();
    let run = world.run("apply").fails().says("the data in PersistentVolumeClaim ").says("data-db-*");
    assert_eq!(run.change("StatefulSet/db")["immutable"], json!(["spec.volumeClaimTemplates"]));
    world.assert_no_writes();
    world
        .run("apply --allow-data-loss")
        .succeeds()
        .has_changes(&["replace PersistentVolumeClaim/data", "replace StatefulSet/db"]);
    world.assert_converged();
}

#[test]
fn a_claim_that_a_pod_holds_is_not_replaced() {
    let world = World::kubernetes();
    world.deploy(&[replaceable(claim("data"))]);
    let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    world.kube().create(pod("user").with("spec.nodeName", "node").with("spec.volumes", volumes));
    world.edit("ReadWriteOnce", "ReadWriteMany");
    world.clear_requests();
    world.run("apply --allow-data-loss").fails().says("cannot go while Pod ");
    world.assert_no_writes();
}

#[test]
fn scaling_down_needs_permission_where_claims_go_with_their_pods() {
    let world = World::kubernetes();
    let db = |replicas: u32| {
        stateful_set("db")
            .with("spec.persistentVolumeClaimRetentionPolicy.whenScaled", "Delete")
            .with("spec.replicas", replicas)
    };
    world.deploy(&[db(2)]);
    world.deploy(&[db(3)]);
    world.declare(&[db(1)]);
    world.run("apply").fails().says("data-db-* of all but 1 of its 3 pods").says("--allow-data-loss");
    assert_eq!(world.live("StatefulSet/db", "spec.replicas"), 3);
    world.run("apply --allow-data-loss").succeeds().has_changes(&["update StatefulSet/db"]);
}

#[test]
fn claims_of_pods_that_were_added_after_the_plan_are_not_lost() {
    let world = World::kubernetes();
    let db = stateful_set("db").with("spec.persistentVolumeClaimRetentionPolicy.whenScaled", "Delete");
    world.deploy(&[db.with("spec.replicas", 3)]);
    let kube = world.kube().clone();
    let scale_up = move |_: &mut Request| _ = kube.edit("StatefulSet", "db", json!({"spec": {"replicas": 5}}));
    world.kube_proxy().when(is_member_write).once().before(scale_up);
    world.edit("app:1", "app:2");
    world.run("apply").fails().says("after the plan");
    assert_eq!(world.live("StatefulSet/db", "spec.replicas"), 5);
}

#[test]
fn a_namespace_is_never_replaced() {
    let world = World::kubernetes();
    world
        .deploy(&[namespace("$APP-kept").with("metadata.labels.v", "first").annotated("trueup.dev/update", "replace")]);
    world.edit("first", "second");
    world.apply().has_changes(&[&world.expand("update Namespace/$APP-kept")]);
}

#[test]
fn a_service_is_not_deleted_for_an_address_that_another_has() {
    let world = World::kubernetes();
    let taken = world.kube().create(service("other"))["spec"]["clusterIP"].clone();
    world.deploy(&[replaceable(service("web").with("spec.clusterIP", "None"))]);
    world.declare(&[replaceable(service("web").with("spec.clusterIP", taken))]);
    world.clear_requests();
    world.run("apply").fails().says("already allocated");
    world.assert_no_writes();
}

#[test]
fn a_replacement_keeps_its_scale_and_may_need_what_comes_with_it() {
    let world = World::kubernetes();
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let scaler = object("autoscaling/v2", "HorizontalPodAutoscaler", "web")
        .with("spec", json!({"maxReplicas": 9, "scaleTargetRef": target}));
    let pod = replaceable(pod("p"));
    world.deploy(&[replaceable(deployment("web")), scaler.clone(), pod.clone()]);
    world.kube().autoscale("Deployment", "web", 3);
    world.deploy(&[
        replaceable(reselected()),
        scaler,
        pod.with("spec.serviceAccountName", "new"),
        object("v1", "ServiceAccount", "new"),
    ]);
    assert_eq!(
        [world.live("Deployment/web", "spec.replicas"), world.live("Pod/p", "spec.serviceAccountName")],
        [json!(3), json!("new")]
    );
    world.assert_converged();
}

#[test]
fn moving_ordinals_needs_permission_where_claims_go_with_their_pods() {
    let world = World::kubernetes();
    let db = |start: u32, replicas: u32| {
        stateful_set("db")
            .with("spec.persistentVolumeClaimRetentionPolicy.whenScaled", "Delete")
            .with("spec.ordinals.start", start)
            .with("spec.replicas", replicas)
    };
    world.deploy(&[db(2, 2)]);
    world.deploy(&[db(1, 3)]);
    for moved in [db(2, 3), db(0, 3), db(2, 9)] {
        world.declare(&[moved]);
        world.run("apply").fails().says("data-db-* of all but 2 of its 3 pods");
    }
    assert_eq!(world.live("StatefulSet/db", "spec.ordinals.start"), 1);
}

#[test]
fn immutable_config_is_better_versioned_than_replaced() {
    let world = World::kubernetes();
    let fixed = |value| config_map("fixed", value).with("immutable", true);
    world.deploy(&[fixed("1")]);
    world.declare(&[fixed("2")]);
    world.run("apply").fails().says("trueup.dev/versioned");
    world.deploy(&[replaceable(fixed("2"))]).says("may still get the old data");
    assert_eq!(world.live("ConfigMap/fixed", "data.key"), "2");
    for value in ["3", "4"] {
        world.deploy(&[fixed(value).annotated("trueup.dev/versioned", "true")]).never_says("the old data");
    }
    assert_eq!(world.live("ConfigMap/fixed-ver-2", "data.key"), "4");
}

#[test]
fn immutable_config_that_a_node_has_cached_is_not_replaced() {
    let world = World::kubernetes();
    let fixed = config_map("fixed", "first").with("immutable", true).annotated("trueup.dev/update", "replace");
    world.deploy(std::slice::from_ref(&fixed));
    let user = pod("user").with("spec.nodeName", "node-1");
    world.kube().create(user.with("spec.containers[0].envFrom", json!([{"configMapRef": {"name": "fixed"}}])));
    world.deploy(&[fixed.annotated("note", "the same data")]).never_says("the old data");
    world.edit("first", "second");
    world.clear_requests();
    world.run("apply").fails().says("Pod").says("/user uses it").says("trueup.dev/versioned");
    world.assert_no_writes();

    world.kube().set_status("Pod", "user", json!({"phase": "Succeeded"}));
    world.apply();
    assert_eq!(world.live("ConfigMap/fixed", "data.key"), "second");
}

#[test]
fn a_bound_volume_is_not_replaced() {
    let world = World::kubernetes();
    world.deploy(&[replaceable(volume("$APP")), claim_on("$APP")]);
    world.kube().wait_for("PersistentVolume", &world.app, |it| it["status"]["phase"] == "Bound");
    world.edit("/data", "/other");
    world
        .run("apply --allow-data-loss --timeout 2s")
        .fails()
        .says(&world.expand("PersistentVolumeClaim $NAMESPACE/data"));
    assert_eq!(world.live("PersistentVolume/$APP", "metadata.deletionTimestamp"), Value::Null);
}

/// Sets the namespace's quota, and waits until it is in force.
fn limit(world: &World, hard: Value) {
    world.kube().apply(object("v1", "ResourceQuota", "limit").with("spec.hard", hard.clone()));
    world.kube().wait_for("ResourceQuota", "limit", |it| {
        it["status"]["hard"] == hard
            && it["status"]["used"].as_object().map(|it| it.len()) == hard.as_object().map(|it| it.len())
    });
}

#[test]
fn a_replacement_may_use_the_quota_that_the_old_object_frees_and_no_more() {
    let world = World::kubernetes();
    let once = |image: &str| replaceable(job("once").container("image", image));
    let worker = |command: &str, cpu: &str| {
        let pod = pod("worker").with("spec.containers[0].command", json!([command]));
        replaceable(pod.with("spec.containers[0].resources.requests.cpu", cpu))
    };
    world.deploy(&[once("app:1"), worker("a", "600m")]);
    limit(&world, json!({"count/jobs.batch": "1", "requests.cpu": "1"}));
    world.deploy(&[once("app:2"), worker("b", "600m")]).has_changes(&["replace Job/once", "replace Pod/worker"]);
    assert_eq!(world.live("Job/once", "spec.template.spec.containers[0].image"), "app:2");
    world.assert_converged();

    world.declare(&[once("app:2"), worker("c", "2")]);
    world.run("apply").fails().says("exceeded quota");
    limit(&world, json!({"count/jobs.batch": "0", "requests.cpu": "1"}));
    world.declare(&[once("app:3"), worker("b", "600m")]);
    world.run("apply").fails().says("exceeded quota");
    world.assert_no_writes();
}

#[test]
fn any_overdrawn_quota_keeps_the_old_object() {
    let world = World::kubernetes();
    world.deploy(&[replaceable(job("once").container("image", "app:1"))]);
    // The server names whichever full quota it comes to first.
    for (name, jobs) in [("a", "1"), ("b", "1"), ("c", "0"), ("d", "1")] {
        world.kube().apply(object("v1", "ResourceQuota", name).with("spec.hard", json!({"count/jobs.batch": jobs})));
        world.kube().wait_for("ResourceQuota", name, |it| it["status"]["used"]["count/jobs.batch"] == "1");
    }
    world.declare(&[replaceable(job("once").container("image", "app:2"))]);
    world.clear_requests();
    world.run("apply --timeout 2s").fails().says("exceeded quota");
    world.assert_no_writes();
}

#[test]
fn the_default_priority_class_is_not_in_its_own_way() {
    let world = World::own_cluster();
    let class = |value: u32| {
        replaceable(
            object("scheduling.k8s.io/v1", "PriorityClass", "usual").with("globalDefault", true).with("value", value),
        )
    };
    world.deploy(&[class(1)]);
    world.deploy(&[class(2)]).has_changes(&["replace PriorityClass/usual"]);
    assert_eq!(["value", "globalDefault"].map(|path| world.live("PriorityClass/usual", path)), [json!(2), json!(true)]);
    world.assert_converged();
}

#[test]
fn a_field_that_may_only_move_one_way_is_immutable_the_other_way() {
    let world = World::kubernetes();
    let gated = |name| pod(name).with("spec.schedulingGates", json!([{"name": "a"}]));
    let terms = "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms";
    let term = |key| json!({"matchExpressions": [{"key": key, "operator": "Exists"}]});
    let toleration = |key| json!([{"key": key, "operator": "Exists"}]);
    let indexed = job("indexed").with("spec.completionMode", "Indexed").with("spec.parallelism", 1);
    let cases = [
        (indexed, "spec.completions", json!(2), json!(3)),
        (pod("tolerant"), "spec.tolerations", toleration("a"), toleration("b")),
        (pod("longer"), "spec.activeDeadlineSeconds", json!(1000), json!(2000)),
        (pod("endless"), "spec.activeDeadlineSeconds", json!(1000), Value::Null),
        (pod("gates"), "spec.schedulingGates", json!([{"name": "a"}]), json!([{"name": "a"}, {"name": "b"}])),
        (gated("selector"), "spec.nodeSelector", json!({"disk": "a"}), json!({"disk": "b"})),
        (gated("term"), terms, json!([term("a")]), json!([term("b")])),
        (gated("terms"), terms, json!([term("a")]), json!([term("a"), term("b")])),
    ];
    world.deploy(&cases.clone().map(|(object, path, old, _)| replaceable(object.with(path, old))));
    let run = world.deploy(&cases.clone().map(|(object, path, _, new)| replaceable(object.with(path, new))));
    assert_eq!(run.changes().iter().filter(|it| it.starts_with("replace ")).count(), cases.len(), "{run:?}");
    assert_eq!(world.live("Job/indexed", "spec.completions"), 3);
    world.assert_converged();
}
