import csv
import gzip
import io
import random

import pytest

from runner.cli.render import csv_text
from runner.errors import InputError
from runner.jobs.load import load_job, read_job_file
from runner.model.case import Case
from runner.model.precision import Precision
from runner.model.problem import make_problem

CLEAN = (
    "label,m,n,k,trans,precision,alpha\nqkv,6144,16,4096,TN,bf16,0.5\nhead,8,1,500000,NT,fp16,1\n"
)
BF16, FP16 = Precision.of("bf16"), Precision.of("fp16")
EXPECTED = [
    Case(make_problem(precision=BF16, m=6144, n=16, k=4096, trans="TN", alpha=0.5), label="qkv"),
    Case(make_problem(precision=FP16, m=8, n=1, k=500_000, trans="NT"), label="head"),
]
GERMAN = CLEAN.replace(",", ";").replace("0.5", "0,5")
RESAVED = {
    "clean": CLEAN,
    "excel's unicode text": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode("utf-8-sig")),
    "decimal comma": "sep=;\n" + GERMAN,
    "points for thousands": GERMAN.replace("6144", "6.144").replace("500000", "500.000"),
    "commas for thousands": CLEAN.replace("6144", '"6,144"').replace("500000", '"500,000"'),
    "spaces for thousands": GERMAN.replace("500000", "500\u202f000"),
    "floats": CLEAN.replace("16,4096", "16.0,4.096E+03"),
    "title": 'Sizes m and n, "from the model\n,,,\n# m,n,k\n' + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,,,,,\n\n"),
    "spaces": CLEAN.replace(",", " , "),
    "aligned": CLEAN.replace(",", "   "),
    "markdown": "| " + CLEAN.replace(",", " | ").replace("\n", " |\n|---|--:|\n| "),
    "extra columns": CLEAN.replace("\n", ',"a, b"\n').replace('alpha,"a, b"', "alpha,Notes"),
    "index column": "," + CLEAN.replace("\nq", "\n0,q").replace("\nh", "\n1,h"),
    "repeated header": CLEAN.replace("head,", CLEAN.splitlines()[0] + "\nhead,"),
    "remarks": CLEAN.replace("qkv", ",-,-,-,,,\nAttention\nqkv") + "Total,6152,17,504096,,,\n",
    "commented-out row": CLEAN + "# old,1,2,3,NN,fp32,1\n",
    "other names": (
        "Layer,M (rows),N,K,transA,transB,DType,Alpha,Size,TFLOPS\n"
        "qkv,6144,16,4096,t,n,BFloat16,5e-1,48 MB,3\nhead,8,1,500000,false,true,f16_r,-,8 MB,1\n"
    ),
    "one shape column": CLEAN.replace("m,n,k", "Size")
    .replace("6144,16,4096", "6144 × 16 × 4096")
    .replace("8,1,500000", "8x1x500000"),
}


@pytest.fixture
def cases_in(write, load):
    """The cases of a job that names a table with this content."""

    def cases_in(content):
        write("t.csv", content)
        return list(load("shapes: [{file: t.csv}]").cases)

    return cases_in


@pytest.mark.parametrize("form", RESAVED)
def test_a_resaved_table_gives_the_same_cases(cases_in, form):
    assert cases_in(RESAVED[form]) == EXPECTED


def test_a_column_of_row_numbers_with_a_title_is_no_printed_frame(cases_in):
    (case,) = cases_in("id  m  n  k  lda ldb\n0 8 4 2 16 32\n")
    assert (case.problem.m, case.problem.lda, case.problem.ldb) == (8, 16, 32)


def test_random_tables_survive_any_dialect(cases_in):
    rng = random.Random(2)
    for _ in range(40):
        labels = ["a,b", "x;y", 'say "hi"', "two\nlines", "#1", "größe", "NaN", "a|b", "010"]
        rows = [
            [rng.choice(labels), *(rng.randint(1, 99999) for _ in "mnk"), rng.randint(-99, 99) / 4]
            for _ in range(rng.randint(1, 5))
        ]
        mark, order, text = rng.choice(".,"), rng.sample(range(5), 5), io.StringIO()
        quoting = rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
        writer = csv.writer(text, delimiter=rng.choice(",;\t"), quoting=quoting)
        for row in [["Label", "M", "N", "K", "Alpha"], *rows]:
            cells = [*row[:4], str(row[4]).replace(".", mark)]
            writer.writerow([cells[index] for index in order])
        encoding = rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
        cases = cases_in(text.getvalue().encode(encoding))
        found = [[c.label, c.problem.m, c.problem.n, c.problem.k, c.problem.alpha] for c in cases]
        assert found == rows


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("m;n;k\n1,000;8;8\n", "t.csv:2: column m: the ',' in '1,000' could mark thousands"),
        ("m;n;k;alpha\n8;8;8;1.500\n", "t.csv:2: column alpha: the '.' in '1.500' could mark"),
        ("m,n,k\n16,384,8,8\n", "t.csv:2: 4 cells under 3 column names"),
        ("m,n,k,notes\n1,024,8,8\n", "t.csv:2: column n: '024' has a leading zero"),
        ('m,n,k,label\n8,8,8,"open\n4,4,4,x\n', 't.csv:2: a cell is too long, or its quote (")'),
        ("m,n,k\n\n8,8,#REF!\n", "t.csv:3: column k: '#REF!' is not a number"),
        ("label,m,n,k\nlater,TBD,TBD,TBD\n", "column m: 'TBD'"),
        ("m,n,k\n8,8,\n", "t.csv:2: gemm needs k"),
        ("m,n,k\n8\n", "t.csv:2: gemm needs n"),
        ("m,n,k,precison\n8,8,8,bf16\n", "t.csv:1: unknown column 'precison'; did you mean"),
        ("m,n,k,M\n8,8,8,4\n", "t.csv:1: the column 'm' is repeated"),
        ("m,n,k,uplo\n8,8,8,lower\n", "t.csv:2: uplo does not apply to gemm"),
        ("m,n,k,precision,a_type\n8,8,8,fp16,bf16\n", "the type columns say bf16"),
        ("m,n,k,trans,transA\n8,8,8,NN,T\n", "A and B say TN"),
        ("m,n,k\n", "no shapes under the header"),
        ("8,8,8\n", "found no header"),
        pytest.param("m,n,k\n" + "\n" * 1_000_000, "more than 1,000,000 lines", id="too long"),
        ("file\nt.csv\n", "found no header"),
    ],
)
def test_a_faulty_table_is_explained(cases_in, text, cause):
    with pytest.raises(InputError) as caught:
        cases_in(text)
    assert cause in str(caught.value)


def test_a_cell_wins_over_the_job_and_an_empty_one_inherits(write):
    write("jobs/sub/t.csv", "n,k,precision,Workspace (MiB),owner\n1,2,fp16,4,a\nMLP\n3,4,,,b\n")
    text = "precision: [fp32, bf16]\nshapes: [{file: sub/t.csv, m: 9, workspace: 0}]"
    loaded = read_job_file(write("jobs/j.yaml", text))
    assert [(str(case.problem), case.workspace_bytes) for case in loaded.job.cases] == [
        ("9x1x2 NN fp16", 4_194_304),
        ("9x3x4 NN fp32", 0),
        ("9x3x4 NN bf16", 0),
    ]
    assert [note.partition(": ")[2] for note in loaded.notes] == [
        "columns not read: owner",
        "these lines were read as comments, not shapes: 3",
    ]


def test_the_csv_of_a_log_gives_the_cases_that_were_asked_for(write):
    from runner.model.result import Result
    from runner.model.rows import result_row
    from runner.planning.architectures import device_for
    from runner.planning.planner import make_plan

    text = """
        backends: rocblas
        shapes:
          - {m: 8, n: 4, k: 2, lda: 16, batch: 3, stride_b: 0, alpha: -1.125, label: "=1+1"}
          - {op: syrk, n: 8, k: 4, batch: 2, uplo: upper, trans: T, calls: 5, min_tflops: 0.5}
          - {op: geam, m: 8, n: 4, batch: 2, beta: 2, fill: zeros, memory: managed}
          - {size: 16, precision: {a: fp8_fnuz, b: bf8_fnuz}, backend: hipblaslt, epilogue: bias}
          - {size: 16, precision: tf32, algorithm: -7, workspace: 0, atomics: true}
          - {size: 32, precision: complex64, trans: CN, alpha_imag: 2, n_batch: 8}
        """
    job = load_job(write("job.yaml", text))
    (plan,) = make_plan(job, [device_for("gfx942")]).devices
    result = Result("ok", samples_us=(2.0,), algorithm=99)
    rows = [result_row(planned, plan, result) for planned in plan.cases]
    write("t.csv", csv_text([row | {"device": device} for device in (0, 1) for row in rows]))
    again = load_job(write("again.yaml", "layout: row\nshapes: [{file: t.csv}]"))
    assert again.cases == job.cases


@pytest.mark.parametrize(
    ("name", "rows", "distinct", "first"),
    [
        ("deepbench.csv", 248, 243, "1760x16x1760 NN fp32"),
        ("mi300x-rocm-6.4.4.csv", 239, 239, "2341x1050x523 TT bf16>fp32"),
    ],
)
def test_real_tables(samples, cases_in, name, rows, distinct, first):
    problems = [case.problem for case in cases_in((samples / name).read_bytes())]
    assert (len(problems), len(set(problems)), str(problems[0])) == (rows, distinct, first)
