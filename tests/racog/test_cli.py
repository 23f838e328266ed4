"""The `racog` command, and the files that it reads."""

import contextlib
import gzip
import io
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from racog import sheet
from racog.cli import main
from racog.csv_table import CsvTable

CLEAN_CSV = "dose,ward,outcome\n1.5,north,ok\n1200.25,south,fall\n,north,ok\n"


def run_cli(*args, stdin=None):
    return CliRunner().invoke(main, list(map(str, args)), input=stdin, catch_exceptions=False)


def parse_table(tmp_path, text, **options):
    path = tmp_path / "table.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return CsvTable(str(path), "outcome", **options)


@pytest.fixture
def table_path(falls_data, tmp_path):
    path = tmp_path / "ward.csv"
    falls_data[0].assign(person=falls_data[0].index // 10, outcome=falls_data[1]).to_csv(
        path, index=False
    )
    return path


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN_CSV.replace("\n", "\r\n"),
        CLEAN_CSV.replace("\n", "\r"),
        CLEAN_CSV.replace(",", "\t"),
        CLEAN_CSV.replace(",", " | "),
        CLEAN_CSV.replace(",", ";").replace(".", ","),
        CLEAN_CSV.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
        CLEAN_CSV.replace("1200.25", '"$1,200.25"'),
        CLEAN_CSV.replace("1.5", "\uff11\uff0e\uff15"),
        CLEAN_CSV.replace("outcome", " Outcome "),
        CLEAN_CSV.replace("\n,north", "\nN/A,NORTH"),
        CLEAN_CSV.replace("\n,north,ok", "\n,\uff4eorth,ok."),
        CLEAN_CSV.replace("\n", ",\n"),
        CLEAN_CSV.replace("\n", "\n,,\n\n"),
        CLEAN_CSV.replace("fall\n", "fall\ndose,ward,outcome\n"),
        "Falls by dose, ward, and outcome\n\n" + CLEAN_CSV,
        "Target:,outcome,\n" + CLEAN_CSV,
        "sep=;\n" + CLEAN_CSV.replace(",", ";"),
    ],
)
def test_format_variants_parse_like_clean_file(text, tmp_path):
    table, expected = parse_table(tmp_path, text), parse_table(tmp_path, CLEAN_CSV)
    pd.testing.assert_frame_equal(table.X, expected.X)
    assert list(table.X["dose"][:2]) == [1.5, 1200.25]
    assert list(table.y) == ["ok", "fall", "ok"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["Süd", "Größe", "côté été", "niño", "cœur 5 €", "Ñ", "¿sí?"])
def test_non_ascii_values_decode_in_excel_encodings(name, encoding, tmp_path):
    assert parse_table(tmp_path, f"x,outcome\n{name},ok\n".encode(encoding)).X["x"][0] == name


def test_zip_archive_is_read(tmp_path):
    with zipfile.ZipFile(tmp_path / "table.zip", "w") as archive:
        archive.writestr("table.csv", CLEAN_CSV)
    assert len(CsvTable(str(tmp_path / "table.zip"), "outcome").X) == 3


NUMERIC_CSV = "dose,outcome\n" + "".join(f"{i}.5,ok\n" for i in range(20))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("dose,outcome\n", "no rows"),
        ("dose,result\n1,ok\n", "no column 'outcome'.*'dose', 'result'"),
        ("outcome,outcome\n1,ok\n", "2 columns are called"),
        (CLEAN_CSV + "3,nor", "line 5: 2 cells"),
        (CLEAN_CSV + "3,5,north,ok", "line 5: 4 cells"),
        (CLEAN_CSV + "3,north,", "line 5, column 'outcome': no label"),
        (CLEAN_CSV + '3,north,"ok\n4,south,ok\n', "line 5.*quote"),
        (f"{CLEAN_CSV}2,süd,ok\n".encode() + b"3,s\xfcd,ok", "line 6: not UTF-8"),
        (f"{CLEAN_CSV}2,северный,ok".encode("cp1251"), "line 5: not UTF-8"),
        (b"PK\x03\x04", "workbook"),
        (NUMERIC_CSV + "2..5,ok", "line 22, column 'dose': '2..5' is not a number"),
        ("dose;outcome\n1,234;ok\n", "line 2.*--decimal"),
        ("x,outcome\n" + "".join(f"1,{i}\n" for i in range(101)), "100 at most"),
    ],
)
def test_malformed_or_ambiguous_file_raises_with_location(text, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        parse_table(tmp_path, text)


def test_options_resolve_ambiguous_values(tmp_path):
    assert parse_table(tmp_path, "dose;outcome\n1,234;ok\n", decimal=",").X["dose"][0] == 1.234
    assert parse_table(tmp_path, "dose;outcome\n1,234;ok\n", decimal=".").X["dose"][0] == 1234
    assert (
        parse_table(tmp_path, NUMERIC_CSV + "high,ok", categorical=["DOSE"]).X["dose"][20] == "high"
    )
    assert parse_table(tmp_path, CLEAN_CSV + "1,north,OK", match_case=True).y.nunique() == 3


def test_identifiers_remain_text_and_skipped_lines_are_reported(tmp_path):
    table = parse_table(
        tmp_path, "Title\nzip,serial,outcome\n00501,12345678901234567891,ok\n\n99501,1,ok\n"
    )
    assert list(table.X.iloc[0]) == ["00501", "12345678901234567891"]
    assert table.warnings[:2] == ["Skipped line 1 (above the header).", "Skipped line 4 (empty)."]


def test_size_limits_apply_to_decompressed_data(tmp_path, monkeypatch):
    path = tmp_path / "table.csv.gz"
    path.write_bytes(gzip.compress(CLEAN_CSV.encode() * 100))
    assert len(CsvTable(str(path), "outcome").X) == 300
    monkeypatch.setattr(sheet, "MAX_CELLS", 100)
    with pytest.raises(ValueError, match="more than 100 cells"):
        CsvTable(str(path), "outcome")
    monkeypatch.setattr(sheet, "MAX_BYTES", 1000)
    with pytest.raises(ValueError, match="MB of text"):
        CsvTable(str(path), "outcome")


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.text(' 019.,-$%e"a\n\0', max_size=4), st.sampled_from("aab")), max_size=6)
)
def test_arbitrary_cells_round_trip_or_report_error(rows):
    text = "x;y\n" + "".join(f"{x};{y}\n" for x, y in rows)
    result = run_cli("resample", "-", "--target", "y", "--method", "racog_exact", stdin=text)
    if result.exit_code:
        assert re.match("Error: (standard input|y needs more)", result.stderr.splitlines()[-1])
    elif not set('"\n') & set("".join(x for x, _ in rows)):
        assert result.stdout.startswith(re.sub("\n +", "\n", text))


@pytest.mark.parametrize("method", ["racog", "wracog"])
def test_resample_preserves_original_rows_and_dialect(method, table_path, tmp_path):
    text = table_path.read_text().replace(",", ";").replace(".", ",")
    table_path.write_text(text)
    output = tmp_path / "out.csv"
    options = ["--target", "outcome", "--groups", "person", "--method", method, "-o", output]
    assert run_cli("resample", table_path, *options).exit_code == 0
    assert output.read_text().startswith(text)
    new_rows = pd.read_csv(output, sep=";", decimal=",")[400:]
    assert len(new_rows) > 100
    assert (new_rows["age"].dtype, new_rows["dose"].dtype) == (int, float)
    assert set(new_rows["outcome"]) == {"fall"}
    assert new_rows["person"].isna().all()


def test_resample_applies_ratio_and_flags_new_rows(table_path):
    result = run_cli("resample", table_path, "--target", "outcome", "--ratio", 0.5, "--mark", "new")
    output = pd.read_csv(io.StringIO(result.stdout))
    assert (output["outcome"] == "fall").sum() == round((output["outcome"] == "ok").sum() / 2)
    assert list(output["new"]) == [0] * 400 + [1] * (len(output) - 400)


def test_resample_does_not_overwrite_input(table_path):
    original_text = table_path.read_text()
    result = run_cli("resample", table_path, "--target", "outcome", "-o", table_path)
    assert (result.exit_code, table_path.read_text()) == (1, original_text)


def test_compare_prints_a_report_and_writes_its_files(table_path, tmp_path):
    choices = ["--methods", "racog", "--reference", "smote", "--classifiers", "tree", "--jobs", 1]
    result = run_cli(
        "compare", table_path, "--target", "outcome", "--groups", "person", *choices, "-o", tmp_path
    )
    assert "of class fall; 5 folds by group" in result.stdout
    assert "against smote" in result.stdout
    assert list(pd.read_csv(tmp_path / "summary.csv")["method"]) == ["smote", "racog"]


def test_diagnose_prints_and_plots_tree(table_path, tmp_path):
    result = run_cli(
        "diagnose", table_path, "--target", "outcome", "--drop", "person", "-o", tmp_path
    )
    assert result.stdout.count(" -> ") == 2
    assert {path.name for path in tmp_path.glob("*.png")} == {"tree.png", "convergence.png"}


def test_cli_import_does_not_load_numpy_or_pandas():
    code = "import sys, racog.cli; print({'numpy', 'pandas', 'prompting'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_documented_python_examples_run(tmp_path):
    guide = (Path(__file__).parents[2] / "docs" / "racog.md").read_text(encoding="utf-8")
    with contextlib.chdir(tmp_path):
        exec("\n".join(re.findall(r"```python\n(.*?)```", guide, re.DOTALL)), {})
    assert (tmp_path / "comparison" / "roc.png").exists()
