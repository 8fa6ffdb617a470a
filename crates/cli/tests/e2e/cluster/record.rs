//! The record and its lock, in the cluster and across both stores.

use std::time::Duration;

use crate::harness::*;
use crate::objects::*;

const LOCK: &str = "trueup.lock.$APP";

/// A ConfigMap that fills most of a record's part, even compressed.
fn large(random: &mut fastrand::Rng, name: &str) -> Value {
    config_map(name, &(0..700_000).map(|_| random.alphanumeric()).collect::<String>())
}

#[test]
fn a_record_too_large_for_one_secret_is_split_and_joined_again() {
    let world = World::kubernetes();
    let mut random = fastrand::Rng::with_seed(1);
    let mut large = |name: &str| large(&mut random, name);
    let parts = || world.kube().names("Secret").iter().filter(|name| name.starts_with("trueup.part.")).count();
    let mut objects = vec![large("a"), large("b"), large("c")];
    world.deploy(&objects);
    assert_eq!(parts(), 1);
    let first = world.live("ConfigMap/a", "data.key");
    objects[0] = large("a");
    world.clear_requests();
    world.deploy(&objects).has_changes(&["update ConfigMap/a"]);
    assert_eq!(parts(), 2);
    assert_eq!(world.kube_proxy().matching(|it| it.method == "GET" && it.path.contains("/trueup.part.")).len(), 1);
    world.drift().has_no_changes();
    let replaced = world.live("ConfigMap/a", "data.key");
    world.run("rollback").succeeds();
    assert!(world.live("ConfigMap/a", "data.key") == first && replaced != first);
    world.delete();
    assert_eq!(world.kube().names("Secret"), [""; 0]);
}

#[test]
fn a_run_that_stalls_over_its_clean_up_spares_the_parts_of_the_next() {
    let world = World::kubernetes();
    let mut random = fastrand::Rng::with_seed(2);
    let bulk = [large(&mut random, "a"), large(&mut random, "b")];
    let declare = |value: &str| world.declare(&[&bulk[..], &[config_map("web", value)]].concat());
    declare("first");
    world.apply();
    let steps: [fn(&Request) -> bool; 2] =
        [|it| it.query.contains("record-part"), |it| it.method == "DELETE" && it.path.contains("/trueup.part.")];
    for (round, step) in steps.into_iter().enumerate() {
        declare(&format!("stalled {round}"));
        let (release, gate) = std::sync::mpsc::channel::<()>();
        let gate = std::sync::Mutex::new(gate);
        let held = world.kube_proxy().when(step).once().before(move |_| _ = gate.lock().unwrap().recv());
        let mut stalled = world.trueup("apply").spawn();
        held.wait();
        stalled.signal(Signal::STOP);
        world.run("unlock").succeeds();
        declare(&format!("next {round}"));
        world.apply();
        drop(release);
        stalled.signal(Signal::CONT);
        stalled.wait();
        assert_eq!(world.run("history -o json").succeeds().json()["revisions"].as_array().unwrap().len(), round + 2);
    }
}

#[test]
fn a_list_of_parts_that_trueup_did_not_write_is_refused_unread() {
    let world = World::kubernetes();
    world.deploy(&[config_map("web", "1")]);
    let part = |number: usize| world.expand(&format!("trueup.part.{number:032x}.$APP"));
    let many: Vec<_> = (0..1000).map(part).collect();
    for list in [[part(1), part(1)].join(","), many.join(","), "another-secret".into(), part(1) + "/../other"] {
        let patch = json!({"metadata": {"annotations": {"trueup.dev/parts": list}}});
        world.kube().patch("Secret", &world.expand("trueup.record.$APP"), patch);
        world.clear_requests();
        world.run("drift").fails().says("has a damaged list of parts");
        let reads = world.kube_proxy().matching(|it| it.path.contains("/secrets/"));
        assert!(reads.iter().all(|it| it.path.contains("/trueup.record.")));
    }
}

#[test]
fn a_second_apply_waits_for_the_lock_and_then_plans_again() {
    let world = World::kubernetes();
    world.deploy(&[config_map("web", "1")]);
    world.declare(&[config_map("web", "2"), config_map("first", "1")]);
    let (release, gate) = std::sync::mpsc::channel::<()>();
    let gate = std::sync::Mutex::new(gate);
    let held = world.kube_proxy().when(is_member_write).once().before(move |_| _ = gate.lock().unwrap().recv());
    let first = world.trueup("apply").spawn();
    held.wait();

    world.write("second.yaml", &yaml(&[config_map("web", "3")]));
    world.run("apply -f second.yaml --timeout 1s").fails().says("locked by");
    let mut second = world.trueup("apply -f second.yaml").spawn();
    second.wait_for_output("lock");
    drop(release);
    first.wait().succeeds();
    second.wait().succeeds().has_changes(&["update ConfigMap/web", "delete ConfigMap/first"]);
    assert_eq!(world.live("ConfigMap/web", "data.key"), "3");
    assert!(!world.kube().exists("Secret", &world.expand(LOCK)));
}

#[test]
fn a_suspended_holder_loses_the_lock_and_writes_nothing_when_it_wakes() {
    let world = World::kubernetes();
    world.declare(&[job("migrate"), config_map("web", "sleeper").annotated("trueup.dev/after", "Job/migrate")]);
    let mut sleeper = world.waiting("apply").spawn();
    sleeper.wait_for_output("has not completed");
    sleeper.signal(Signal::STOP);

    world.end_job("migrate", None);
    world.edit("sleeper", "successor");
    world.waiting("apply --timeout 60s").run().succeeds();
    world.clear_requests();
    sleeper.signal(Signal::CONT);
    sleeper.wait().fails().says("lock was lost");
    world.assert_no_writes();
    assert_eq!(world.live("ConfigMap/web", "data.key"), "successor");
}

#[test]
fn a_living_holder_keeps_renewing_its_lock() {
    let world = World::kubernetes();
    world.declare(&[job("slow")]);
    let mut holder = world.waiting("apply").spawn();
    holder.wait_for_output("has not completed");
    let first = world.live(&format!("Secret/{LOCK}"), "metadata.resourceVersion");
    std::thread::sleep(Duration::from_secs(4));
    eventually("the lock is renewed", || world.live(&format!("Secret/{LOCK}"), "metadata.resourceVersion") != first);
    world.end_job("slow", None);
    holder.wait().succeeds();
}

#[test]
fn adopt_recovers_from_a_deleted_record_with_no_restart() {
    let world = World::kubernetes();
    let versioned = secret("db", "first").annotated("trueup.dev/versioned", "true");
    let web = deployment("web").mounting("web").container("envFrom", json!([{"secretRef": {"name": "db"}}]));
    world.deploy(&[config_map("web", "1"), versioned, web]);
    world.edit(r#""key": "1""#, r#""key": "2""#);
    world.edit("first", "second");
    world.apply();
    let rollouts = world.rollouts("Deployment", "web");

    world.kube().delete("Secret", &world.expand("trueup.record.$APP"));
    world.run("apply").fails().says("if the record was lost");
    let run = world.run("apply --adopt").succeeds();
    run.has_changes(&["adopt ConfigMap/web", "adopt Secret/db-ver-2", "adopt Deployment/web"]);
    assert_eq!(world.rollouts("Deployment", "web"), rollouts);
    world.assert_converged();
}

#[test]
fn a_damaged_record_is_an_error_and_not_an_empty_app() {
    let world = World::kubernetes();
    world.deploy(&[config_map("web", "1")]);
    world.kube().patch("Secret", &world.expand("trueup.record.$APP"), json!({"data": {"data": base64("rubbish")}}));
    world.clear_requests();
    world.run("apply --adopt").fails().says("the record is damaged");
    world.assert_no_writes();
}

#[test]
fn a_mistyped_app_or_namespace_is_told_where_the_app_is() {
    let world = World::kubernetes();
    world.deploy(&[config_map("web", "1").with("metadata.namespace", "$NAMESPACE")]);
    world.run("drift -a $APP0").fails().says(&format!("did you mean {}?", world.app));
    world.run("drift -n default").fails().says(&format!("pass -n {}", world.namespace));
    world.run("apply -n default").fails().says(&format!("in namespace {}", world.namespace));
}

#[test]
fn a_lambda_app_that_gains_and_loses_sides_keeps_its_record_in_the_bucket() {
    let world = World::mixed();
    let api = function(&world, "api", "hello");
    world.deploy(std::slice::from_ref(&api));
    assert_eq!(world.kube_proxy().requests().len(), 0);
    world.deploy(&[api, config_map("web", "1")]).has_changes(&["create ConfigMap/web"]);
    world.drift().has_no_changes();
    world.deploy(&[config_map("web", "1")]).has_changes(&["delete Function/api"]);
    assert_eq!(world.kube().names("Secret"), [""; 0]);
    world.delete();
    assert!(!world.kube().exists("ConfigMap", "web"));
}

#[test]
fn a_manifest_inside_a_functions_code_does_not_move_the_record_to_the_cluster() {
    let world = World::mixed();
    let api = function(&world, "api", "hello").with("spec.code.path", "../code");
    world.write("manifests/app/api.yaml", &yaml(&[api]));
    world.write("manifests/code/template.yaml", &yaml(&[config_map("shipped", "1")]));
    world.apply().has_changes(&["create Function/api"]);
    assert_eq!((world.kube_proxy().writes().len(), world.aws_proxy().count("CreateBucket")), (0, 1));
    world.kube_proxy().when(|_| true).cut();
    world.plan().has_no_changes();
}

#[test]
fn a_mixed_app_that_loses_its_last_object_keeps_its_record_in_the_cluster() {
    let world = World::mixed();
    let api = function(&world, "api", "hello");
    world.deploy(&[api.clone(), config_map("web", "1")]);
    world.deploy(&[api]).has_changes(&["delete ConfigMap/web"]);
    world.assert_converged();
    assert_eq!(world.aws_proxy().count("CreateBucket"), 0);
    assert!(world.record().contains("Function"));
    world.run("apply --state s3://$APP-elsewhere").fails();
}

#[test]
fn a_second_cluster_cannot_take_an_apps_functions() {
    let first = World::mixed();
    first.deploy(&[function(&first, "api", "first"), config_map("web", "1")]);
    let second = World::own_cluster().with_account_of(&first);
    second.kube().create_namespace(&first.namespace);
    second.declare(&[function(&second, "api", "second"), config_map("web", "1")]);
    second.run(&format!("apply -a {} -n {}", first.app, first.namespace)).fails().says("whose record is at cluster:");
    second.assert_no_writes();
}

#[test]
fn an_app_without_lambda_resources_never_touches_aws() {
    let world = World::mixed();
    world.deploy(&[config_map("web", "1")]);
    ["plan", "drift", "status", "delete"].iter().for_each(|command| _ = world.run(command).succeeds());
    assert_eq!(world.aws_proxy().requests().len(), 0);
}

#[test]
fn a_record_that_was_copied_under_another_name_is_refused() {
    let world = World::kubernetes();
    world.deploy(&[config_map("web", "1")]);
    let mut copy = world.kube().get("Secret", &world.expand("trueup.record.$APP"));
    copy["metadata"] = json!({"name": world.expand("trueup.record.$APP-copy")});
    world.kube().create(copy);
    world.run("delete -a $APP-copy").fails().says("is a copy of the record of the app");
    assert!(world.kube().exists("ConfigMap", "web"));
}
