import csv
import io
import json
import subprocess
import sys

import pytest
from markdown_it import MarkdownIt

from agent_eval.eval import load_run
from agent_eval.eval.analysis.comparison import compare, compare_arms
from agent_eval.eval.analysis.comparison.result import Comparison
from agent_eval.eval.analysis.runs import Arm
from agent_eval.eval.output import comparison_formats
from agent_eval.eval.record.manifest import TemplateRecord
from support.play import ROOT, cli
from support.records import write_run

NAMES = ["=1+1", "+x", "-x", "@x", "a|b *c* _d_ <i>e</i> [f](g) `h` &amp; \\", "# 50% $x^2$ {~}", "1. x", "> x", "[x]"]


@pytest.fixture
def runs():
    def run(name, result):
        template = TemplateRecord(name="t", source=f"```\n<b>{name}</b>", parents={}, sha256="")
        return load_run(write_run(name, [result] * 10, env="deadly_corridor", recorded={"template": template}))

    return run("good", 2283.5), run("bad", -115.9)


def named(runs, name):
    return compare_arms([Arm("base", runs[0]), Arm(name, runs[1])])


@pytest.mark.parametrize("name", ["=1+1", "+x", "-x", "@x", "\t=x", "\r=x", " =x"])
def test_csv_text_is_never_a_formula_and_negative_numbers_stay_numbers(runs, name):
    rows = list(csv.DictReader(io.StringIO(comparison_formats.to_csv(named(runs, name)))))
    assert [row["metric"] for row in rows] == ["success", "return", "rounds"]
    assert (rows[1]["arm"], rows[1]["arm_mean"], rows[1]["difference_mean"]) == (
        f"'{name.strip()}",
        "-115.9",
        "-2399.4",
    )


@pytest.mark.parametrize("name", NAMES)
def test_markdown_renders_names_and_templates_as_text(runs, name):
    tokens = (
        MarkdownIt("commonmark")
        .enable(["table", "strikethrough"])
        .parse(comparison_formats.to_markdown(named(runs, name)))
    )
    inline = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in inline for child in children} == {"text"}
    texts = ["".join(child.content for child in children) for children in inline]
    assert texts.count(name) == 2 and any(text.startswith(f"{name} in deadly_corridor") for text in texts)
    (diff,) = (token.content for token in tokens if token.type == "fence")
    assert diff.endswith("+<b>bad</b>\n")


def test_latex_escapes_names(runs):
    lines = comparison_formats.to_latex(named(runs, "[a]_b & 5% #{c} \\d ~^$<--")).splitlines()
    escaped = r"{[}a{]}\_b \& 5\% \#\{c\} \textbackslash{}d \textasciitilde{}\textasciicircum{}\$\textless{}-{}-"
    assert lines[5].startswith(rf"{escaped} & deadly\_corridor & Success & 100.0\% & 0.0\% & $-$100.0 ")
    assert {line.count(" & ") for line in lines if line.endswith(r"\\")} == {7}


def test_the_table_fits_80_columns_and_shows_names_as_text(runs, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    other = write_run("[red]x\x1b[2J", [2283.5] * 10, env="deadly_corridor")
    lines = cli("compare", "good", "bad", other).stdout.splitlines()
    assert max(map(len, lines)) <= 80 and "Arm: [red]x\ufffd[2J" in lines
    rows = [" ".join(line.split()) for line in lines]
    assert "Return 2283.5 -115.9 -2399.4 [-2401.8, -607.8] 0.013 0/10/0" in rows
    assert rows[6:8] == ["bad worse -115.9 -2399.4 0.013 2.0 26", "[-2401.8, -607.8]"]


@pytest.mark.parametrize(
    ("write", "shown"),
    [(comparison_formats.to_markdown, "| Calls | 2.0 | 5.0 |"), (comparison_formats.to_latex, "& Calls & 2.0 & 5.0 &")],
)
def test_calls_and_tokens_stand_beside_the_scores(write, shown):
    comparison = compare(write_run("a", [0]), write_run("b", [0], rounds=5))
    assert shown in write(comparison) and shown.replace("Calls", "Tokens in").replace(".0", "0") in write(comparison)
    for row in csv.DictReader(io.StringIO(comparison_formats.to_csv(comparison))):
        assert (row["baseline_calls"], row["arm_calls"], row["arm_completion_tokens"]) == ("2.0", "5.0", "15.0")
    assert [arm.calls for arm in comparison.arms] == [2, 5]


def test_a_stored_comparison_opens_whole():
    text = (ROOT / "tests" / "eval" / "comparison-1.json").read_text()
    then, opened = json.loads(text), Comparison.model_validate_json(text)
    for part in ("arms", "contrasts"):
        for before, after in zip(then[part], opened.model_dump(mode="json")[part], strict=True):
            for name, value in before.items():
                assert value.items() <= after[name].items() if isinstance(value, dict) else value == after[name]
    assert then["contrasts"][0]["verdict"] in comparison_formats.to_markdown(opened)


def test_the_format_flag_chooses_the_output(runs):
    assert cli("compare", "good", "bad", "--format", "csv").stdout.startswith('"baseline","arm"')
    both = cli("compare", "good", "bad", "--format", "csv", "--json")
    assert (both.returncode, both.stdout) == (2, "") and "Give one of them" in both.stderr


def test_importing_the_public_functions_loads_no_numerical_library():
    code = "import sys; from agent_eval.eval import compare, score; print({'numpy', 'scipy'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
