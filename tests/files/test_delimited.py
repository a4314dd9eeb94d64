import gzip
import io
import random
import zipfile
from datetime import datetime

import pytest

from app.files import read

PLAIN = "a,b\n1.5,2\n3,4\n"
EXPECTED = {"a": [1.5, 3], "b": [2, 4]}


def zipped(**members):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        "a;b\r\n1,5;2\r\n3;4",
        "a\tb\r1.5\t2\r3\t4\r",
        "a|b\n1.5|2\n3|4\n",
        "  a    b\n  1.5  2\n  3    4\n",
        "# a b\n1.5 2\n3 4\n",
        "a b\n1,5 2\n3 4\n",
        'a, b\n"1.5", "2"\n3, 4\n',
        '"a","b"\n"1,5","2"\n"3","4"\n',
        "sep=;\na;b\n1.5;2\n3;4\n",
        "a,b,\n1.5,2,\n\n3,4,\n,,\n" + "\n" * 200 + "\x1a",
        "```csv\na,b\n1.5,2\n3,4\n```\n",
        gzip.compress(PLAIN.encode(), mtime=0),
    ],
    ids=lambda content: repr(content)[:30],
)
def test_dialects(columns, content):
    assert columns(content) == EXPECTED


def test_a_path_and_a_zip_of_one_file(tmp_path):
    (tmp_path / "f").write_bytes(zipped(only=PLAIN))
    assert read(tmp_path / "f").data.to_dict(as_series=False) == EXPECTED


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        *((name, "出水 °C") for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")),
        *(("gbk", name) for name in ("出水TN浓度", "进水流量", "温度", "氨氮")),
        *(
            ("cp1252", name)
            for name in (
                "Température °C",
                "µS/cm",
                "m³/h",
                "T °C",
                "Größe der Anlage für Abwässer",
                "Preis €",
            )
        ),
        *(("cp1252", name) for name in ("Débit", "Füllstand", "Nm³", "Año", "Straße", "€", "Größe", "°C")),
        ("cp1251", "Расход воды"),
        ("cp932", "温度と流量"),
        ("cp949", "온도"),
    ],
)
def test_encodings(columns, encoding, name):
    assert columns(f"a,{name}\n1,2\n3,4\n".encode(encoding)) == {"a": [1, 3], name: [2, 4]}
    assert name in columns((f"time,flow,{name}\n" + "2024-01-01 00:00,1.5,2.5\n" * 50).encode(encoding))


def test_a_code_page_is_a_guess_that_is_noted(table):
    content = "a,Größe\n1,2\n".encode("cp1252")  # as valid in GBK
    assert any("`encoding`" in note for note in table(content).notes)
    stated = table(content, encoding="cp1252")
    assert (stated.data.columns, stated.notes) == (["a", "Größe"], [])


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(columns, encoding):
    assert columns(("n,site\n" + "1,north\n" * 30_000 + "2,Zürich\n").encode(encoding))["site"][-1] == "Zürich"


def test_overrides(table, refusal):
    read_as = table("a:Łódź\n1:2\n".encode("cp1250"), separator=":", encoding="cp1250")
    assert read_as.data.columns == ["a", "Łódź"]
    assert read_as.choices.items() >= {"separator": ":", "encoding": "cp1250"}.items()
    assert refusal(PLAIN, encoding="zlib").startswith("bad_encoding")


def test_the_choices_read_the_file_again_as_options(table):
    content = "Report\n\ntime;flow\n;m3/h\n13.01.2024;1,5\n14.01.2024;2\nTotal;3,5\n"
    first = table(content)
    assert first.choices == {
        **{"format": "delimited", "encoding": "utf-8", "separator": ";", "decimal": ",", "layout": "rows"},
        **{"header_row": 3, "units_row": 4, "data_row": 5, "footer_rows": 1, "day_first": True},
    }
    assert table(content, **first.choices).data.equals(first.data)


def test_one_column_with_decimal_commas(columns):
    assert columns("flow\n1,5\n2,25\n") == {"flow": [1.5, 2.25]}


def test_quotes(columns):
    assert columns('n,pipe\n1,5" steel\n2,"a,""b""\nc"\n3,6" iron\n')["pipe"] == [
        '5" steel',
        'a,"b"\nc',
        '6" iron',
    ]


@pytest.mark.parametrize("header", ["time flow", "date time flow", "Sample time  Raw flow"])
def test_spaces_keep_a_date_with_its_time(table, header):
    data = table(f"{header}\n2024-01-01 08:00  1.5\n2024-01-01 09:00  2.5\n").data
    assert data.rows() == [(datetime(2024, 1, 1, 8), 1.5), (datetime(2024, 1, 1, 9), 2.5)]


@pytest.mark.parametrize(
    ("late", "expected"),
    [("Bad,7", (None, 7)), ('"1,234.5", 7 ', (1234.5, 7)), ("inf", (None, None)), ('<1, "7"', (0.5, 7))],
)
def test_an_odd_row_far_down(table, late, expected):
    data = table("x^2,b\n" + "1.5,2\n" * 500 + late + "\n").data
    assert (data.height, data.row(0), data.row(-1)) == (501, (1.5, 2), expected)


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (b"", "empty_file"),
        (b"\xef\xbb\xbf \n\n", "empty_file"),
        ("a,b\n", "no_rows"),
        (random.Random(0).randbytes(5000), "unsupported_format"),
        ("<!DOCTYPE html><p>Sign in</p>", "unsupported_format"),
        (zipped(a=PLAIN, b=PLAIN), "unsupported_format"),
        (gzip.compress(PLAIN.encode())[:-6], "corrupt_file"),
        ('a,b\n1,"open\n2,x\n', "corrupt_file"),
        ("a,b,c\n1,2,3\n4,5,6\n7,8", "corrupt_file"),
        ("time,flow\n2024-01-01,1,5\n2024-01-02,2,5\n", "ragged_row"),
        ("a,b\n" + "1,2\n" * 300 + "1,2,3\n", "ragged_row"),
        ("a b c\n1 2 3\n4   6\n7 8 9\n", "ragged_row"),
        (",".join(f"c{i}" for i in range(5001)) + "\n" + "1," * 5000 + "1\n", "too_many_columns"),
        ("1," * 100_000, "too_many_columns"),
        (",".join(f"c{i}" for i in range(1000)) + "\n1" * 300_000 + "\n", "too_many_cells"),
    ],
    ids=lambda value: value if isinstance(value, str) and "," not in value else "",
)
def test_refusals(refusal, content, code):
    assert refusal(content).startswith(code)


def test_bombs(refusal):
    zeros = bytes(70 << 20)
    assert refusal(gzip.compress(zeros, 1)).startswith("unpacks_too_large")
    assert refusal(zipped(**{"content.xml": zeros})).startswith("unpacks_too_large")
