"""A fit takes the columns that were meant, or refuses and says how to choose them."""

import math

import pytest

DECAY = "a*exp(-k*x) + c"
CELLS = {
    "i": lambda i: i,
    "n": lambda i: i + 1,
    "gaps": lambda i: 3 * i + i % 2,
    "t": lambda i: 0.5 * i + 0.5,
    "v": lambda i: 5 * math.exp(-0.4 * (0.5 * i + 0.5)) + 1,
    "line": lambda i: 2 + 3 * (0.5 * i + 0.5),
    "err": lambda i: 0.03,
    "other": lambda i: i % 3,
    "label": lambda i: "AB"[i % 2],
    "percent": lambda i: f"{i}.5%",
    "limit": lambda i: 9 - i if i < 8 else "<1.5",
    "clock": lambda i: f"10:{i:02}",
    "date": lambda i: f"2024-01-{i + 1:02}",
}


def table(header, columns, separator=","):
    rows = [separator.join(str(CELLS[name](i)) for name in columns.split()) for i in range(20)]
    return "\n".join([header, *rows, ""])


def values(result):
    return {name: found["value"] for name, found in result["parameters"].items()}


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        (table(",time,signal", "i t v"), [DECAY]),
        (table(",time,signal", "i t v"), [DECAY, "--y", "signal"]),
        (table(",time,signal", "i t v"), [DECAY, "--x", "time"]),
        (table(",time,signal", "i t v"), ["a*exp(-k*time) + c"]),
        (table(",time,signal", "gaps t v"), [DECAY, "--x", "2"]),
        (table('"","time","signal"', "n t v"), [DECAY]),
        (table("Unnamed: 0,time,signal", "i t v"), [DECAY]),
        (table("index,time,signal", "i t v"), [DECAY]),
        (table("time\tsignal", "n t v", "\t"), ["signal ~ a*exp(-k*time) + c"]),
        (table("   time  signal", "i t v", "  "), [DECAY]),
        (table("# y vs x", "t v err", " "), [DECAY]),
        (table("C,A", "t v"), [DECAY]),
        (table("t,y,T,C", "t v other other"), [DECAY, "c=2"]),
        (table("sample,time,signal", "label t v"), [DECAY]),
        (table("when,time,signal", "clock t v"), ["signal ~ a*exp(-k*time) + c"]),
        (table("0,1", "t v"), [DECAY, "--header", "yes"]),
        (table("0,1", "t v"), [DECAY]),
        (table("x,y,t,v", "i other t v"), [DECAY, "--x", "t", "--y", "v"]),
        (table("X,Y,t,v", "i other t v"), [DECAY, "--x", "t", "--y", "v"]),
        (table("x,t,v", "other t v"), [DECAY, "--x", "t", "--y", "v", "--where", "x == 0"]),
        (table("time,err,signal", "t err v"), [DECAY, "--sigma", "err"]),
        (table("time,err,signal", "t err v"), [DECAY, "--sigma", "2"]),
        (table("time,w,signal", "t err v"), [DECAY, "--weights", "2", "--y", "3"]),
        (table("time,signal,w", "t v err"), [DECAY, "--sigma", "3"]),
        (table("x,y", "t v"), [DECAY, "--sigma", "y"]),
        (table("time,w,signal", "t err v"), [DECAY, "--weights", "w"]),
        (table("time,dy,signal", "t err v"), [DECAY]),
        (table("epsilon,sigma", "t v"), [DECAY]),
    ],
)
def test_finds_the_decay(talweg, text, arguments):
    result = talweg.json("fit", "-", *arguments, input=text)
    assert values(result) == pytest.approx({"a": 5, "k": 0.4, "c": 1}, rel=1e-5)


@pytest.mark.parametrize(
    ("header", "columns"),
    [("channel,counts,z", "n v other"), (",counts", "n v"), ("# no names", "n v other")],
)
def test_a_counting_column_may_be_x(talweg, header, columns):
    result = talweg.json("fit", "-", DECAY, input=table(header, columns))
    assert values(result)["k"] == pytest.approx(0.2)


def test_groups_pass_over_the_row_numbers(talweg):
    text = table(",g,time,signal", "i label t v")
    groups = talweg.json("fit", "-", DECAY, "--by", "g", input=text)["groups"]
    assert [values(groups[name])["k"] for name in "AB"] == pytest.approx([0.4, 0.4])


def test_a_parameter_is_not_the_column_of_x(talweg):
    result = talweg.json("fit", "-", "a + b*x", input=table("A,B", "t line"))
    assert values(result) == pytest.approx({"a": 2, "b": 3})


def test_x_keeps_its_column_beside_the_chosen_one(talweg):
    text = table("x,t,v", "other t line")
    result = talweg.json("fit", "-", "v ~ a + b*t + c*x", "--x", "t", input=text)
    assert values(result) == pytest.approx({"a": 2, "b": 3, "c": 0}, abs=1e-8)


def test_selects_rows_by_date(talweg):
    where = 'date > "2024-01-10" and date <= "2024-01-15"'
    result = talweg.json("fit", "-", "a + b*x", "--where", where, input=table("date,y", "date v"))
    assert result["points"] == 5


@pytest.mark.parametrize(
    ("text", "arguments", "advice"),
    [
        (table(",time,signal", "gaps t v"), [DECAY], "--x 2"),
        (table("time\tsignal", "gaps t v", "\t"), [DECAY], "--header no"),
        (table("channel\tcounts", "n t v", "\t"), [DECAY], "--header no"),
        (table("c,A", "t v"), ["m*x + c"], "c=1"),
        (table("t,y,T,C", "t v other other"), [DECAY], "c=1"),
        (table("time,signal,z", "t limit other"), [DECAY], "--missing"),
        (table("time,signal,z", "t percent other"), [DECAY], "--y"),
        (table("time,signal,z", "clock v other"), [DECAY], "--x"),
        (table("0,1", "n v"), [DECAY], "--header yes"),
        (table("x,y", "t v"), ["y ~ " + DECAY, "--x", "y"], "response"),
        (table("time,sigma,signal", "t err v"), [DECAY], "--y"),
        (table("w,time,signal", "err t v"), [DECAY, "--weights", "w"], "--x"),
        (table("x,y,sigma", "t v err"), [DECAY, "--sigma", "2"], "y, which is the response"),
        (table("time,U", "t v"), ["log(U) ~ a + b*x", "--weights", "2"], "U, which is the resp"),
        (table("time,signal", "t v"), [DECAY, "--weights", "1"], "time, which is a predictor"),
        (table("time,signal,z", "t v err"), [DECAY, "--sigma", "2"], "would be the response"),
        (table("date,y", "date v"), ["a + b*x", "--where", "date>2024-01-10"], "quotes"),
        (table("date,y", "date v"), ["a + b*x", "--where", 'y > "2024-01-10"'], "dates"),
    ],
)
def test_refuses_what_has_two_readings(talweg, text, arguments, advice):
    done = talweg("fit", "-", *arguments, input=text)
    assert done.returncode == 2
    assert advice in done.stderr
