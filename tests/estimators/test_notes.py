"""`notes_` describes a model, and never changes an answer."""

import inspect
import json

import numpy as np
import pytest
import released
from strategies import waves

import echomote as em
from echomote.estimators.notes import FitNotes
from echomote.model import changed
from echomote.model.file import read_model_file, write_model_file

SERIES = em.mackey_glass(400)


def test_a_regressor_answers_and_saves_alike_without_its_notes(tmp_path):
    model = em.ESNRegressor(units=8).fit(SERIES)

    def answers(model):
        return [
            model.predict(SERIES),
            *model.predict_interval(SERIES),
            *model.forecast(SERIES, 3, level=0.9),
            model.evaluate(SERIES),
        ]

    before = answers(model)
    model.notes_["intervals"][3][0][0] = 99.0
    model.notes_.clear()
    em.save(model, tmp_path / "m.mote")
    for each in (model, em.load(tmp_path / "m.mote")):
        np.testing.assert_equal(answers(each), before)
    assert before[0].shape == SERIES.shape


def test_labels_keep_their_type_without_the_notes_and_a_users_own_notes_are_saved(tmp_path):
    X, y = waves()
    model = em.ESNClassifier(units=16).fit(X, y.astype(np.uint8))
    model.notes_ = {"sensor": {"serial": 7}}
    em.save(model, tmp_path / "m.mote")
    loaded = em.load(tmp_path / "m.mote")
    assert loaded.predict(X).dtype == np.uint8 and loaded.notes_["sensor"] == {"serial": 7}


@pytest.mark.parametrize("name", released.MODELS)
def test_a_stored_models_notes_keep_their_json(name, tmp_path):
    em.save(em.load(released.MODELS[name]), tmp_path / "m.mote")
    before, after = (read_model_file(path).notes for path in (released.MODELS[name], tmp_path / "m.mote"))
    assert json.dumps(after) == json.dumps(before)


@pytest.mark.parametrize(
    ("note", "message"),
    [
        ({"flat": "yes"}, r"\$.flat"),
        ({"intervals": [[[1.0]]]}, "'intervals' has the shape"),
        ({"target_mean": [0.0, 1.0]}, "target_mean"),
    ],
)
def test_a_file_with_a_wrong_note_is_refused(note, message, tmp_path):
    saved = em.ESNRegressor(units=8).fit(SERIES).saved()
    write_model_file(changed(saved, notes=saved.notes | note), tmp_path / "m.mote")
    with pytest.raises(em.InputError, match=message):
        em.load(tmp_path / "m.mote")


@pytest.mark.parametrize("name", released.MODELS)
def test_a_users_key_may_be_one_that_another_kind_of_model_uses(name, tmp_path):
    model = em.load(released.MODELS[name])
    own = dict.fromkeys({"validation", *FitNotes.__annotations__.keys() - model.notes_.keys()}, "5-fold")
    write_model_file(changed(model.saved(), notes=model.notes_ | own), tmp_path / "m.mote")
    assert em.load(tmp_path / "m.mote").notes_.items() >= own.items()


@pytest.mark.parametrize("name", released.MODELS)
def test_a_notebook_can_list_and_show_it(name):
    model = em.load(released.MODELS[name])
    assert "notes_" in dict(inspect.getmembers(model))
    assert type(model).__name__ in model._repr_html_()
