import numpy as np
import openpyxl
import pytest

from jaxsing.cli.tables.sheets import Source
from jaxsing.cli.tables.table import Table

CLEAN = "id,Größe,y\n007,1.5,2000\n008,-0.25,1234.5\n009,3e-2,7\n"
VALUES = [[1.5, 2000], [-0.25, 1234.5], [0.03, 7]]
SEMICOLONS = CLEAN.replace(",", ";")


@pytest.fixture
def read(tmp_path):
    def read(contents, **options):
        path = tmp_path / ("a.xlsx" if isinstance(contents, dict) else "a.csv")
        if isinstance(contents, dict):
            book = openpyxl.Workbook(write_only=True)
            for title, rows in contents.items():
                sheet = book.create_sheet(title)
                for row in rows:
                    sheet.append(row)
            book.save(path)
        else:
            path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        table = Table(Source(path, **options), ["größe", "y"])
        return table.numbers(table.find(["größe", "y"]))[0].tolist()

    return read


@pytest.mark.parametrize(
    "contents",
    [
        CLEAN,
        SEMICOLONS,
        SEMICOLONS.replace(".", ","),
        SEMICOLONS.replace(".", ",").replace("1234", "1.234").replace("2000", "2\u00a0000"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("2000", '"2,000"').replace("-0", "−0"),
        CLEAN.replace(",", ", ").replace("\n", ",\r\n"),
        CLEAN.upper(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        "Trial 3, May\n\n" + SEMICOLONS,
        "Exported,today\nTarget,y\n" + CLEAN,
        CLEAN.replace("\n008", "\n\n  \n,,\n008") + "\n\n",
        CLEAN.replace("007", '"two\nlines, or three"'),
        {"Notes": [["Read me"]], "Data": [["Title"], [], ["GRÖSSE", "y"], *VALUES]},
        {"Data": [["Größe", "y"], ["1,5", 2000], [], *VALUES[1:]]},
    ],
)
def test_a_table_as_people_save_it_gives_the_same_numbers(read, contents):
    assert read(contents) == VALUES


@pytest.mark.parametrize(
    ("contents", "message", "option", "expected"),
    [
        ("Größe;y\n1.234;5\n", "row 2, column 'Größe'.*--decimal", {"decimal": "comma"}, 1234),
        ('Größe,y\n"1,234",5\n', "1234 or 1.234.*--decimal", {"decimal": "comma"}, 1.234),
        ("Größe,y\n1,5\n".encode("cp1252"), "--encoding", {"encoding": "cp1252"}, 1),
        ("Größe y\n1 5\n", "--separator", {"separator": " "}, 1),
        (
            {"May": [["Größe", "y"], [1, 5]], "June": [["Größe", "y"], [2, 5]]},
            "May.*June.*--sheet",
            {"sheet": "june"},
            2,
        ),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(
    read, contents, message, option, expected
):
    with pytest.raises(ValueError, match=message):
        read(contents)
    assert read(contents, **option) == [[expected, 5]]


def test_three_decimals_between_commas_are_decimals(read):
    assert read("Größe,y\n1.234,5.678\n") == [[1.234, 5.678]]


def test_every_digit_is_read(read):
    values = np.random.default_rng(0).normal(size=(50, 2)).tolist()
    assert read("Größe,y\n" + "".join(f"{a},{b}\n" for a, b in values)) == values


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("Title\n\n" + CLEAN + "\n010,,1\n", "row 8, column 'Größe': the value is missing"),
        (CLEAN + "010,1\n", "row 5, column 'y': the value is missing"),
        (CLEAN.replace("2000", "n/a"), "row 2, column 'y': 'n/a' is not a number"),
        (CLEAN.replace("2000", "1_0"), "'1_0' is not a number"),
        (CLEAN.replace("2000", "1e200"), "row 2, column 'y'.*limit"),
        (SEMICOLONS.replace("1.5", "1,5"), "row 2.*'1,5' is not a number with a decimal point"),
        (CLEAN.replace("-0.25", "-0,25"), "row 3 has more values"),
        (CLEAN.replace("007", '"').replace("009", '"'), "row 2.*stray quote"),
        (CLEAN.replace("008", '"008'), "stray quote"),
        (CLEAN.replace("id", "y"), "columns 1 and 3 are both named 'y'"),
        (CLEAN.replace(",y", ",z"), "row 1: there is no column 'y', only 'id', 'Größe', 'z'"),
        (CLEAN + "id,Größe,y,note\n1,2,3,a\n", "row 2 has data, but the header is row 5"),
        ("Größe,y\n", "no rows"),
        ("", "is empty"),
        ({"Data": []}, "is empty"),
        ({"Data": [[], ["Größe", "y"], [1, "#DIV/0!"]]}, "row 3, column 'y': '#DIV/0!'"),
        ({"Data": [["Größe", "y"], [1, 1], [True, 1]]}, "row 3, column 'Größe': 'True'"),
    ],
)
def test_a_fault_is_given_its_place(read, contents, message):
    with pytest.raises(ValueError, match=message):
        read(contents)
