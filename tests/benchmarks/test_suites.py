"""How the suites' cases are run."""

from benchmarks import __main__ as running


def test_a_suites_files_are_still_there_when_its_cases_run(monkeypatch):
    monkeypatch.setattr(running, "run_case", lambda case: case.before.prepare.args[1].is_dir())
    timed = running.timed_cases("commands", "score, gru")
    assert [(case.name, found) for case, found in timed] == [("jaxtag score, gru", True)]
