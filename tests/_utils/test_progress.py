from jaxtag._utils import progress


def test_a_bars_clock_leaves_out_the_work_that_it_waited_for(monkeypatch, capsys):
    now = [0.0]
    monkeypatch.setattr("rich.console.monotonic", lambda: now[0])
    with progress.progress_bar("Training") as training:
        with progress.progress_bar("Simulating") as simulating:
            now[0] += 300
            simulating(1, 1, "jets")
        now[0] += 7
        training(1, 1, "epochs")
    simulated, trained = (x for x in capsys.readouterr().out.splitlines() if x.strip())
    assert "0:05:00" in simulated
    assert "0:00:07" in trained


def test_only_a_watcher_is_told_of_a_wait(monkeypatch, capsys):
    progress.tell_watcher("Compiling")
    monkeypatch.setenv("FORCE_COLOR", "1")
    progress.tell_watcher("Compiling [this]")
    assert capsys.readouterr().err == "Compiling [this]\n"
