"""The course in a real JupyterLab, on loopback."""

import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from rl_mind.training import Trainer

CHROMIUM = shutil.which("chromium")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")]

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture
def page(tmp_path):
    """What `rl-mind lab` opens."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    options = [
        "--no-browser",
        "--ip=127.0.0.1",
        f"--port={port}",
        "--IdentityProvider.token=test",
        "--LabApp.expose_app_in_browser=True",
        "--LabApp.news_url=None",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    variables = {"NOTEBOOK_PROFILE": "fast-test", "JUPYTER_CONFIG_DIR": str(tmp_path / "config")}
    command = [sys.executable, "-m", "rl_mind", "lab", "mon cours é", *options]
    with (
        subprocess.Popen(command, env={**os.environ, **variables}) as server,
        sync_playwright() as playwright,
    ):
        try:
            while server.poll() is None and not is_listening(port):
                time.sleep(0.2)
            browser = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
            # Tall, because JupyterLab draws only the cells that are in view.
            page = browser.new_page(viewport={"width": 1200, "height": 14_000})
            page.set_default_timeout(120_000)
            expect.set_options(timeout=120_000)
            page.goto(f"http://127.0.0.1:{port}/?token=test")
            page.wait_for_function(KERNEL_IS_IDLE)
            yield page
        finally:
            server.terminate()


KERNEL_IS_IDLE = (
    "window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus === 'idle'"
)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def command(page, name):
    page.evaluate("name => { window.jupyterapp.commands.execute(name) }", name)


def test_the_chapter_runs_and_its_widgets_respond(page):
    command(page, "notebook:run-all-cells")
    outputs = page.locator(".jp-OutputArea-output")
    expect(outputs.filter(has_text="Return on fresh episodes")).to_be_visible()
    expect(page.locator("[data-mime-type='application/vnd.jupyter.stderr']")).to_have_count(0)
    expect(page.locator(".jp-RenderedImage img")).to_have_count(4)  # the learning curves
    expect(outputs.filter(has_text="ppo CartPole-v1: 100%")).to_be_visible()

    for widget_text in ("clip ε", "step 0"):  # a figure, then the replay
        widget = outputs.filter(has_text=widget_text).element_handle()
        before = widget.query_selector("img").screenshot()
        widget.query_selector(".noUi-base").click(position={"x": 120, "y": 1})
        deadline = time.monotonic() + 30
        while widget.query_selector("img").screenshot() == before:
            assert time.monotonic() < deadline, f"the picture beside {widget_text!r} did not change"


def test_the_stop_button_saves_a_checkpoint(page):
    code = (
        "from rl_mind.training import *; Trainer(Session('ppo', 'CartPole-v1', steps=10**9, "
        "overrides={'train.eval_every': 1000}), 'run').run()"
    )
    command(page, "notebook:insert-cell-above")
    page.evaluate(
        "c => jupyterapp.shell.currentWidget.content.activeCell.model.sharedModel.setSource(c)",
        code,
    )
    command(page, "notebook:run-cell")
    expect(page.locator(".jp-OutputArea-output").filter(has_text="best")).to_be_visible()
    page.locator("[data-command='notebook:interrupt-kernel']").first.click()
    message = page.locator(".jp-OutputArea-output").filter(has_text="checkpoint saved")
    expect(message).to_be_visible()
    steps = Trainer.load(Path("mon cours é/run")).algorithm.steps
    assert steps > 0 and message.inner_text().startswith(f"Stopped at step {steps};")
