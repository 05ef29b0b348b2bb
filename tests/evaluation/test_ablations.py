from payments import orders, quick

import fraudfold as ff


def test_each_pair_with_and_without_features_has_a_verdict_though_neither_is_selected(capsys):
    models = ["tree max_depth=2,3 without=none,twice+signal,live", "logistic"]
    run = quick(orders(), models=models, feature="twice = signal * 2", verbose=True, out="run")
    assert run.selected == "logistic"
    pairs = {each["rival"]: each for each in run.results["ablations"]}
    pair = pairs["tree max_depth=3 without=twice+signal"]
    assert (len(pairs), pair["candidate"], pair["verdict"]) == (4, "tree max_depth=3 without=None", "better")
    against = {each["name"]: each["difference"] for each in run.results["comparisons"]}
    assert abs(pair["difference"] - (against[pair["rival"]] - against[pair["candidate"]])) < 1e-9
    sentence = "With twice, signal: better than without, average precision +0."
    assert sentence in " ".join(capsys.readouterr().out.split())
    assert sentence in ff.open_run("run").report()
