"""What every command promises about the files that it writes, and the text that it shows."""

import csv
import io
import json
import math
import os
import re
import resource
import shlex
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest

DECAY = "a*exp(-k*x)"
BOWL = "sum((y - a)^2) + b^2"
PICTURES = {"--plot": "out.svg", "--report": "out.html"}
# Each command, with arguments that read in.csv, and all its outputs.
COMMANDS = {
    "fit": (["in.csv", DECAY], {"--curve": "out.csv", "--out": "out.csv", **PICTURES}),
    "peaks": (["in.csv"], {"--curve": "out.csv", "--out": "out.csv", **PICTURES}),
    "batch": (["in.csv", DECAY, "--by", "g"], {"--out": "out.csv", **PICTURES}),
    "train": (
        ["in.csv", "--y", "y", "--x", "x"],
        {"--out": "out.json", "--trace": "out.csv", **PICTURES},
    ),
    "predict": (["saved.json", "in.csv"], {"--out": "out.csv"}),
    "simulate": (["x"], {"--out": "out.csv"}),
    "root": (["sum(y - a) == 0", "--data", "in.csv"], {"--trace": "out.csv", **PICTURES}),
    "compare": ([BOWL, "--data", "in.csv", "--method", "bfgs"], PICTURES),
    "landscape": (
        [BOWL, "--data", "in.csv", "--resolution", "12"],
        {"--out": "out.csv", **PICTURES},
    ),
    "grad": ([BOWL, "a=1", "b=1", "--data", "in.csv"], {}),
    "show": (["in.csv"], {}),
}
GRID = ["--data", "in.csv", "--method", "grid", "--bound", "a=0:9", "--bound", "b=-1:1"]
GRID_OUTPUTS = {"--trace": "out.csv", "--out": "out.csv", **PICTURES}
COMMANDS["minimize"] = ([BOWL, *GRID, "--grid", "5"], GRID_OUTPUTS)
COMMANDS["maximize"] = ([f"-({BOWL})", *GRID, "--grid", "5"], GRID_OUTPUTS)
OUTPUTS = [(name, option) for name, (_, outputs) in COMMANDS.items() for option in outputs]
each_command = pytest.mark.parametrize("name", COMMANDS)
each_output = pytest.mark.parametrize(("name", "option"), OUTPUTS)


def write_decays(path, labels=("p", "q"), names=("x", "y", "g")):
    with open(path, "w", newline="", errors="surrogateescape") as file:
        table = csv.writer(file)
        table.writerow(names)
        for rate, label in enumerate(labels, 1):
            table.writerows(
                (x / 4, 9 * math.exp(-rate * x / 8) - 0.02 * math.sin(x * x), label)
                for x in range(20)
            )


@pytest.fixture(autouse=True)
def folder(talweg, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_decays("in.csv")
    (tmp_path / "saved.json").write_text(talweg("fit", "in.csv", DECAY, "--json").stdout)
    return tmp_path


def words(name, *more):
    return [name, *COMMANDS[name][0], *more]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def start(talweg, *arguments, **options):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.Popen([talweg.path, *arguments], text=True, **streams)


def test_the_table_above_has_every_command_and_output(talweg):
    assert set(re.findall(r"^  ([a-z]+) ", talweg("--help").stdout, re.M)) == set(COMMANDS)
    for name, (_, outputs) in COMMANDS.items():
        listed = re.findall(
            r"^  (\S+) FILE\S* +(?:Write|Save|Draw|Where)", talweg(name, "-h").stdout, re.M
        )
        assert set(listed) == set(outputs), name


@pytest.mark.parametrize(("name", "option"), [pair for pair in OUTPUTS if pair[0] != "simulate"])
def test_no_name_for_an_input_can_be_an_output(talweg, folder, name, option):
    out = COMMANDS[name][1][option]
    os.link("in.csv", f"hard-{out}")
    os.symlink("in.csv", f"soft-{out}")
    before = contents(folder)
    piped = ["-" if word == "in.csv" else word for word in words(name)]
    for given, path in [(words(name), f"../{folder.name}/hard-{out}"), (piped, f"soft-{out}")]:
        with open("in.csv") as redirected:
            done = talweg(*given, option, path, stdin=redirected)
        assert done.returncode == 2 and "would overwrite an input" in done.stderr
    assert contents(folder) == before


@pytest.mark.parametrize(
    "line",
    [
        "predict saved.json in.csv --out saved.json",
        "fit in.csv a*interp(x,m) --measured m=other.svg:1,2 --plot other.svg",
        "batch cube.npy a*x --x axis.npy --out axis.npy",
        "batch cube.npy a*x --x 0:1 --start-map a=map.npy --out map.npy",
        "batch cube.npy a*x --x 0:1 --mask map.npy --out ./map.npy",
    ],
)
def test_a_second_input_cannot_be_an_output(talweg, folder, line):
    shutil.copy("in.csv", "other.svg")
    for name, shape in {"cube": (2, 5), "axis": 5, "map": 2}.items():
        np.save(name, np.ones(shape))
    before = contents(folder)
    assert "would overwrite an input" in talweg(*line.split()).stderr
    assert contents(folder) == before


def test_a_report_is_not_appended_to_its_input(talweg, folder):
    before = contents(folder)
    with open("in.csv", "a") as appended, start(talweg, *words("fit"), stdout=appended) as run:
        assert "would overwrite an input" in run.communicate()[1]
    assert contents(folder) == before


def test_two_outputs_cannot_be_one_file(talweg, folder):
    os.symlink("new.svg", "link.csv")
    for other in ("new.svg", "./new.svg", "link.csv"):
        assert "same file" in talweg(*words("fit", "--plot", "new.svg", "--curve", other)).stderr
    assert not (folder / "new.svg").exists()
    assert "both be printed" in talweg(*words("train", "--out", "-", "--trace", "-")).stderr
    with open("log", "w") as log, start(talweg, *words("fit", "--curve", "log"), stdout=log) as run:
        assert "same file" in run.communicate()[1]


@pytest.mark.parametrize("path", ["-", "/dev/stdout"])
def test_a_printed_file_is_added_to_a_log_and_the_report_kept_out_of_it(talweg, folder, path):
    (folder / "log").write_text("earlier\n")
    with open("log", "a") as log, start(talweg, *words("fit", "--curve", path), stdout=log) as run:
        assert "Converged" in run.communicate()[1]
    lines = (folder / "log").read_text().splitlines()
    assert lines[0] == "earlier" and len(lines) == 42


@each_output
def test_an_unwritable_output_is_refused_before_any_work(talweg, name, option):
    os.remove("in.csv")
    done = talweg(*words(name, option, f"nowhere/{COMMANDS[name][1][option]}"))
    assert done.returncode == 2 and "cannot write nowhere/" in done.stderr


@each_output
def test_a_full_disk_leaves_the_older_file_and_no_other(talweg, folder, name, option):
    out = COMMANDS[name][1][option]
    (folder / out).write_text("older")
    before = contents(folder)
    done = talweg(
        *words(name, option, out),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20)),
    )
    assert done.returncode == 2 and "File too large" in done.stderr
    assert contents(folder) == before


def test_a_disk_that_fills_under_gnuplot_leaves_no_half_of_a_picture(talweg, folder):
    done = talweg(
        *words("fit", "--plot", "out.png"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (32768, 32768)),
    )
    assert done.returncode == 2 and "Converged" in done.stdout
    assert not (folder / "out.png").exists()


@each_command
def test_full_standard_output_is_an_error_and_a_closed_pipe_is_quiet(talweg, name):
    with open("/dev/full", "w") as full, start(talweg, *words(name), stdout=full) as run:
        assert "No space left" in run.communicate()[1] and run.returncode == 2
    reader, writer = os.pipe()
    os.close(reader)
    with start(talweg, *words(name), stdout=writer) as run:
        assert run.communicate()[1] == "" and run.returncode == -signal.SIGPIPE
    os.close(writer)


def test_replacing_a_file_keeps_its_permissions_and_the_links_to_it(talweg, folder):
    long_name = "n" * 250
    (folder / long_name).write_text("older")
    os.chmod(long_name, 0o640)
    for link, target in {"link": long_name, "ahead": "unmade"}.items():
        os.symlink(target, link)
        assert talweg(*words("simulate", "--out", link)).returncode == 0
        assert os.readlink(link) == target and "x,y" in (folder / target).read_text()
    assert os.stat(long_name).st_mode & 0o777 == 0o640


def signalled_while_writing(talweg, folder, line, number):
    with start(talweg, *shlex.split(line)) as run:
        while not any(path.stat().st_size for path in folder.glob("*.partial") if path.exists()):
            assert run.poll() is None, run.stderr.read()
            time.sleep(0.002)
        run.send_signal(number)
        return (*run.communicate(timeout=60), run.returncode)


LONG_DESCENT = "minimize x^2 x=1 --method gd --step 1e-12 --max-iter 1e9 --trace out.csv"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("line", ["simulate x --points 3e6 --out out.csv", LONG_DESCENT])
def test_a_signal_leaves_the_older_file_and_no_other(talweg, folder, line, number):
    (folder / "out.csv").write_text("older")
    before = contents(folder)
    report, errors, status = signalled_while_writing(talweg, folder, line, number)
    assert contents(folder) == before
    if line == LONG_DESCENT and number == signal.SIGINT:
        assert status == 1 and "interrupted" in report.lower() and "out.csv is kept" in errors
    else:
        assert (status, errors) == (-number, "")


def test_ctrl_c_still_writes_a_new_file_of_what_was_found(talweg, folder):
    assert signalled_while_writing(talweg, folder, LONG_DESCENT, signal.SIGINT)[2] == 1
    trace = np.loadtxt("out.csv", delimiter=",", skiprows=1)
    assert list(trace[:, 0]) == list(range(len(trace)))


FORMULAS = ["=1+1", "+dox", "-2+x", "@SUM(A1)", "a;=b", "\t=c", '"=d']
# Each prints a table with names or labels from in.csv, or the names of files.
TABLES = {
    "curve": ["fit", "in.csv", DECAY, "--by", "3", "--curve", "-"],
    "files": ["fit", "in.csv", "=2+2", DECAY, "--curve", "-"],
    "peaks": ["peaks", "in.csv", "--curve", "-"],
    "groups": ["fit", "in.csv", DECAY, "--by", "3", "--out", "-"],
    "spectra": ["peaks", "in.csv", "=2+2", "--count", "1", "--out", "-"],
    "inverse": ["predict", "grouped.json", "in.csv", "--inverse"],
    "maps": ["batch", "in.csv", DECAY, "--by", "3", "--out", "-"],
    "predictions": ["predict", "grouped.json", "in.csv"],
    "classes": ["predict", "classes.json", "in.csv"],
    "trace": ["minimize", "(`=a` + 1)^2", "--trace", "-"],
    "grid": ["landscape", "(`=a` + 1)^2", "--out", "-"],
}


@pytest.mark.parametrize("table", TABLES)
def test_no_cell_can_run_as_a_formula(talweg, folder, table):
    write_decays("in.csv", FORMULAS[:2] if table == "classes" else FORMULAS, ("=x", "+y", "@g"))
    shutil.copy("in.csv", "=2+2")
    grouped = talweg("fit", "in.csv", DECAY, "--by", "3", "--json")
    (folder / "grouped.json").write_text(grouped.stdout)
    talweg("train", "in.csv", "--y", "3", "--loss", "logistic", "--l2", 1, "--out", "classes.json")
    done = talweg(*TABLES[table])
    assert "'" in done.stdout, done.stderr
    for separator in ",;\t":
        for row in csv.reader(io.StringIO(done.stdout), delimiter=separator):
            assert not [cell for cell in row if re.match(r"\s*([=+@]|-(?![\d.e+,-]*(,|$)))", cell)]
    assert not re.search(r"'-[\d.]+(,|$)", done.stdout, re.M)


def test_written_labels_are_read_back_as_they_were(talweg):
    labels = ["+dox", "-dox", "=a", "#1", "50% EtOH, dry", "1.10"]
    write_decays("in.csv", labels)
    talweg(*words("fit", "--by", "g", "--curve", "out.csv"))
    assert list(talweg.json("fit", "out.csv", DECAY, "--by", "group")["groups"]) == labels


@each_command
def test_no_control_code_reaches_the_terminal_and_json_takes_any_bytes(talweg, name):
    nasty = "\x1b[2J\x9b\x07\udcff"
    write_decays(nasty, ["p\x1b[2J\udc9b", "q"], ("x", f"y ({nasty})", "g"))
    given = [nasty if word == "in.csv" else word for word in words(name)]
    if name == "fit":
        given += ["--by", "g"]
    json_wanted = [] if name == "simulate" else ["--json"]
    for more in ([], [nasty], [f"--{nasty}"], json_wanted):
        done = subprocess.run([talweg.path, *given, *more], capture_output=True)
        assert not re.search("[\0-\t\v-\x1f\x7f-\x9f]", (done.stdout + done.stderr).decode())
    assert done.returncode < 2 and (not json_wanted or json.loads(done.stdout))


@pytest.mark.parametrize("name", [name for name, option in OUTPUTS if option == "--plot"])
def test_without_gnuplot_the_result_is_still_printed(talweg, name):
    done = talweg(*words(name, "--plot", "out.svg", "--json"), env={"PATH": "/nowhere"})
    assert json.loads(done.stdout) and done.returncode == 2 and "gnuplot" in done.stderr


@each_command
def test_the_example_in_the_help_works(talweg, name):
    x = np.linspace(0, 4, 50)
    np.save("cube.npy", np.outer([1, 2], np.exp(-x) + 0.01 * np.sin(99 * x * x)))
    np.savetxt(
        "raman.txt", np.c_[900 + 250 * x, np.exp(-9 * (x - 2) ** 2) + np.sin(99 * x * x) / 99]
    )
    clicks = np.c_[x, np.sin(9 * x) + x > 2]
    np.savetxt("clicks.csv", clicks, delimiter=",", header="age,clicked", comments="")
    for copy in ("decay.csv", "new.csv", "spectrum.csv"):
        write_decays(copy, ["p"])
    shutil.copy("saved.json", "fit.json")
    lines = talweg(name, "--help").stdout.splitlines()
    assert max(map(len, lines)) <= 100
    done = talweg(*shlex.split(lines[-1])[1:])
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("line", "help"),
    [
        ("fti in.csv a*x", "did you mean 'fit'"),
        ("minimise x^2", "did you mean 'minimize'"),
        ("fit in.csv a*x --bounds a=0:1", "did you mean '--bound'"),
        ("fit in.csv a*x --max-iterations 3", "did you mean '--max-iter'"),
        ("fit in.csv a*x --tol 3", "did you mean '--tolerance'"),
        ("fit in.csv a*x --frobnicate", "'talweg fit --help'"),
        ("fit in.csv a*x -json", "write --json"),
        ("peaks in.csv \u2014plot a.png", "write --plot"),
        ("fit in.csv a*x --plot", "--plot needs a value"),
        ("fit in.csv a*x --plot --json", "--plot needs a value"),
        ("fit in.csv a*x --json=no", "--json takes no value"),
    ],
)
def test_a_slip_in_typing_gets_help(talweg, line, help):
    done = talweg(*line.split())
    assert done.returncode == 2 and help in done.stderr


def test_words_after_two_dashes_are_not_options(talweg):
    shutil.copy("in.csv", "--json")
    assert "40 rows" in talweg("show", "--", "--json").stdout
