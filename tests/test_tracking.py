"""W&B for a user who is logged in, on a machine that cannot reach it."""

import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from ife.report import tracking
from tests.command import job_folders, run_command
from tests.no_model import without_model
from tests.test_run_folder import logged_records


def test_a_sweep_asks_once_goes_offline_and_leaves_nothing_in_the_home_folder(tmp_path):
    (home := tmp_path / "home").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        account = {"WANDB_BASE_URL": f"http://127.0.0.1:{silent.getsockname()[1]}"}
        account |= {"WANDB_API_KEY": "0" * 40, "HOME": str(home), "no_proxy": "127.0.0.1"}
        start = time.monotonic()
        process = run_command(tmp_path, "-m", *without_model("a,b"), "wandb.mode=auto", **account)
    assert time.monotonic() - start < 90
    assert process.returncode == 0, process.stderr
    assert process.stdout.count("W&B cannot be reached") == 1
    assert "W&B failed" not in process.stdout
    logs = list(tmp_path.glob("multirun/**/offline-run-*/*.wandb"))
    assert len(logs) == len(job_folders(tmp_path)) + 1 == 3

    # All that `wandb sync` will want is still there, and in the sweep's folder.
    records = [record for log in logs for record in logged_records(log)]
    files = [Path(e.local_path) for each in records for e in each.artifact.manifest.contents]
    assert "dashboard.html" in [path.name for path in files]
    assert all(path.is_file() and path.is_relative_to(tmp_path / "multirun") for path in files)
    assert not list(home.rglob("staging/*"))


def test_any_answer_means_that_it_can_be_reached(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:  # it answers 501
        threading.Thread(target=server.handle_request, daemon=True).start()
        assert tracking._is_reachable(f"http://127.0.0.1:{server.server_port}", None)
