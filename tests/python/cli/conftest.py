import json

import numpy as np
import pytest

from foothill._cli import main

from .dumps import as_flags


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    (tmp_path / "算子 dump").mkdir()
    monkeypatch.chdir(tmp_path / "算子 dump")


@pytest.fixture
def check(capsys):
    def verdict(op, args, dump, *flags):
        np.savez("dump.npz", **dump)
        status = main(["check", op, *as_flags(args), "--outputs", "dump.npz", "--json", *flags])
        report = json.loads(capsys.readouterr().out)
        assert status == (0 if report["pass"] else 1)
        assert [report["slips"], report["habit"]] == [
            report["likely_causes"],
            report["chip_variant"],
        ]
        return report

    return verdict
