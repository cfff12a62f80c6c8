"""The values and the Prometheus format of /metrics."""

import re
import subprocess

import pytest

import fpd
from support.http_client import HttpClient
from support.paths import REPOSITORY_ROOT
from support.specs import make_tank_spec

MANUAL_PATH = REPOSITORY_ROOT / "docs/guides/monitoring.md"


@pytest.fixture
def metrics(start_server):
    """The text of /metrics after valid, faulty and rejected steps and a failed call."""
    server = start_server("--http", "127.0.0.1:0")
    http = HttpClient(server)
    with server.connect().session(make_tank_spec("tank", ride_through=1), "one") as session:
        for state in ([1, 2], [2, 3], [99, 0], [99, 0], [99, 0]):
            session.step(state)
        with pytest.raises(fpd.StepRefused):
            session.step([1, float("inf")])
        http.post("/v1/step", {"state": [1]}, environment="tank", session="one")
        http.get("/v1/environment", environment="nowhere")
        return http.get("/metrics").body


def test_metric_values_count_the_events(metrics):
    values = dict(line.rsplit(" ", 1) for line in metrics.splitlines() if line[0] != "#")
    for name, value in {
        'fpd_steps_total{status="ok"}': 2,
        'fpd_steps_total{status="sensor_fault"}': 1,
        'fpd_steps_total{status="safe_action"}': 2,
        'fpd_steps_total{status="refused"}': 2,
        'fpd_steps_total{status="local"}': 0,
        'fpd_failed_calls_total{code="not_found"}': 1,
        'fpd_history_steps{environment="tank"}': 5,
        "fpd_step_seconds_count": 7,
        "fpd_streams": 1,
        "fpd_healthy": 1,
    }.items():
        assert float(values[name]) == value, name
    assert float(values["fpd_commit_seconds_count"]) >= 5


def test_docs_list_every_metric(metrics):
    listed = re.findall(r"^\| `(fpd_\w+)", MANUAL_PATH.read_text(), re.M)
    assert sorted(listed) == sorted(re.findall(r"^# TYPE (\w+)", metrics, re.M))


@pytest.mark.slow
def test_promtool_accepts_the_metrics_and_the_documented_alerts(metrics):
    rules = re.search(r"```yaml\n(groups:.*?)```", MANUAL_PATH.read_text(), re.S)
    for arguments, text in [(["metrics"], metrics), (["rules", "/dev/stdin"], rules[1])]:
        result = subprocess.run(["promtool", "check", *arguments], input=text, text=True,
                                capture_output=True, timeout=60)
        assert result.returncode == 0, result.stdout + result.stderr
