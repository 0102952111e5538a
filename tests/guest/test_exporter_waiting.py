# SPDX-License-Identifier: MIT
"""Real waits, through the exporter to a real Prometheus's alerts, rules and dashboard."""

import json
import re

import pytest

from bench import kubernetes
from tests.debian import PATIENCE
from tests.guest import dashboard
from tests.guest.prometheus import RULES, hurried, start_prometheus_fixture  # noqa: F401
from tests.harness import CGROUP, wait_until
from tests.kubernetes import node
from tests.scraping import check_metrics, fetch, start_exporter
from tools.payload import BIN, Payload

STARVED, THROTTLED = "CgperfStarvedByNeighbour", "CgperfThrottled"


def firing(prometheus, name, container):
    alerts = json.loads(fetch(prometheus.port, "/api/v1/alerts").data)["data"]["alerts"]
    for alert in alerts:
        labels = alert["labels"]
        if (alert["state"], labels["alertname"], labels.get("container")) == (
            "firing",
            name,
            container,
        ):
            return alert
    return None


@pytest.mark.parametrize(
    "flag", ["--cgroup.info", pytest.param("--cgroup.short-labels", marks=pytest.mark.slow)]
)
def test_alerts_rules_and_dashboard_with_no_pmu(
    guest, start_prometheus, debian_program, tmp_path, figure, flag
):
    pods = [kubernetes.make_pod(f"{n}-0", "shop", {n: "shop:1"}) for n in ("db", "batch", "web")]
    db, batch, web = (pod.containers[0].path for pod in pods)
    kubernetes.create(guest, pods)
    guest.cgroup("system.slice/cron.service")

    # The controller stays off among the pods, where tasks then have equal weights.
    guest.run(f"echo +cpu >{CGROUP}/cgroup.subtree_control")
    guest.run(f"echo 20000 100000 >{CGROUP}/system.slice/cpu.max")
    guest.daemon()
    port = start_exporter(guest, flag)
    for path in db, batch, batch, batch:
        guest.spawn(f"exec workload -c {path} -p 0 spin")
    guest.spawn("exec workload -c system.slice/cron.service -p 1 spin")
    guest.run(f"workload -c {web} -p 1 fault 1000")

    prometheus = start_prometheus({"guest": port}, rules=hurried(RULES.read_text(), tmp_path))
    starved = wait_until(lambda: firing(prometheus, STARVED, "db"), "the alert", interval=1)
    figure("share of db's demand, of 0.75", f"{float(starved['value']):.3f}")
    assert float(starved["value"]) == pytest.approx(0.75, abs=0.05)
    assert starved["annotations"]["summary"].startswith("shop/db-0/db on guest waits")
    assert starved["annotations"]["description"].startswith("Mostly behind shop/batch-0/batch.")

    prometheus.wait_for(f'ALERTS{{alertname="{THROTTLED}", alertstate="firing"}}')
    assert prometheus.values(f'ALERTS{{alertname="{THROTTLED}"}}', "unit") == {"cron.service": 1}
    assert not prometheus.query('ALERTS{container="web"}')
    assert not prometheus.query(f'ALERTS{{alertname="{STARVED}", unit="cron.service"}}')
    assert not prometheus.query('resets({__name__="cgperf_cpu_wait_behind_seconds_total"}[1h]) > 0')

    records = re.findall(r"record: (\S+)", RULES.read_text())
    empty = [record for record in records if not prometheus.query(record)]
    figure("rules with data", f"{len(records) - len(empty)} of {len(records)}")
    assert [record for record in empty if "instruction" not in record] == []
    panels = [(title, q) for title, q in dashboard.queries() if "needs a PMU" not in title]
    assert [title for title, query in panels if not prometheus.query(query)] == []
    check_metrics(debian_program("promtool", "prometheus"), fetch(port).data)


@pytest.mark.slow
def test_batch_container_beside_redis_is_named(start_prometheus, tmp_path, figure):
    def start(name, command):
        ctr = f"ctr run --rm --net-host {node.IMAGE} {name}"
        return guest.spawn(f"{ctr} workload -r -p 0 exec {command}")

    with node.containerd_guest() as guest:
        redis = Payload(guest.arch)
        redis.add_package("redis-tools")
        redis.files[f"{BIN}/redis-server"] = "redis-check-rdb"  # It goes by its name.
        guest.put("/tmp/image.tar", node.image(guest, redis.files))
        guest.run("systemctl start containerd && ctr image import /tmp/image.tar", timeout=PATIENCE)
        guest.daemon()
        port = start_exporter(guest)

        server = start("redis", "redis-server --save ''")
        wait_until(lambda: "Ready to accept" in server.stdout, "Redis", PATIENCE)
        start("client", "redis-benchmark -c 1 -t get -l --csv").readline(PATIENCE)
        spin = "workload spin & workload spin & workload spin & workload spin"
        start("batch", f"busybox sh -c '{spin}'").readline(PATIENCE)

        [redis] = guest.json("cgperf why redis --json -- sleep 5")["cgroups"]
        first = redis["wait"]["behind"][0]
        figure("share of the wait behind batch", f"{first['ns'] / redis['wait']['total_ns']:.2f}")
        assert first["path"] == "/default/batch"
        figure("why", guest.run("cgperf why redis").stdout.splitlines()[0])

        prometheus = start_prometheus({"guest": port}, rules=hurried(RULES.read_text(), tmp_path))
        alert = wait_until(lambda: firing(prometheus, STARVED, "redis"), "the alert", interval=1)
        figure("alert", alert["annotations"]["summary"])
        assert alert["annotations"]["description"].startswith("Mostly behind batch.")
