# SPDX-License-Identifier: MIT
"""The shipped manifests on real Kubernetes, and a Prometheus that discovers their pod."""

import importlib
import json

import pytest

from tests import certificates
from tests.debian import PATIENCE
from tests.guest.prometheus import start_prometheus_fixture  # noqa: F401
from tests.harness import wait_until
from tests.kubernetes import programs
from tests.kubernetes.control_plane import ControlPlane
from tests.kubernetes.node import IMAGE, NAME, PROXY_PORT, node_of
from tools import packages
from tools.host import ROOT

pytestmark = pytest.mark.slow

DEPLOY = ROOT / "deploy"
TIMEOUT = f"--timeout={PATIENCE}s"

# So many that runc's own faults, on its way into a container, are well below 1%.
PAGES = 500_000
WORK = ["workload", "fault", str(PAGES)]


@pytest.fixture
def cluster(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.start()
        with node_of(cluster) as cluster.node:
            yield cluster


def await_daemon_set(cluster):
    cluster.kubectl(
        "-n", "cgperf", "wait", "ds/cgperf", "--for=jsonpath={.status.numberReady}=1", TIMEOUT
    )
    cluster.kubectl("-n", "cgperf", "rollout", "status", "ds/cgperf", TIMEOUT)
    [pod] = cluster.pods("cgperf")
    statuses = pod["status"]["containerStatuses"]
    assert [(status["ready"], status["restartCount"]) for status in statuses] == [(True, 0)] * 2
    return pod


def turn_on_tls(cluster, directory):
    certificates.make(directory, "ca")
    certificates.make(directory, "server", issuer="ca", names="DNS:exporter.cgperf")
    certificates.make(directory, "client", issuer="ca", names="DNS:prometheus.cgperf")
    files = {"ca.crt": "ca.crt", "tls.crt": "server.crt", "tls.key": "server.key"}
    cluster.kubectl(
        *("-n", "cgperf", "create", "secret", "generic", "cgperf-tls"),
        *(f"--from-file={key}={directory / name}" for key, name in files.items()),
    )
    cluster.kubectl("apply", "-k", DEPLOY / "overlays/tls")

    (directory / "cgperf-scraper").mkdir()
    for key, name in files.items():
        (directory / "cgperf-scraper" / key).symlink_to(f"../{name.replace('server', 'client')}")


def scrape_jobs(cluster):
    """The shipped job, as it has to be from outside the cluster; and one with no certificate."""
    packages.require("python3-yaml")
    text = (DEPLOY / "prometheus/kubernetes.yml").read_text()
    [job] = importlib.import_module("yaml").safe_load(text)["scrape_configs"]
    job["kubernetes_sd_configs"][0]["kubeconfig_file"] = str(cluster.kubeconfig)
    job["proxy_url"] = f"http://127.0.0.1:{cluster.node.forward(PROXY_PORT)}"
    job["scrape_timeout"] = "15s"
    tls = {key: job["tls_config"][key] for key in ("server_name", "ca_file")}
    return {"cgperf": job, "stranger": job | {"job_name": "stranger", "tls_config": tls}}


def start_workloads(cluster):
    def template(name, command, **more):
        spec = {"containers": [{"name": name, "image": IMAGE, "command": command}], **more}
        spec |= {"automountServiceAccountToken": False}
        return {"metadata": {"labels": {"app": name}}, "spec": spec}

    for namespace in "batch", "shop":
        cluster.kubectl("create", "namespace", namespace)
    job = {"template": template("report", WORK, restartPolicy="Never")}
    cluster.create("batch/v1", "Job", "batch", "nightly", job)
    deployment = {
        "selector": {"matchLabels": {"app": "cart"}},
        "template": template("cart", ["sleep", "1d"]),
    }
    cluster.create("apps/v1", "Deployment", "shop", "store", deployment)

    cluster.kubectl("-n", "batch", "wait", "job/nightly", "--for=condition=Complete", TIMEOUT)
    cluster.kubectl("-n", "shop", "rollout", "status", "deployment/store", TIMEOUT)
    return cluster.pods("batch") + cluster.pods("shop")


def selector(pod, kind):
    labels = {"namespace": pod["metadata"]["namespace"], "pod": pod["metadata"]["name"]}
    labels["container"] = pod["spec"]["containers"][0]["name"] if kind == "container" else ""
    labels |= {"kind": kind, "event": "page-faults", "node": NAME}
    return "cgperf_events_total{" + ",".join(f'{k}="{v}"' for k, v in labels.items()) + "}"


def increase(prometheus, series):
    """Up to its last sample, so that there is nothing to extrapolate."""
    [samples] = prometheus.query(f"{series}[1d]")
    [result] = prometheus.query(f"increase({series}[1d])", time=samples["values"][-1][0])
    return float(result["value"][1])


def check_ids(prometheus, pod):
    """kube-state-metrics takes its labels from these fields. A Job's series may have ended."""
    [info] = prometheus.query(
        f"last_over_time({selector(pod, 'container')}[1d]) * on (instance, cgroup)"
        " group_left (uid, container_id) last_over_time(cgperf_container_info[1d])"
    )
    assert info["metric"]["uid"] == pod["metadata"]["uid"]
    assert info["metric"]["container_id"] == pod["status"]["containerStatuses"][0]["containerID"]


def test_daemon_set_on_a_real_kubelet(cluster, start_prometheus, tmp_path, figure):
    def cgperf(*args):
        return cluster.kubectl("-n", "cgperf", "exec", "ds/cgperf", "--", "cgperf", *args)

    def work_and_scrape():
        cluster.kubectl("-n", "shop", "exec", "deployment/store", "--", *WORK)
        prometheus.wait_for_scrape()

    def check(name, series, expected):
        figure(f"{name} of {expected}", f"{(got := increase(prometheus, series)):.0f}")
        assert got == pytest.approx(expected, rel=0.01)

    cluster.kubectl("apply", "-k", DEPLOY / "kubernetes")
    await_daemon_set(cluster)
    turn_on_tls(cluster, tmp_path)
    exporter = await_daemon_set(cluster)

    # Debian builds it without the discovery of Kubernetes.
    program = programs.from_conda("prometheus")
    prometheus = start_prometheus({}, program, jobs=scrape_jobs(cluster), interval=15)
    prometheus.instances = {NAME}
    prometheus.wait_for_scrape()

    job, deployment = start_workloads(cluster)
    prometheus.wait_for(selector(deployment, "container"))
    work_and_scrape()
    prometheus.wait_for_scrape()
    for name, pod in ("Job", job), ("Deployment", deployment):
        check(f"{name}'s faults", selector(pod, "container"), PAGES)
        check_ids(prometheus, pod)

    target = f"shop/{deployment['metadata']['name']}/cart"
    [cgroup] = json.loads(cgperf("read", "--json", target))["cgroups"]
    assert cgroup["counters"]["page-faults"]["value"] == pytest.approx(PAGES, rel=0.01)
    switches = cgperf("stat", "--json", "-G", "/", "-e", "sched:sched_switch", "--", "sleep", "1")
    assert json.loads(switches)["cgroups"][0]["counters"]["sched:sched_switch"]["value"] > 0

    # The new daemon counts from zero, in the same series.
    cluster.kubectl("-n", "cgperf", "delete", "pod", exporter["metadata"]["name"], TIMEOUT)
    wait_until(lambda: cluster.pods("cgperf"), "another pod", interval=2)
    cluster.kubectl("-n", "cgperf", "wait", "pods", "--all", "--for=condition=Ready", TIMEOUT)
    assert await_daemon_set(cluster)["metadata"]["uid"] != exporter["metadata"]["uid"]
    prometheus.wait_for_scrape()
    work_and_scrape()
    check("over the replacement", selector(deployment, "container"), 2 * PAGES)
    assert prometheus.values(f"resets({selector(deployment, 'pod')}[1d])", "node") == {NAME: 1}

    assert prometheus.values("max by (job) (max_over_time(up[1d]))", "job") == {
        "cgperf": 1,
        "stranger": 0,
    }
