//! Waiting until the app works, and saying why it does not.

use crate::harness::*;
use crate::objects::*;

#[test]
fn workloads_are_awaited_by_one_watch_a_kind() {
    let world = World::kubernetes();
    let db = workload("StatefulSet", "db").with("spec.replicas", 2);
    world.declare(&[deployment("a"), deployment("b"), deployment("c"), db, workload("DaemonSet", "agent")]);
    let mut run = world.waiting("apply").spawn();
    run.wait_for_output("0 of 1 pods are available");
    world.clear_requests();
    run.wait_while(|| world.kube().start_pods()).succeeds();
    let reads = world.kube_proxy().matching(|it| it.path.contains("/deployments") && !it.is_write());
    assert!(reads.len() <= 3, "{reads:?}");
    assert_eq!(world.live("StatefulSet/db", "status.readyReplicas"), 2);
    world.run("status").succeeds();
}

#[test]
fn an_unready_app_fails_again_with_nothing_to_change_and_says_why() {
    let world = World::kubernetes();
    world.deploy(&[deployment("web"), deployment("unwatched").annotated("trueup.dev/wait", "never")]);
    eventually("there are pods", || world.kube().names("Pod").len() == 2);
    let pod = world.kube().names("Pod").remove(1);
    let waiting = json!({"waiting": {"reason": "ImagePullBackOff", "message": "no such image"}});
    let container =
        json!({"name": "app", "image": "app:1", "imageID": "", "ready": false, "restartCount": 0, "state": waiting});
    world.kube().set_status("Pod", &pod, json!({"containerStatuses": [container]}));
    let about =
        json!({"kind": "Pod", "name": pod, "namespace": world.namespace, "uid": world.uid(&format!("Pod/{pod}"))});
    world.kube().create(
        object("v1", "Event", "e")
            .with("involvedObject", about)
            .with("type", "Warning")
            .with("message", "registry said no"),
    );

    world.clear_requests();
    let run = world.waiting("apply --timeout 1s").run().fails().has_no_changes().never_says("unwatched");
    run.says("ImagePullBackOff: no such image").says("registry said no");
    world.run("status").says("ImagePullBackOff: no such image").says("registry said no");
    world.assert_no_writes();
}

#[test]
fn an_exceeded_progress_deadline_ends_the_wait() {
    let world = World::kubernetes();
    world.declare(&[deployment("web").with("spec.progressDeadlineSeconds", 1), deployment("other")]);
    world.waiting("apply").run().fails().says("ProgressDeadlineExceeded");
}

#[test]
fn the_last_rollouts_failure_does_not_fail_the_next() {
    let world = World::kubernetes();
    let web = deployment("web").with("spec.progressDeadlineSeconds", 1);
    world.declare(std::slice::from_ref(&web));
    world.waiting("apply").run().fails().says("ProgressDeadlineExceeded");
    // It makes no new ReplicaSet, as a rollback makes none, so the controller keeps its old condition.
    world.declare(&[web.with("spec.progressDeadlineSeconds", 600)]);
    let mut run = world.waiting("apply").spawn();
    run.wait_for_output("has made no progress yet");
    run.wait_while(|| world.kube().start_pods()).succeeds();
}

#[test]
fn a_workload_that_waits_for_its_pods_to_be_deleted_says_so() {
    let world = World::kubernetes();
    let db = workload("StatefulSet", "db").with("spec.updateStrategy.type", "OnDelete").mounting("db");
    world.deploy(&[config_map("db", "first"), db]).never_says("OnDelete");
    world.edit("first", "second");
    world.plan().says("change only when you delete them");
}

#[test]
fn a_custom_resource_is_ready_only_for_its_current_generation() {
    let world = World::kubernetes();
    world.deploy(&[widget_crd(&["v1"], &["size"]), widget("w")]);
    let report = |generation: u32| {
        let status = json!({"observedGeneration": generation, "conditions": [{"type": "Ready", "status": "True"}]});
        world.kube().set_status(&world.expand("Widget.$APP.example.com"), "w", status);
    };
    report(1);
    world.edit("small", "large");
    let mut run = world.waiting("apply").spawn();
    run.wait_for_output("has not seen the change yet");
    report(2);
    run.wait().succeeds();
}

#[test]
fn a_claim_that_binds_on_first_use_is_not_waited_for() {
    let world = World::kubernetes();
    let class = object("storage.k8s.io/v1", "StorageClass", "$APP")
        .with("provisioner", "example.com/x")
        .with("volumeBindingMode", "WaitForFirstConsumer");
    world.declare(&[class, claim("lazy").with("spec.storageClassName", "$APP"), claim("eager")]);
    let run = world.waiting("apply --timeout 2s -o json").run().fails();
    assert_eq!(
        run.stderr.lines().filter(|line| line.contains("timed out")).filter(|line| !line.contains("/eager")).count(),
        0,
        "{run:?}"
    );
    run.says("not bound");
}

#[test]
fn a_claim_whose_class_comes_later_and_binds_on_first_use_is_ready() {
    let world = World::kubernetes();
    world.declare(&[claim("lazy").with("spec.storageClassName", "$APP")]);
    let mut run = world.waiting("apply --timeout 5s").spawn();
    run.wait_for_output("not bound");
    let class = object("storage.k8s.io/v1", "StorageClass", &world.expand("$APP")).with("provisioner", "example.com/x");
    world.kube().create(class.with("volumeBindingMode", "WaitForFirstConsumer"));
    run.wait().succeeds();
}

#[test]
fn a_job_that_cleaned_itself_up_runs_again_only_if_it_failed_or_changed() {
    let world = World::kubernetes();
    world.declare(&[job("once").with("spec.ttlSecondsAfterFinished", 0)]);
    for failure in [Some("broken"), None] {
        let run = world.waiting("apply").spawn();
        world.end_job("once", failure);
        run.wait().exits(i32::from(failure.is_some())).has_changes(&["create Job/once"]);
        eventually("the Job is cleaned up", || !world.kube().exists("Job", "once"));
    }
    world.assert_converged();
    world.drift().has_no_changes();
    world.edit("app:1", "app:2");
    assert_eq!(world.apply().reasons("Job/once"), ["manifest"]);
}

#[test]
fn a_paused_rollout_is_not_over_unless_the_manifest_pauses_it() {
    let world = World::kubernetes();
    let apply = |line| world.waiting(line).spawn().wait_while(|| world.kube().start_pods());
    world.declare(&[deployment("web")]);
    apply("apply").succeeds();
    world.kubectl("rollout pause deployment/web");
    apply("apply").succeeds();
    world.edit("app:1", "app:2");
    apply("apply --timeout 3s").fails().says("kubectl rollout resume");
    world.run("status").fails().says("it is paused");

    world.declare(&[deployment("web").container("image", "app:3").with("spec.paused", true)]);
    apply("apply --timeout 20s").succeeds().says("change only when it is resumed");
    world.run("status").succeeds();
    assert_eq!(world.rollouts("Deployment", "web"), 1);
}

#[test]
fn a_pod_is_ready_only_for_its_current_generation() {
    let world = World::kubernetes();
    world.deploy(&[pod("web").with("spec.restartPolicy", "Always")]);
    world.kube().start_pods();
    world.kube().set_status("Pod", "web", json!({"observedGeneration": 1}));
    world.edit("app:1", "app:2");
    let mut run = world.waiting("apply").spawn();
    run.wait_for_output("has not seen the change yet");
    world.kube().set_status("Pod", "web", json!({"observedGeneration": 2}));
    run.wait().succeeds();
}

/// Plays the kubelet, which reports the container that the Pod `web` runs.
fn report_container(world: &World, id: &str, image: &str) {
    let container = json!({"name": "app", "containerID": id, "image": image, "imageID": "", "ready": true});
    let container = container.with("restartCount", 0).with("state.running", json!({}));
    world.kube().set_status("Pod", "web", json!({"containerStatuses": [container]}));
}

#[test]
fn a_pods_old_container_is_known_after_a_kill_and_without_a_dry_run() {
    let world = World::kubernetes();
    let web = pod("web").with("spec.restartPolicy", "Always");
    world.deploy(&[web.with("spec.containers[0].resources.requests.cpu", "1000m")]);
    world.kube().start_pods();
    report_container(&world, "cri://1", "app:1");
    world.edit("app:1", "app:2");
    assert!(world.kill_at(world.kube_proxy().when(is_member_write), Moment::After, "apply"));
    world.run("unlock").succeeds();
    world.waiting("apply --timeout 1s").run().fails().has_no_changes().says("still runs the old image");

    let refusal = json!({"kind": "Status", "code": 400, "message": "a webhook does not support dry run"});
    world.kube_proxy().when(Request::is_dry_run).answer(Reply::with_json(400, &refusal));
    world.edit("1000m", "1");
    for _ in 0..2 {
        world.waiting("apply --timeout 1s").run().fails().has_no_changes().says("still runs the old image");
    }
}

#[test]
fn each_of_a_pods_old_containers_holds_it_back() {
    let world = World::kubernetes();
    let containers = json!([{"name": "a", "image": "a:1"}, {"name": "b", "image": "b:1"}]);
    world.deploy(&[pod("web").with("spec.restartPolicy", "Always").with("spec.containers", containers)]);
    world.kube().start_pods();
    let running = |name: &str| {
        json!({"name": name, "containerID": format!("cri://{name}"), "image": format!("{name}:1"), "imageID": ""})
            .with("ready", true)
            .with("restartCount", 0)
            .with("state.running", json!({}))
    };
    world.kube().set_status("Pod", "web", json!({"containerStatuses": [running("a"), running("b")]}));
    world.edit("a:1", "a:2");
    world.edit("b:1", "b:2");
    world.waiting("apply --timeout 1s").run().fails().says("its container a still runs the old image");
    world.edit("a:2", "a:1");
    world.waiting("apply --timeout 1s").run().fails().says("its container b still runs the old image");
}

#[test]
fn a_container_is_not_old_once_its_image_is_declared_again() {
    let world = World::kubernetes();
    world.deploy(&[pod("web").with("spec.restartPolicy", "Always")]);
    world.kube().start_pods();
    report_container(&world, "cri://1", "app:another-tag-of-1");
    for moment in [Moment::Before, Moment::After] {
        world.edit("app:1", "app:2");
        assert!(world.kill_at(world.kube_proxy().when(is_member_write), moment, "apply"));
        world.run("unlock").succeeds();
        world.edit("app:2", "app:1");
        world.waiting("apply --timeout 5s").run().succeeds();
    }
}

#[test]
fn a_pod_is_not_ready_on_the_container_of_its_old_image() {
    let world = World::kubernetes();
    let runs = |id: &str, image: &str| report_container(&world, id, image);
    world.deploy(&[pod("web").with("spec.restartPolicy", "Always").annotated("note", "zeroth")]);
    world.kube().start_pods();
    runs("cri://1", "docker.io/library/app:1");
    world.edit("app:1", "app:2");
    world.waiting("apply --timeout 1s").run().fails().says("its container app still runs the old image");
    runs("cri://1", "docker.io/library/app:another-tag-of-1");
    world.waiting("apply --timeout 1s").run().fails().has_no_changes().says("still runs the old image");
    world.edit("zeroth", "first");
    world.apply();
    world.run("status").fails().says("still runs the old image");
    runs("cri://1", "docker.io/library/app:1");
    // The kubelet never acted, and so has nothing to restart.
    world.edit("app:2", "app:1");
    world.waiting("apply --timeout 20s").run().succeeds();

    world.edit("app:1", "app:3");
    let mut run = world.waiting("apply").spawn();
    run.wait_for_output("still runs the old image");
    runs("cri://2", "docker.io/library/app:another-tag-of-3");
    run.wait().succeeds();
    world.edit("first", "second");
    world.waiting("apply --timeout 20s").run().succeeds();
}
