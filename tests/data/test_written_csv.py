import csv
import io

import pytest

from bayeslab.data import csv_safe


@pytest.mark.parametrize("label", ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", " =1"])
def test_a_formula_is_marked_as_text(label):
    assert csv_safe(label) == f"'{label}"


@pytest.mark.parametrize("label", ["-1", "+2.5", "-1e-3", "a=b", ""])
def test_numbers_and_plain_labels_are_left_alone(label):
    assert csv_safe(label) == label


@pytest.mark.parametrize("command", [["predict"], ["simulate", "-n", 30]])
def test_commands_write_no_formula(cli, write, command):
    spec = write("""
        data: {x: ["=1+1", "=1+1", "@A1"]}
        parameters: {p: Dirichlet(1)}
        observed: {x: Categorical(p)}
    """)
    cells = {cell for row in csv.reader(io.StringIO(cli(*command, spec).out)) for cell in row}
    assert {"'=1+1", "'@A1"} <= cells
    assert not any(cell.startswith(("=", "@")) for cell in cells)
