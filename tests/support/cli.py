"""Spec files for the `fpd` command, and parsers of its output."""

import csv
import io
import json

import numpy as np

from support.paths import EXAMPLE_DIRECTORY


def copy_example_spec(directory, example, name):
    """Returns the path of a copy of an example spec, with its environment renamed to `name`."""
    text = (EXAMPLE_DIRECTORY / f"{example}.yaml").read_text()
    path = directory / f"{name}.yaml"
    path.write_text(text.replace(f"  name: {example}\n", f"  name: {name}\n"))
    return path


def write_scalar_spec(directory, name, *, model=None, ideal=None, session=None, **environment):
    """Returns the path of a new spec file: by default x' = 0.5 x + a, with mean actions."""
    spec = {
        "environment": {"name": name, "states": ["x"], "actions": ["a"],
                        "model": {"A": [[0.5]], "B": [[1]], **(model or {})}, **environment},
        "ideal": {"name": "calm", "state": {"precision": [1]}, "action": {"precision": [1]},
                  **(ideal or {})},
        "session": {"action": "mean", **(session or {})},
    }
    path = directory / f"{name}-{len(list(directory.iterdir()))}.json"
    path.write_text(json.dumps(spec))
    return path


def run_json(cli, *arguments, **options):
    """Runs a command with --json, and returns its parsed output."""
    return json.loads(cli(*arguments, "--json", **options).stdout)


def get_error(cli, *arguments, **options):
    """Runs a command that must fail, and returns its standard error."""
    result = cli(*arguments, check=False, **options)
    assert result.returncode in (1, 2), result.stdout + result.stderr
    return result.stderr


def run_steps(cli, spec_path, lines, *flags):
    """Gives `fpd run` each of `lines`, a string or a dict, and returns its replies."""
    text = "".join((line if isinstance(line, str) else json.dumps(line)) + "\n" for line in lines)
    output = cli("run", spec_path, *flags, input=text).stdout
    return [json.loads(line) for line in output.splitlines()]


def run_import(cli, name, *arguments, text=None):
    """Returns the summary of `fpd import`. `text` is a log for its standard input."""
    return run_json(cli, "import", name, *(["-"] if text else []), *arguments, input=text or "")


def run_export(cli, name, *filters):
    """Returns the output of `fpd export` as a list of strings per column header."""
    header, *rows = csv.reader(io.StringIO(cli("export", name, *filters).stdout))
    return {label: [row[i] for row in rows] for i, label in enumerate(header)}


def parse_columns(table, *labels):
    """Returns columns of run_export's table as a matrix. An empty cell is NaN."""
    return np.array([[float(cell or "nan") for cell in table[label]] for label in labels]).T
