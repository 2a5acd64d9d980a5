"""Every format of predictions, the join by id, and probabilities."""

import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables import cores
from pytest_evalcontract.tables.join import Index
from pytest_evalcontract.tables.tables import Table

from support.tables import TRUTH, expect, scored

BINARY = "id,label\n1,0\n2,1\n3,0\n4,1\n"
PLAIN = "id,prediction\nd,dog\nc,dog\nb,dog\na,cat\n"


def test_every_format_gives_one_value(project):
    frame = pl.read_csv(PLAIN.encode())
    frame.write_parquet(project.path / "p.parquet")
    frame.cast({"prediction": pl.Categorical}).write_parquet(project.path / "categorical.pq")
    files = {
        "p.csv": PLAIN,
        "p.tsv": PLAIN.replace(",", "\t"),
        "p.jsonl": frame.write_ndjson(),
        "records.json": frame.write_json(),
        "object.json": json.dumps(dict(frame.rows())),
        "nested.json": json.dumps({key: {"prediction": value, "ms": 1} for key, value in frame.rows()}),
        "p.parquet": None,
        "categorical.pq": None,
        "labels-name.csv": PLAIN.replace("prediction", "label"),
        "only-other.csv": PLAIN.replace("prediction", "guess"),
        "beside-truth.csv": "id,label,prediction\na,cat,cat\nb,dog,dog\nc,cat,dog\nd,dog,dog\n",
    }
    assert scored(project, files) == dict.fromkeys(files, 0.75)


def test_a_broken_file_fails_its_candidate_alone(project):
    np.save(project.path / "pickled.npy", np.array([{}], dtype=object))
    np.save(project.path / "no-ids.npy", np.arange(4))
    cases = {
        "good.csv": (PLAIN, 0.75),
        "absent.csv": (None, "absent.csv does not exist"),
        "header.csv": ("id,prediction\n", "header.csv has no predictions"),
        "empty.csv": ("", "empty.csv is empty"),
        "empty.jsonl": ("\n", "empty.jsonl is empty"),
        "missing.csv": (PLAIN.replace("b,dog\n", ""), "1 of the data's 4 ids are missing (b)"),
        "extra.csv": (PLAIN + "e,cat\n", "1 ids are not in the data (e; first at extra.csv:6)"),
        "repeated.csv": (PLAIN.replace("b,", "c,"), "repeated.csv:4: `id` is `c`; that id is repeated"),
        "repeated.json": ('{"a": "cat",\n"a": "dog"}', "repeated.json:2: invalid JSON: the key `a` appears twice"),
        "blank.csv": (PLAIN.replace("b,dog", "b,"), "blank.csv:4: `prediction` is empty"),
        "nan.csv": (PLAIN.replace("b,dog", "b,NaN"), "nan.csv:4: `prediction` is `NaN`; that is no class"),
        "error.csv": (PLAIN.replace("b,dog", "b,#REF!"), "error.csv:4: `prediction` is `#REF!`; that is no class"),
        "null.json": ('{"a": "cat", "b": null, "c": "cat", "d": NaN}', "row 2: `prediction` is empty (and 1 more"),
        "two.csv": ("id,x,y\na,cat,dog\n", "cannot tell which column holds the predictions (id, x, y)"),
        "twice.csv": ("id,prediction,prediction\na,cat,dog\n", "2 columns are called `prediction`"),
        "copy.csv": ("id,label,x\na,cat,1\nb,dog,1\nc,cat,1\nd,dog,1\n", "`label` is the truth itself"),
        "truth.csv": (None, "`label` is the truth itself"),
        "cut.jsonl": ('{"id": "a", "prediction": "cat"}\n{"id": "b", "pre', "cut.jsonl:2: invalid JSON"),
        "columns.json": ('{"id": {"0": "a"}, "prediction": {"0": "cat"}}', "3 of the data's 4 ids are missing"),
        "lines.json": ('{"id": "a"}\n{"id": "b"}\n', "lines.json: cannot tell which column holds the predictions"),
        "array.jsonl": ('[\n {"id": "a"}\n]', "array.jsonl:1: this is one JSON document"),
        "deep.json": ("[" * 100_000, "nested too deeply"),
        "cut.parquet": (b"PAR1abc", "cut.parquet cannot be read"),
        "pickled.npy": (None, "pickled.npy cannot be read"),
        "no-ids.npy": (None, "has no ids to join by `id`"),
        "p.ods": (b"PK", "unknown format; save it as .csv"),
    }
    expect(project, cases)


def test_numbers_are_one_label_however_they_are_written(project):
    rows = "id,prediction\n1,{0}\n2,{1}\n3,{1}\n4,{1}\n".format
    cases = {
        "floats.csv": (rows("0.0", "1.0"), 0.75),
        "quoted.csv": (rows('"0"', '"1"'), 0.75),
        "savetxt.csv": (rows("0.000000000000000000e+00", "1.000000000000000000e+00"), 0.75),
        "exponent.csv": (rows("0E+00", "1E+00"), 0.75),
        "signed.csv": (rows("0", "+1"), 0.75),
        "texts.json": ('{"1": "0", "2": "1", "3": "1", "4": "1"}', 0.75),
        "floats.json": ('{"1": 0.0, "2": 1.0, "3": 1, "4": 1}', 0.75),
        "zeros.csv": (rows("0", "01"), "zeros.csv:3: `prediction` is `01` (and 2 more rows); the data spells that"),
        "scores.csv": (rows("0", "0.73"), "that is a score, not a class"),
        "tiny.csv": (rows("0", "1e-05"), "that is a score, not a class"),
        "commas.csv": (rows("0", '"0,73"'), "that is a score, not a class"),
    }
    expect(project, cases, truth=BINARY)


def test_indexes_need_classes(project):
    files = {"p.csv": "id,prediction\na,1\nb,0\nc,0\nd,0\n"}
    assert "share nothing with the data's (cat, dog)" in scored(project, files)["p.csv"]
    assert "the predicted labels (0, 1) share nothing" in project.evaluate().text
    assert scored(project, files, data="id: id, classes: [dog, cat]") == {"p.csv": 0.75}


def test_integers_that_may_be_labels_or_indexes_are_refused(project):
    cases = {"p.csv": ("id,prediction\na,0\nb,1\n", "0, 1 could be labels or indexes of the classes 1, 2")}
    expect(project, cases, truth="id,label\na,1\nb,2\n", data="id: id, classes: [1, 2]")


def test_a_label_that_the_data_lacks_counts_as_wrong_with_a_warning(project):
    assert scored(project, {"p.csv": PLAIN.replace("a,cat", "a,fox")}) == {"p.csv": 0.5}
    assert (
        "it predicts labels that the data lacks, which are never right, and never positive: fox"
        in (project.run().folder / "changes/index.html").read_text()
    )


def test_leading_zeros_make_another_id(project):
    cases = {
        "both.csv": ("id,prediction\n7,dog\n007,cat\n8,dog\n", 1.0),
        "lost.csv": ("id,prediction\n7,dog\n7,cat\n8,dog\n", "that id is repeated"),
        "other.csv": ("id,prediction\n7,dog\n007,cat\n08,dog\n", "ids are compared as written, so '8' is not '08'"),
    }
    expect(project, cases, truth="id,label\n007,cat\n7,dog\n8,dog\n")


def test_ids_match_whatever_their_type(project):
    frame = pl.DataFrame({"id": [4, 3, 2, 1], "prediction": [1, 1, 1, 0]})
    for dtype in (pl.UInt8, pl.Float64, pl.String):
        frame.cast({"id": dtype}).write_parquet(project.path / f"{dtype}.parquet")
    files = dict.fromkeys(["UInt8.parquet", "Float64.parquet", "String.parquet"])
    files |= {"p.jsonl": frame.write_ndjson(), "floats.csv": frame.cast(pl.Float64).write_csv()}
    assert scored(project, files, BINARY) == dict.fromkeys(files, 0.75)


def test_without_an_id_rows_match_by_position(project):
    np.save(project.path / "labels.npy", np.array(["cat", "dog", "dog", "dog"]))
    cases = {
        "labels.npy": (None, 0.75),
        "list.json": ('["cat", "dog", "dog", "dog"]', 0.75),
        "siderius.json": ('{"row000003": "dog", "row000002": "dog", "row000001": "dog", "row000000": "cat"}', 0.75),
        "same.csv": ("id,site,prediction\na,n,cat\nb,n,dog\nc,s,dog\nd,s,dog\n", 0.75),
        "short.csv": ("prediction\ncat\n", "has 1 rows under its header and the data has 4"),
        "gap.csv": ('prediction\ncat\n""\ndog\ndog\n', "gap.csv:3: `prediction` is empty"),
        "ids.csv": (PLAIN, "ids.csv:2: `id` is `d` (and 3 more rows); the data's rows are in another order"),
        "sites.csv": ("site,prediction\nn,cat\ns,dog\nn,dog\ns,dog\n", "the data's rows are in another order"),
    }
    expect(project, cases, data="")


def test_keys_are_not_taken_for_row_numbers_when_the_data_has_them_in_another_order(project):
    files = {"p.json": '{"0": "cat", "1": "dog"}'}
    assert (
        "its keys are the data's `id`; add `id: id`" in scored(project, files, "id,label\n1,cat\n0,dog\n", "")["p.json"]
    )
    truth = '{"1": {"label": "cat"}, "0": {"label": "dog"}}'
    assert scored(project, files, truth, "", name="truth.json") == {"p.json": 0.0}


def test_probabilities_give_labels(project):
    def beside(name, values):
        shares = ["a,0.9,0.1", "b,0.2,0.8", "c,0.4,0.6", "d,0.3,0.7"]
        return f"id,proba_cat,proba_dog,{name}\n" + "".join(f"{a},{b}\n" for a, b in zip(shares, values, strict=True))

    truth = ["cat", "dog", "cat", "dog"]
    cases = {
        "one.csv": ("id,proba_dog\nd,0.7\nc,0.6\nb,0.8\na,0.1\n", 0.75),
        "note.csv": (beside("confidence", [0.9, 0.8, 0.6, 0.7]), 0.75),
        "agrees.csv": (beside("guess", ["cat", "dog", "dog", "dog"]), 0.75),
        "threshold.csv": (beside("prediction", truth), 1.0),
        "y_true.csv": (beside("y_true", truth), "`y_true` is not the most probable class in every row"),
        "label.csv": (beside("label", truth), "`label` is the truth itself"),
        "sum.csv": (beside("x", "wxyz").replace("0.2,", "0.5,"), "sum.csv:3: `proba_cat` is `0.5`; a row's proba"),
        "nan.csv": (beside("x", "wxyz").replace("0.2,", "nan,"), "nan.csv:3: `proba_cat` is `nan`"),
        "names.csv": (beside("x", "wxyz").replace("_dog", "_fox"), "needs one column of probabilities: proba_cat, pro"),
        "array.json": ('{"a": [1, 0], "b": [0, 1], "c": [0, 1], "d": [0, 1]}', "`data.classes` must list the class"),
    }
    expect(project, cases)


def test_columns_of_probabilities_follow_their_names_and_arrays_follow_classes(project):
    shares = np.array([[0.1, 0.9], [0.8, 0.2], [0.6, 0.4], [0.7, 0.3]])
    np.save(project.path / "p.npy", shares)
    loss = -np.log([0.9, 0.8, 0.4, 0.7]).mean()
    cases = {
        "p.npy": (None, loss),
        "p.json": (json.dumps(shares.tolist()), loss),
        "p.csv": ("proba_cat,proba_dog\n" + "".join(f"{cat},{dog}\n" for dog, cat in shares), loss),
        "ragged.json": ("[[1, 0], [1], [1, 0], [1, 0]]", "every row needs one score a class"),
        "null.json": ("[[1, 0], [1, null], [1, 0], [1, 0]]", "every score must be a finite number"),
    }
    expect(project, cases, data="classes: [dog, cat]", metric="log_loss")


@pytest.mark.parametrize(
    ("truth", "data", "message"),
    [
        ("id,label\n", "", "truth.csv has a header and no rows"),
        ("id,lable\na,cat\n", "", "there is no column `label`; did you mean `lable`?"),
        (TRUTH + "a,dog,n\n", "", "truth.csv:6: `id` is `a`; that id is repeated"),
        (TRUTH + "e,,n\n", "", "truth.csv:6: `label` is empty"),
        (TRUTH, "classes: [cat, fox]", "truth.csv:3: `label` is `dog` (and 1 more rows); the classes are cat, fox"),
        (BINARY + "5,NaN\n", "", "truth.csv:6: `label` is `NaN`; that looks like a missing value"),
        (TRUTH + "e,Cat,n\n", "", "truth.csv:6: `label` is `Cat`; other rows spell it `cat`"),
    ],
)
def test_broken_truth_is_named(project, truth, data, message):
    assert message in scored(project, {"p.csv": PLAIN}, truth, f"id: id, {data}")["p.csv"]


def test_labels_may_differ_in_case_alone_if_they_are_letters_or_declared(project):
    files = {"p.csv": "id,prediction\n1,a\n2,a\n"}
    assert scored(project, files, "id,label\n1,a\n2,A\n") == {"p.csv": 0.5}
    files = {"p.csv": "id,prediction\n1,us\n2,us\n"}
    assert scored(project, files, "id,label\n1,us\n2,US\n", "id: id, classes: [us, US]") == {"p.csv": 0.5}


# Ids that are packed as they are, ids at the edge of that, and ids that are hashed.
KINDS = {
    "small": st.integers(0, 40),
    "edge": st.builds(lambda bits, low: 2**bits + low, st.integers(56, 62), st.integers(-2, 2)) | st.integers(0, 3),
    "signed": st.integers(-(2**63), 2**63 - 1),
    "text": st.text("07a", min_size=1, max_size=4),
}


IDS = Table("p", pl.LazyFrame(), {"id": "id"})


def joined(index, ids):
    rows = index.rows_in(IDS, pl.Series("id", ids))
    return ids if rows is None else [ids[row] for row in rows]


@pytest.mark.parametrize("kind", [*KINDS, "colliding", "mixed", "in pieces"])
@given(data=st.data())
def test_every_path_of_the_join_is_one_to_one(kind, data):
    values = KINDS.get(kind, KINDS["text" if kind == "colliding" else "small"])
    truth = data.draw(st.lists(values, min_size=2, max_size=12, unique=True))
    ids = data.draw(st.permutations(truth) | st.just(truth))
    spot, new = data.draw(st.integers(0, len(ids) - 1)), data.draw(values.filter(lambda value: value not in truth))
    before, after = ids[:spot], ids[spot + 1 :]
    faults = [
        ("are missing", before + after),
        ("are not in the data", [*ids, new]),
        ("is repeated", [*ids, ids[spot]]),
        ("is repeated", [*before, ids[spot - 1], *after]),
        ("are missing .* are not in the data", [*before, new, *after]),
    ]
    spelled = (lambda names: list(map(str, names))) if kind == "mixed" else list
    with pytest.MonkeyPatch.context() as patch:
        if kind == "colliding":
            patch.setattr(pl.Series, "hash", lambda series: series.str.len_bytes().cast(pl.UInt64))
        if kind == "in pieces":
            patch.setattr(cores, "PIECE", 3)
        index = Index(IDS, pl.Series("id", truth))
        assert joined(index, spelled(ids)) == spelled(truth)
        for message, wrong in faults:
            with pytest.raises(EvidenceError, match=message):
                joined(index, spelled(wrong))
        with pytest.raises(EvidenceError, match="is repeated"):
            Index(IDS, pl.Series("id", [*truth, truth[spot]]))


@pytest.mark.parametrize("length", [0, 3, 4, 9, 10])
@pytest.mark.parametrize("shape", [(10,), (10, 2)])
def test_rows_that_are_gathered_in_pieces_keep_their_order(monkeypatch, shape, length):
    monkeypatch.setattr(cores, "PIECE", 3)
    rng = np.random.default_rng(0)
    values, rows = rng.random(shape), rng.permutation(10)[:length]
    assert np.array_equal(cores.gather(values, rows), values[rows])


def test_a_piece_that_fails_is_not_passed_over(monkeypatch):
    monkeypatch.setattr(cores, "PIECE", 3)
    with pytest.raises(IndexError, match="index 7 is out of bounds"):
        cores.gather(np.zeros(7), np.arange(8))


@pytest.mark.parametrize("spell", [int, str])
def test_the_join_looks_past_an_equal_start(spell):
    truth = list(map(spell, range(256)))
    index = Index(IDS, pl.Series("id", truth))
    assert joined(index, [*truth[:-2], truth[-1], truth[-2]]) == truth
    with pytest.raises(EvidenceError, match="is repeated"):
        joined(index, [*truth[:-1], truth[0]])
    with pytest.raises(EvidenceError, match=r"1 of the data's 256 ids are missing \(255\)"):
        joined(index, [*truth[:-1], spell(255 + 2**55)])


@given(st.permutations("abcdefgh"), st.sampled_from([None, "a", "z"]))
def test_ids_with_one_hash_are_still_matched_one_to_one(order, last):
    """Among ten million ids, some always share what is kept of their hashes."""
    truth, ids = pl.Series("id", list("abcdefgh")), pl.Series("id", [*order[:-1], last or order[-1]])
    table = Table("p.csv", ids.to_frame().lazy(), {"id": "id"})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pl.Series, "hash", lambda series: pl.Series([0] * len(series), dtype=pl.UInt64))
        index = Index(table, truth)
        if set(ids) == set(truth):
            rows = index.rows_in(table, ids)
            assert (ids if rows is None else ids.gather(rows)).equals(truth)
        else:
            with pytest.raises(EvidenceError, match=r"repeated|missing"):
                index.rows_in(table, ids)


@pytest.mark.parametrize("row", range(4))
def test_a_missing_id_among_shuffled_ones_is_not_taken_for_the_one_left_over(project, row):
    pl.read_csv(PLAIN.encode()).with_columns(pl.col("id").replace("dcba"[row], None)).write_parquet(
        project.path / "p.parquet"
    )
    expect(project, {"p.parquet": (None, "`id` is empty; every row needs a value")})


def test_a_near_copy_of_the_truth_is_not_taken_for_the_predictions(project):
    rival = "could hold the predictions"
    cases = {
        "stale.csv": ("id,label,model_a\na,cat,dog\nb,dog,dog\nc,cat,dog\nd,cat,cat\n", rival),
        "named.csv": ("id,label,y_pred\na,cat,0\nb,dog,0\nc,cat,0\nd,cat,9\n", rival),
        "sure.csv": ("id,label,pred_confidence\na,cat,0.5\nb,dog,1.0\nc,cat,0.7\nd,cat,0.9\n", 0.75),
    }
    expect(project, cases)
    cases = {
        "rounded.csv": ("id,label,out\na,1.23,7\nb,5.68,7\n", "is the truth itself"),
        "spread.csv": ("id,label,std\na,2.2345,1\nb,6.6789,1\n", 1),
    }
    expect(project, cases, truth="id,label\na,1.2345\nb,5.6789\n", metric="mae")


def test_an_index_or_a_renamed_column_shows_another_order(project):
    cases = {
        "index.csv": (
            ",prediction\n1,cat\n0,dog\n",
            "its index column shows that the data's rows are in another order",
        ),
        "renamed.csv": ("file,prediction\nb.png,cat\na.png,dog\n", "another order"),
        "in-step.csv": (",file,rank,prediction\n0,a.png,2,cat\n1,b.png,1,dog\n", 1),
    }
    expect(project, cases, truth="image,size,label\na.png,1,cat\nb.png,2,dog\n", data="task: classification")


def test_scores_or_junk_in_place_of_classes_name_the_cause(project):
    cases = {
        "sigmoid.csv": ("id,prediction\n1,0.1\n2,0.9\n3,0.2\n4,0.7\n", 1),
        "text.npy": ("some text, no array", "the magic string is not correct"),
    }
    expect(project, cases, truth=BINARY)


@pytest.mark.parametrize("slicing", ["where: {site: north}", "by: site"])
def test_a_slice_with_two_spellings_is_refused(project, slicing):
    project.write("truth.csv", TRUTH.replace(",n\n", ",north\n", 1).replace(",n\n", ",North\n"))
    project.write("p.csv", PLAIN)
    data = "data: {path: truth.csv, id: id, label: label}\ncandidates: {p: {predictions: p.csv}}"
    project.write("task.yaml", f"metric: {{id: accuracy, {slicing}}}\n{data}")
    run = project.run()
    assert (run.code, "truth.csv spells site both `North` and `north`" in run.text) == (1, True)
