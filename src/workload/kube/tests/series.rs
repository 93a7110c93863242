//! From the API server's pods and made-up cgroups to a scrape.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::mock::{Call, pod};
use super::rig::{Site, kubeconfig};
use crate::model::{Scope, Workload};
use crate::testing::metrics::Metrics;
use crate::testing::rig::Rig;
use crate::testing::scripted::Kernel;
use crate::testing::tree::Tree;
use crate::testing::wait_for;
use crate::testing::workloads::workload;
use crate::workload::names::Namer;
use crate::workload::{Scan, Scanner};

const CART: &str = "kubepods/burstable/poduid-cart";
const DNS: &str = "kubepods/besteffort/poduid-dns";

struct Node {
    site: Site,
    tree: Tree,
    rig: Rig,
}

impl Node {
    /// Its watch has started, and waits for the mock's answer.
    fn start(cgroups: &[&str], settings: &str) -> Node {
        let (site, tree) = (Site::new(), Tree::server());
        site.save(&kubeconfig(&site.cluster(), ""));
        tree.pin_cgroup("", "0-7");
        for path in cgroups {
            tree.charge_cgroup(path, 5.0, 0.0);
        }
        let mut rig = Rig::start(&tree, &Kernel::steady(|_, _| 1.0), &config(&site, settings));
        rig.world.scanner = Scanner::new(&tree.roots()).naming_pods(Duration::ZERO);
        rig.round();
        Node { site, tree, rig }
    }

    /// Waits for a scrape that has these labels in a series of this metric.
    fn await_series(&mut self, metric: &str, labels: &str) -> Metrics {
        wait_for(labels, || {
            let scrape = self.rig.round();
            series(&scrape, metric).iter().any(|it| it.contains(labels)).then_some(scrape)
        })
    }
}

fn config(site: &Site, settings: &str) -> String {
    let path = site.tree.path("kubeconfig");
    format!(
        "presets = ['software']\n[workloads]\nkubernetes = true\nnode_name = 'node-1'\n\
         kubeconfig = '{}'\n{settings}",
        path.display()
    )
}

fn series(scrape: &Metrics, metric: &str) -> Vec<String> {
    scrape.series(metric).map(|(series, _)| series[metric.len()..].replace('"', "")).collect()
}

fn dns() -> Value {
    let mut dns = pod("dns");
    dns["metadata"]["namespace"] = "kube-system".into();
    dns
}

/// A container's id, as long as a runtime makes it.
fn id(digit: char) -> String {
    digit.to_string().repeat(64)
}

fn status(name: &str, runtime: &str, digit: char) -> Value {
    json!({"name": name, "containerID": format!("{runtime}://{}", id(digit)), "lastState": {}})
}

fn restart(watch: &mut Call, digit: char) {
    let mut cart = pod("cart");
    cart["status"] = json!({"containerStatuses": [status("app", "containerd", digit)]});
    watch.send("MODIFIED", 2, cart);
}

#[test]
fn a_pod_has_its_owner_and_the_chosen_labels_also_across_a_reload() {
    let mut node = Node::start(&[CART, DNS], "pod_labels = ['app.kubernetes.io/name', 'tier']");
    let mut cart = pod("cart");
    cart["metadata"]["labels"] =
        json!({"app.kubernetes.io/name": "till", "team": "red", "pod-template-hash": "7d9f"});
    cart["metadata"]["ownerReferences"] =
        json!([{"kind": "ReplicaSet", "name": "cart-7d9f", "controller": true}]);
    let _watch = node.site.mock.serve(1, &[cart.clone()]);
    let scrape = node.rig.round();
    let owners = ["{pod_uid=uid-cart,namespace=shop,pod=cart,workload=cart,\
        workload_kind=Deployment,label_app_kubernetes_io_name=till,qos=Burstable}"];
    assert_eq!(series(&scrape, "hwperf_pod_owner_info"), owners);
    assert_eq!(scrape.values("hwperf_pods_unnamed").len(), 1);

    node.rig.replan(&node.tree, &config(&node.site, "pod_labels = ['team']"));
    assert_eq!(series(&node.rig.rounds(2), "hwperf_pod_owner_info"), owners);
    let _watch = node.site.mock.serve(2, &[cart]);
    node.await_series("hwperf_pod_owner_info", "Deployment,label_team=red,qos");
}

#[test]
fn a_key_for_pods_gets_a_warning_without_kubernetes() {
    for setting in ["containers = true", "namespaces = ['shop']", "pod_labels = ['team']"] {
        let plan =
            Tree::server().plan(&format!("presets = []\n[workloads]\nslurm = true\n{setting}"));
        let key = setting.split(' ').next().unwrap();
        let message = format!("`{key}` has no effect without `kubernetes`");
        assert!(plan.problems().iter().any(|problem| problem.message == message), "{key}");
    }
}

#[test]
fn containers_of_every_kind_are_named_but_the_sandbox() {
    let paths = ['a', 'b', 'c', 'd', 'e'].map(|digit| format!("{CART}/{}", id(digit)));
    let mut node = Node::start(&paths.each_ref().map(String::as_str), "containers = true");
    let mut app = status("app", "containerd", 'a');
    app["lastState"] = json!({"terminated": {"containerID": format!("containerd://{}", id('b'))}});
    let mut cart = pod("cart");
    cart["status"] = json!({
        "containerStatuses": [app, {"name": "waiting"}],
        "initContainerStatuses": [status("proxy", "cri-o", 'c')],
        "ephemeralContainerStatuses": [status("debugger", "cri-o", 'd')],
    });
    let list = node.site.mock.list();
    assert_eq!(list.header("accept"), Some("application/json"));
    list.pods(1, &[cart]);
    let scrape = node.await_series("hwperf_container_cpu_seconds_total", "container=app");
    let names = [",container=app", ",container=app", ",container=proxy", ",container=debugger", ""];
    let mut expected = Vec::new();
    for (digit, name) in ('a'..).zip(names) {
        let id = id(digit);
        expected
            .push(format!("{{container_id={id},pod_uid=uid-cart,namespace=shop,pod=cart{name}}}"));
    }
    assert_eq!(series(&scrape, "hwperf_container_cpu_seconds_total"), expected);
}

#[test]
fn a_container_that_has_ended_is_named_after_restarts_and_its_pods_deletion() {
    let site = Site::new();
    let mut search = crate::config::Search { kubernetes: true, containers: true, ..<_>::default() };
    search.kubeconfig = Some(site.save(&kubeconfig(&site.cluster(), "")));
    search.node_name = Some("node-1".to_owned());
    let mut namer = Namer::new(Duration::ZERO);
    let mut names_of = |digit, uid: &str| {
        let mut ended = workload(1, Scope::Container, "/", ("container_id", &id(digit)));
        Arc::make_mut(&mut ended.labels).push(("pod_uid", uid.into()));
        let mut scan = Scan { ended: vec![Arc::new(ended)], ..Scan::default() };
        namer.name(&search, &mut scan);
        let Workload { labels, .. } = &*scan.ended[0];
        labels[2..].iter().map(|(_, value)| value.to_string()).collect::<Vec<_>>().join("/")
    };
    assert_eq!(names_of('1', "uid-cart"), "");
    let mut watch = site.mock.serve(1, &[pod("cart")]);
    for digit in '1'..='6' {
        restart(&mut watch, digit);
    }
    watch.send("DELETED", 3, pod("cart"));
    watch.send("ADDED", 4, pod("last"));
    wait_for("the last event", || (names_of('0', "uid-last") == "shop/last").then_some(()));
    assert_eq!(names_of('3', "uid-cart"), "shop/cart/app");
    assert_eq!(names_of('1', "uid-cart"), "shop/cart", "only so many are kept");
}

#[test]
fn namespaces_choose_pods_and_their_containers() {
    let container = format!("{DNS}/{}", id('a'));
    let cgroups = [CART, DNS, &container, "kubepods/poduid-unknown"];
    let (cart, unknown) = ("{pod_uid=uid-cart,namespace=shop,pod=cart}", "{pod_uid=uid-unknown}");
    for (setting, expected) in [
        ("namespaces = ['shop']", &[cart][..]),
        ("exclude_namespaces = ['kube-system']", &[cart, unknown]),
    ] {
        let mut node = Node::start(&cgroups, &format!("containers = true\n{setting}"));
        let _watch = node.site.mock.serve(1, &[pod("cart"), dns()]);
        let scrape = node.rig.round();
        assert_eq!(series(&scrape, "hwperf_pod_cpu_seconds_total"), expected);
        assert!(!scrape.0.keys().any(|series| series.contains("uid-dns")));
        assert_eq!(node.rig.world.workloads.ended, []);
    }
}

#[test]
fn a_pod_that_is_left_out_still_shares_its_cpus() {
    let mut node = Node::start(&[CART, DNS], "exclude_namespaces = ['kube-system']");
    let _watch = node.site.mock.serve(1, &[pod("cart"), dns()]);
    let mut is_counted_by_its_cpus = |neighbours| {
        node.tree.pin_cgroup(CART, "2-3");
        node.tree.pin_cgroup(DNS, neighbours);
        let info = series(&node.rig.rounds(3), "hwperf_pod_info");
        assert_eq!(info.len(), 1);
        info[0].contains("method=cpuset")
    };
    assert!(is_counted_by_its_cpus("4-7"));
    assert!(!is_counted_by_its_cpus("3-7"));
    assert!(!is_counted_by_its_cpus("0-7"));
    assert!(is_counted_by_its_cpus("0-1"));
}
