"""The dashboard and reports, in headless Chromium."""

import json
import os
import time

import numpy as np
import pytest
from selenium.webdriver import ActionChains

from support.browser import Browser
from support.http_client import HttpClient
from support.servers import Secrets, Server
from support.specs import make_tank_spec

MARKUP = """<img src=x onerror="window.ran=1"></td><script>window.ran=1</script>&amp;"""
HTTP_FLAGS = ("--http", "127.0.0.1:0")


@pytest.fixture(scope="module")
def server():
    """Replaces the shared server, whose environments would not fit on the first page."""
    with Server(*HTTP_FLAGS) as private_server:
        yield private_server


@pytest.fixture(scope="module")
def chromium():
    with Browser() as browser:
        yield browser


@pytest.fixture
def page(chromium):
    chromium.set_viewport()
    yield chromium
    errors = chromium.read_errors()
    chromium.get("about:blank")
    assert errors == []


def is_markup_escaped(page):
    return page.evaluate("!window.ran && !document.querySelector('main img, main script')")


def fits_viewport(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_session_view_updates_live_and_zooms(page, server, client, name):
    states = np.random.default_rng(0).normal(4, 0.3, (1500, 2))
    states[1400:1403, 0] = 99
    with client.session(make_tank_spec(name), "line-1", durability="deferred") as session:
        actions = session.step_many(states).action
        session.flush()
        page.get(server.dashboard)
        page.click_link(name)
        page.click_link("line-1")
        page.wait_until("1,200 to 1,499")
        assert page.get_series("level", "reading") == dict(enumerate(states[1200:, 0], 1200))
        assert page.get_series("valve", "applied") == dict(enumerate(actions[1200:-1, 0], 1200))
        assert set(page.get_series("level", "setpoint").values()) == {4}
        assert page.get_series("Size of the gain", "Frobenius norm")
        assert "sensor fault\tfrom 1,400\t3" in page.text and "limits 0 to 10" in page.text
        page.take_screenshot("session")

        page.click_link("All")
        page.wait_until("0 to 1,499: means and extremes of 4")
        new_states = np.full((6, 2), 4.5)
        session.step_many(new_states[:3])
        page.wait_until("0 to 1,502")
        session.step_many(new_states[3:])
        page.wait_until("0 to 1,505")
    means = np.r_[states, new_states][:1504, 0].reshape(-1, 4).mean(axis=1)
    assert list(page.get_series("level", "reading").values()) == pytest.approx([*means, 4.5])

    chart = page.find_element("tag name", "canvas")
    ActionChains(page, duration=0).drag_and_drop_by_offset(chart, 60, 0).perform()
    page.wait_until(lambda: 100 < len(page.get_series("level", "reading")) < 250)
    assert 600 < min(page.get_series("level", "reading")) < 800


def test_environment_view_shows_ideals_and_data(page, server, client, name):
    spec = make_tank_spec(name)
    client.apply(spec)
    client.ideals.publish(name, {**spec["ideal"], "state": {"mean": [7.25, 0], "std": [1, 2]}})
    states = np.random.default_rng(0).normal(size=(50, 2))
    client.history.add(name, states, states[:, :1] + 5, name="monday")
    page.get(f"{server.dashboard}#environment={name}")
    title = "A sample of the steps that learners may use"
    page.wait_until(lambda: page.get_series(title, "imports") == {x: x + 5 for x in states[:, 0]})
    page.find_element("css selector", "select[aria-label='Y axis']").send_keys("flow")
    page.wait_until(lambda: page.get_series(title, "imports") == dict(states))
    page.click_link("hold v2")
    page.wait_until("level\t7.25\tstd 1")
    page.click_link("hold v1")
    page.wait_until("flow\t0\tdon't care")
    page.take_screenshot("environment")
    page.click_link("monday")
    page.wait_until(lambda: page.get_series("flow", "reading") == dict(enumerate(states[:, 1])))


@pytest.mark.parametrize("strategy, environment", [
    ("adaptive", {"disturbances": ["wind"]}), ("lazy", {"action_choices": [[0], [5]]}),
    ("replay", {})])
def test_other_strategies_are_drawn(page, server, client, name, strategy, environment):
    spec = make_tank_spec(name, model=None, safe_action=None, **environment)
    states = np.random.default_rng(0).normal(size=(12, 2))
    wind = {"disturbances": states[:, :1]} if "disturbances" in environment else {}
    with client.session(spec, "one", strategy=strategy) as session:
        session.step_many(states, **wind)
        page.get(f"{server.dashboard}#environment={name}&source=one")
        page.wait_until("Current decision rule")
        series = page.get_series("wind" if wind else "level", "reading")
        assert series == dict(enumerate(states[:, 0]))
        page.take_screenshot(strategy)
        session.close()
    page.get(f"{server.dashboard}#environment={name}&source=one&from=50&to=60")
    page.wait_until("No steps in this range")
    assert "closed" in page.text and "Current decision rule" not in page.text


@pytest.mark.slow
def test_one_spike_is_visible_among_ten_million_steps(page, start_server):
    server = start_server(*HTTP_FLAGS)
    rows = np.random.default_rng(0).normal(size=(10_000_000, 3))
    rows[7_654_321, 0] = 9
    client = server.connect()
    client.apply(make_tank_spec("tank"))
    client.history.add("tank", rows[:, :2], rows[:, 2:], name="log")
    for fragment, expected_text in [("", "may use"), ("&source=log&last=300", "9,999,700 to"),
                                    ("&source=log", "extremes of 32,768")]:
        start = time.monotonic()
        page.get(f"{server.dashboard}#environment=tank{fragment}")
        page.wait_until(expected_text)
        print(f"#environment=tank{fragment}: {time.monotonic() - start:.2f} s")
    assert page.evaluate("Chart.getChart(document.querySelector('canvas')).scales.y.max") >= 9


def test_empty_states_and_an_outage_are_shown(page, start_server):
    server = start_server(*HTTP_FLAGS)
    page.get(server.dashboard)
    page.wait_until("There are no environments yet")
    page.take_screenshot("empty")
    HttpClient(server).post("/v1/open", make_tank_spec("tank"), session="new")
    page.get(f"{server.dashboard}#environment=tank")
    page.wait_until("No history yet")
    page.take_screenshot("empty-environment")
    page.get(f"{server.dashboard}#environment=tank&source=gone")
    page.wait_until("no stored session or import 'gone'")
    page.get(f"{server.dashboard}#environment=tank&source=new")
    page.wait_until("There are no steps yet")
    page.take_screenshot("empty-session")

    http = HttpClient(server)
    http.post("/v1/step", {"state": [1, 2]}, environment="tank", session="new")
    page.wait_until(lambda: page.get_series("level", "reading") == {0: 1})
    server.kill()
    page.wait_until("The server is unreachable")
    assert page.evaluate("document.querySelector('main').className") == "stale"
    page.take_screenshot("outage")
    server.start("--http", http.url.netloc)
    http.post("/v1/step", {"state": [3, 2]}, environment="tank", session="new")
    page.wait_until(lambda: page.get_series("level", "reading") == {0: 1, 1: 3})
    assert "unreachable" not in page.text


def test_markup_is_escaped_and_fits_a_narrow_screen(page, server, client, name):
    spec = make_tank_spec(name, description=MARKUP * 3, states=[MARKUP, "flow"])
    spec["ideal"] |= {"name": MARKUP, "description": MARKUP, "author": MARKUP}
    with client.session(spec, MARKUP) as session:
        session.step_many([[1, 2], [2, 2], [3, 2], [99, 2]])
    page.set_viewport(360, 740, "dark")
    page.get(server.dashboard)
    for view, link, expected_text in [("home", None, MARKUP * 3), ("environment", name, "may use"),
                                      ("ideal", f"{MARKUP} v1", "Distribution of"),
                                      ("session", MARKUP, "0 to 3")]:
        if link:
            page.click_link(link)
        page.wait_until(expected_text)
        assert MARKUP in page.text and is_markup_escaped(page), view
        page.wait_until(lambda: fits_viewport(page))
        page.take_screenshot(f"narrow-{view}")


def test_token_is_requested_and_its_scope_is_enforced(page, start_server, tmp_path):
    secrets = Secrets(tmp_path / "secrets")
    server = start_server(*secrets.flags, *HTTP_FLAGS)
    admin = HttpClient(server, secrets.admin_token, secrets.ca)
    for environment in ("tank", "secret-oven"):
        admin.post("/v1/open", make_tank_spec(environment))
    page.get(server.dashboard)
    page.wait_until("This server needs a token")
    page.find_element("id", "token").send_keys("wrong\n")
    page.wait_until("unknown or revoked")
    page.take_screenshot("sign-in")
    page.find_element("id", "token").send_keys(secrets.add_token("wall", "read", "tank") + "\n")
    page.wait_until("tank")
    assert "secret-oven" not in page.text
    page.get(f"{server.dashboard}#environment=secret-oven")
    page.wait_until("beyond the scope")
    secrets.revoke_token("wall")
    page.get(f"{server.dashboard}#environment=tank")
    page.wait_until("This server needs a token")


def test_cross_origin_page_cannot_step_or_read(page, server, name, tmp_path):
    http, query = HttpClient(server), {"environment": name, "session": "one"}
    http.post("/v1/open", make_tank_spec(name), **query)
    (tmp_path / "other.html").write_text("<p>Another page")
    page.get((tmp_path / "other.html").as_uri())
    outcomes = page.execute_async_script("""
        const [url, body, done] = arguments;
        Promise.allSettled([
          fetch(url, {method: "POST", body, mode: "no-cors"}),
          fetch(url, {method: "POST", body, headers: {"Content-Type": "application/json"}}),
          fetch(url.replace("step", "session")),
        ]).then((results) => done(results.map((result) => result.status)));
        """, f"{server.dashboard}v1/step?environment={name}&session=one", '{"state": [1, 2]}')
    assert outcomes == ["rejected"] * 3
    assert http.get("/v1/session", **query).body["session"]["next_step"] == 0
    assert page.read_errors()
    page.get(f"http://other.example:{http.url.port}/v1/environments")
    page.wait_until("does not answer to this name")


def test_report_is_self_contained(page, cli, name, tmp_path):
    spec = make_tank_spec(name, description=MARKUP, states=[MARKUP, "flow"])
    spec["environment"]["model"]["noise"] = {"std": [0.05, 0.05]}
    (tmp_path / "spec.json").write_text(json.dumps(spec))
    cli("simulate", tmp_path / "spec.json", "--steps", 100, "--report", tmp_path / "report.html")
    assert sorted(os.listdir(tmp_path)) == ["report.html", "spec.json"]
    page.get((tmp_path / "report.html").as_uri())
    page.wait_until(MARKUP)
    assert is_markup_escaped(page)
    assert page.evaluate("performance.getEntriesByType('resource').length") == 0
    point_counts = page.evaluate(
        "Object.values(Chart.instances).map((c) => c.data.datasets[0].data.length)")
    assert len(point_counts) >= 3 and max(point_counts) >= 100
    page.take_screenshot("report")
    page.set_viewport(360, 740)
    page.wait_until(lambda: fits_viewport(page))
