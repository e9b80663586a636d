"""The saved folder: it opens whole, runs without symshape, and survives a failed save."""

import ctypes
import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.export import Dim

from symshape import InvalidError, UnsupportedError
from symshape.torch import export_all, load_all

from ..checking import assert_agrees, matrices, rows


class Counting(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 4)
        self.register_buffer("calls", torch.zeros(()))
        self.register_buffer("table", torch.randn(4), persistent=False)

    def forward(self, x):
        self.calls += 1
        y = self.layer(x) + self.table
        return y * torch.tensor([2.0]) if -x.shape[0] // 3 % 2 else y + torch.tensor([5.0])


@pytest.fixture(scope="module")
def model():
    return Counting()


@pytest.fixture(scope="module")
def programs(model):
    return export_all(model, (rows(5),), dynamic_shapes=({0: Dim("max", min=1, max=12)},))


@pytest.fixture(scope="module")
def original(programs, tmp_path_factory):
    programs.save(folder := tmp_path_factory.mktemp("saved") / "new" / "model")
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "model")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_folder_opens_with_its_guards_and_values(model, programs, folder):
    loaded = load_all(str(folder))
    assert loaded.guards == programs.guards and len(loaded) == 2
    assert_agrees(loaded, model, matrices(range(1, 13)))


def test_weights_are_held_once_and_updated_together(programs, folder):
    for each in (programs, load_all(folder)):
        run = each.module()
        for name in ("layer.weight", "calls", "table"):
            tensors = (t for n, t in (*run.named_parameters(), *run.named_buffers()) if name in n)
            assert len({tensor.data_ptr() for tensor in tensors}) == 1
        before = each[0].state_dict["calls"].item()
        run(rows(1)), run(rows(5))
        assert each[1].state_dict["calls"] == before + 2


def test_both_selectors_choose_as_the_module_does(programs, folder, tmp_path):
    flags = "-std=c99 -Wall -Wextra -Werror -shared -fPIC".split()
    subprocess.run(["gcc", *flags, folder / "selector.c", "-o", tmp_path / "s.so"], check=True)
    in_c = ctypes.CDLL(str(tmp_path / "s.so")).select_program
    in_c.restype, in_c.argtypes = ctypes.c_char_p, [ctypes.c_int64]
    in_python = runpy.run_path(str(folder / "selector.py"))["select_program"]
    for n in range(1, 13):
        assert in_python(n) == in_c(n).decode() == f"program-1-{programs.select(rows(n))}.pt2"
    assert {select(n) for select in (in_c, in_python) for n in (0, 13, -(2**63))} == {None}


def test_the_folder_runs_without_symshape(model, folder):
    script = (
        "import sys; sys.modules['symshape'] = None\n"
        "import torch, selector\n"
        "x = torch.ones(2, 4)\n"
        "print(torch.export.load(selector.select_for(x)).module()(x).tolist())"
    )
    output = subprocess.check_output([sys.executable, "-c", script], cwd=folder, text=True)
    torch.testing.assert_close(torch.tensor(json.loads(output)), model(torch.ones(2, 4)))


def test_a_second_save_replaces_the_first_and_nothing_else(programs, folder):
    (folder / "notes.txt").write_text("mine")
    programs.save(folder)
    others = {"programs.json", "selector.py", "selector.c", "notes.txt"}
    assert contents(folder).keys() == others | {"program-2-0.pt2", "program-2-1.pt2"}


@pytest.mark.parametrize(
    ("owner", "step", "failing"),
    [
        (torch.export, "save", 1),
        (Path, "write_text", 2),
        *((Path, "replace", k) for k in (1, 3, 4)),
    ],
)
def test_a_failed_save_leaves_the_earlier_one(programs, folder, monkeypatch, owner, step, failing):
    before, stock, calls = contents(folder), getattr(owner, step), iter(range(99))

    def full_disk(*args, **options):
        if next(calls) == failing:
            raise OSError("no space left on device")
        return stock(*args, **options)

    monkeypatch.setattr(owner, step, full_disk)
    with pytest.raises(OSError, match="no space"):
        programs.save(folder)
    assert contents(folder) == before


def test_someone_elses_file_is_not_overwritten(programs, tmp_path):
    (tmp_path / "selector.py").write_text("mine")
    with pytest.raises(InvalidError, match=r"selector\.py would be overwritten"):
        programs.save(tmp_path)
    assert contents(tmp_path) == {"selector.py": b"mine"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_manifest_saved_on_windows_opens(programs, folder, encoding):
    path = folder / "programs.json"
    path.write_text(path.read_text(), encoding=encoding, newline="\r\n")
    assert load_all(folder).guards == programs.guards


@pytest.mark.parametrize(
    ("old", "new", "error", "message"),
    [
        ('programs",\n  "version": 1', 'programs", "version": 2', UnsupportedError, "version 2"),
        ("program-1-1.pt2", "../program-1-1.pt2", InvalidError, r"programs\.1\.file"),
        ("program-1-1.pt2", "program-1-7.pt2", InvalidError, r"program-1-7\.pt2 is missing"),
        ('"input": 0', '"input": 3', InvalidError, "only 1 inputs"),
        ('"sizes": [', '"sizes": ', InvalidError, "is not JSON.*line"),
        ('"name": "max",\n      "input"', '"name": "k", "input"', InvalidError, "not the sizes"),
    ],
)
def test_a_damaged_manifest_is_refused_with_the_cause(folder, old, new, error, message):
    path = folder / "programs.json"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(error, match=message):
        load_all(folder)


def test_a_missing_folder_or_a_damaged_program_is_named(folder):
    with pytest.raises(InvalidError, match=r"cannot read .*programs\.json: No such file"):
        load_all(folder / "elsewhere")
    (folder / "program-1-1.pt2").write_bytes(b"PK")
    with pytest.raises(InvalidError, match=r"cannot load .*program-1-1\.pt2"):
        load_all(folder)


class Viewing(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.totals = torch.zeros(4)
        self.head = self.totals[:2]
        self.register_buffer("column", torch.ones(1, 4)[:, 0])

    def forward(self, x):
        self.totals.add_(self.column)
        return x + self.totals if x.shape[0] > 5 else x + self.head.sum()


@pytest.mark.filterwarnings("ignore:No complete tensor")
def test_a_view_that_one_program_uses_still_sees_its_base(tmp_path):
    shapes = ({0: Dim("n", min=1, max=9)},)
    export_all(Viewing(), (rows(7),), dynamic_shapes=shapes).save(tmp_path)
    assert_agrees(load_all(tmp_path), Viewing(), matrices([7, 2, 8, 3]))
