import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import CountVectorizer

import fhat as fh
from fhat.data.text import split_words
from tests.support import said

FILLERS = "the film was plot acting quite rather story and but it felt".split()


def reviews(n, seed):
    """Each has one "good", one "bad" and one "not", which goes before one of those two."""
    random = np.random.default_rng(seed)
    liked, texts = random.random(n) < 0.5, []
    for verdict in liked:
        phrases = ["good", "not bad"] if verdict else ["not good", "bad"]
        texts.append(" ".join(random.permutation([*phrases, *random.choice(FILLERS, 6)])))
    return pd.DataFrame({"review": texts, "verdict": np.where(liked, "liked", "disliked")})


TRAIN, TEST = reviews(400, 0), reviews(400, 1)


@pytest.mark.parametrize("method", ["lasso", "neural_net"])
def test_pairs_of_words_learn_what_single_words_cannot(method):
    errors = []
    for ngrams in (1, 2):
        bag = fh.bag_of_words(TRAIN["review"], ngrams=ngrams)
        fit = getattr(fh, method)(bag, TRAIN["verdict"], cv=3)
        new = fh.bag_of_words(TEST["review"], vocabulary=fit)
        errors.append(fh.evaluate(fit, new, TEST["verdict"]).error)
    assert errors[0] > 0.4
    assert errors[1] < 0.02
    if method == "lasso":
        assert fit.coef["`not good`"] <= 0 <= fit.coef["`not bad`"]


def test_the_lstm_learns_word_order_from_raw_text_and_is_saved_with_its_words(tmp_path):
    fit = fh.lstm("verdict ~ review", TRAIN, patience=8)
    assert fh.evaluate(fit, TEST).error < 0.02
    fh.save(fit, tmp_path / "lstm.fhat")
    assert_array_equal(fh.load(tmp_path / "lstm.fhat").predict_proba(TEST), fit.predict_proba(TEST))


def test_every_way_to_pass_documents_agrees():
    calls = [
        ("verdict ~ tokens(review, 50)", TRAIN),
        ("verdict ~ .", TRAIN),
        (TRAIN, "verdict"),
        (TRAIN["review"], TRAIN["verdict"]),
        (TRAIN["review"].tolist(), TRAIN["verdict"].tolist()),
    ]
    first, *others = (
        fh.lstm(*call, epochs=1).predict_proba(list(TEST["review"])) for call in calls
    )
    for other in others:
        assert_array_equal(other, first)


def test_a_prediction_depends_on_its_own_words_alone():
    fit = fh.lstm("verdict ~ review", TRAIN, epochs=2)
    texts = ["not good", "", "zebra " * 150 + "not bad", None, "NOT, good!", "okapi", "zebra"]
    together = fit.predict_proba({"review": texts}).to_numpy()
    for row in (0, 1, 2):
        assert_allclose(fit.predict_proba([texts[row]]).iloc[0], together[row], atol=1e-6)
    assert np.isnan(together[3]).all()
    assert_allclose(fit.predict_proba("not good").iloc[0], together[0], atol=1e-6)
    assert_allclose(together[[4, 5]], together[[0, 6]], atol=1e-6)


def test_the_vocabulary_is_the_commonest_words_of_the_training_rows():
    texts, labels = ["a a a b b c c once"] + ["a b"] * 5, [0, 1] * 3
    assert "embedding of 3 words" in said(fh.lstm(texts, labels, epochs=1))
    assert "embedding of 2 words" in said(fh.lstm(texts, labels, epochs=1, words=2))


def test_numbered_tokens_may_be_padded_at_either_end_or_have_0_as_a_token():
    tokens, labels = np.random.default_rng(0).integers(1, 5, (40, 6)), np.arange(40) % 2
    before, after = np.pad(tokens, [(0, 0), (3, 0)]), np.pad(tokens, [(0, 0), (0, 3)])
    fit = fh.lstm(before, labels, epochs=1)
    assert_array_equal(fit.predict_proba(after), fit.predict_proba(before))
    assert_array_equal(fh.lstm(tokens - 1, labels, epochs=1).predict_proba(), fit.predict_proba())


def test_what_is_not_a_document_is_refused():
    with pytest.raises(fh.UnsuitableError, match="one column of documents"):
        fh.lstm(np.full((4, 3), 0.5), ["a", "b"] * 2)
    with pytest.raises(fh.UnsuitableError, match="No word occurs twice"):
        fh.lstm(["w", "x", "y", "z"], ["a", "b"] * 2, epochs=1)


@given(st.text("aB_1' \n.-\x1c", max_size=12))
def test_plain_text_splits_as_any_other_does(text):
    assert [*split_words(text), "é"] == split_words(f"{text} é")


def test_a_bag_is_that_of_count_vectorizer():
    peer = CountVectorizer(ngram_range=(1, 3)).fit(TRAIN["review"])
    bag = fh.bag_of_words(TRAIN["review"], ngrams=3, counts=True)
    assert [name[1:] for name in bag.columns] == list(peer.get_feature_names_out())
    new = fh.bag_of_words(TEST["review"], vocabulary=bag)
    assert_array_equal(new.matrix.toarray(), peer.transform(TEST["review"]).toarray())


def test_a_bag_counted_by_hand():
    texts = pd.Series(["Don\u2019t stop, don't", "STOP größe 年齢", ""], index=[7, 8, 9])
    bag = fh.bag_of_words(texts, counts=True)
    assert bag.columns == ("#don't", "#grösse", "#stop", "#年齢")
    assert bag.matrix.toarray().tolist() == [[2, 0, 1, 0], [0, 1, 1, 1], [0, 0, 0, 0]]
    assert fh.bag_of_words(texts, words=2).columns == ("don't", "stop")
    again = fh.bag_of_words("stop stop now", vocabulary=bag)
    assert again.matrix.toarray().tolist() == [[0, 0, 2, 0]]
    assert list(bag[texts != ""].index) == [7, 8]
    assert "3 documents by 4 terms; 41.7%" in said(bag)
    assert bag.plot().axes[0].get_yticklabels()[0].get_text() == "#stop"


def test_new_documents_with_another_vocabulary_are_refused_not_misread():
    labels = pd.Series([1.0, 2.0, 3.0], name="rating")
    fit = fh.neural_net(fh.bag_of_words(["rating good", "y bad", "good"]), labels, epochs=1)
    with pytest.raises(fh.DataError, match="no column `bad`"):
        fit.predict(fh.bag_of_words(["four quite different words"]))


def test_bad_requests_for_a_bag():
    with pytest.raises(fh.DataError, match="row 2 is missing"):
        fh.bag_of_words(["a", None])
    with pytest.raises(fh.DataError, match="no words"):
        fh.bag_of_words(["...", ""])
    with pytest.raises(fh.DataError, match="2 columns"):
        fh.bag_of_words(TRAIN)
    with pytest.raises(fh.SettingError, match="repeated term"):
        fh.bag_of_words(["a"], vocabulary=["a", "A"])
