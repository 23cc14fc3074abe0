"""A model of counts beside other data: later logs, empty slices, and tensors too large to fill."""

import numpy as np
import pytest
from scipy.sparse import coo_array

import gpucorcon
from gpucorcon import InputError, TooLargeError, parafac, select_rank, split_half

LOG = gpucorcon.datasets.messages()
EARLIER, FEW = LOG[LOG.time < "2024-01-26"], LOG[LOG.time >= "2024-01-26"].iloc[:20]


def counted(log):
    return gpucorcon.load(log, count=True, period="day")


def fit(x, rank, loss="poisson", **options):
    return parafac(x, rank, loss=loss, starts=2, rng=0, **options)


def planted(shape=(14, 12, 8)):
    rng = np.random.default_rng(0)
    factors = [rng.gamma(0.4, 1, (length, 3)) for length in shape]
    return rng.poisson(3 * np.einsum("ir,jr,kr->ijk", *factors)).astype(float)


def likeliest_scores(model, log):
    """Expectation-maximisation on the rows of the log whose names the model has."""
    senders, receivers = (
        dict(zip(model.axes[n].values, model.factors[n], strict=True)) for n in (0, 1)
    )
    pairs = zip(log.sender, log.receiver, strict=True)
    rows = np.array([senders[a] * receivers[b] for a, b in pairs if a in senders])
    exposure, scores = model.factors[0].sum(0) * model.factors[1].sum(0), np.ones(model.rank)
    for _ in range(1000):
        scores = scores * (rows / (rows @ scores)[:, None]).sum(0) / exposure
    return scores[None]


@pytest.fixture(scope="module")
def model():
    return fit(counted(EARLIER), 5)


def test_one_day_without_its_mode_may_lack_names(model):
    for day in (counted(FEW)[:, :, 0], gpucorcon.load(FEW[["sender", "receiver"]], count=True)):
        scores = model.predict(day, "time")
        np.testing.assert_allclose(scores, likeliest_scores(model, FEW), atol=0.01)


@pytest.mark.filterwarnings("error")
def test_names_cut_from_the_models_data_are_cut_from_later_logs():
    x, robot = counted(EARLIER), FEW.sender.iloc[0]
    without_robot, some = fit(x.drop(robot, "sender"), 5), fit(x[:12], 4)
    for found, later in (
        (without_robot, counted(FEW)),
        (without_robot, counted(FEW).drop(robot, "sender")),
        (some, counted(FEW)),
        (some, some.prepare(counted(FEW), "time")),
    ):
        scores = found.predict(later, "time")
        np.testing.assert_allclose(scores, likeliest_scores(found, FEW), atol=0.01)


def test_a_name_cut_from_the_later_log_alone_is_not_taken_for_quiet(model):
    with pytest.raises(InputError, match="sender has 48 values"):
        model.predict(counted(FEW).drop(FEW.sender.iloc[0], "sender"), "time")


def test_new_dates_are_pointed_to_their_mode(model):
    with pytest.raises(InputError, match="give time as their mode"):
        model.predict(counted(FEW))


@pytest.mark.filterwarnings("ignore:.* wholly missing")
@pytest.mark.parametrize("loss", ["poisson", "squares"])
def test_events_where_the_model_has_no_loadings_count_for_nothing(loss):
    x = planted()
    gaps = x.copy()
    gaps[:, 4] = np.nan
    found = fit(gaps, 3, loss)
    x[:, 4] += 5
    np.testing.assert_allclose(found.predict(coo_array(x)), found.scores, atol=0.01)


@pytest.mark.parametrize("loss", ["poisson", "squares"])
def test_a_slice_without_events_scores_zero(loss):
    scores = fit(planted(), 3, loss).predict(coo_array((2, 12, 8)))
    np.testing.assert_allclose(scores, np.zeros((2, 3)), atol=1e-9)


@pytest.mark.parametrize("loss", ["poisson", "squares"])
def test_empty_slices_make_no_outliers_of_the_others(loss):
    x = planted((30, 12, 8))
    x = x[x.any(axis=(1, 2))]
    padded = coo_array(np.concatenate([x, np.zeros((200, 12, 8))]))
    alone, among = (fit(each, 3, loss).influence(each)[0] for each in (x, padded))
    assert among.outliers == alone.outliers
    assert among.rms_limit == pytest.approx(alone.rms_limit, rel=0.01)
    assert among.leverage_limit == pytest.approx(alone.leverage_limit)
    found = select_rank(padded, loss=loss, max_rank=3, starts=2, rng=0)
    assert not any("Outlying" in caution for caution in found.cautions)


def test_a_huge_sparse_tensor_is_never_filled():
    places = np.array([5, 5, 7, 7]), np.array([1, 2, 1, 2]), np.array([0, 1, 1, 0])
    x = coo_array((np.array([4.0, 3, 2, 5]), places), shape=(200_000, 200_000, 2))
    found = parafac(x, 1, loss="poisson", starts=1, max_iter=5, rng=0)
    day = coo_array((x.data[1:3], (places[0][1:3], places[1][1:3])), shape=x.shape[:2])
    expected = found.factors[2][1:] * found.weights
    np.testing.assert_allclose(found.predict(day, 2), expected, rtol=1e-4)
    with pytest.raises(TooLargeError, match="rows of the factors"):
        found.reconstruct()


@pytest.mark.parametrize("options", [{}, {"sample_mode": 1}, {"groups": [0, 1] * 7}])
def test_split_half_asks_which_model_of_sparse_counts_is_meant(options):
    with pytest.raises(InputError, match='loss="poisson" or loss="squares"'):
        split_half(planted(), 2, **options)
    assert split_half(planted(), 2, loss="squares", splits=1, rng=0, **options).halves is not None


@pytest.mark.parametrize(("where", "rate"), [((5, 9, 5), 1e7), ((5, 9), 1e4)])
def test_a_flood_between_two_names_takes_one_component_and_no_more(model, where, rate):
    x = counted(EARLIER).data.toarray()
    x[where] = np.random.default_rng(0).poisson(rate, x[where].shape)
    found = parafac(x, 6, loss="poisson", starts=3, rng=0)
    assert (model.factors[1].T @ found.factors[1][:, 1:]).max(axis=1).min() > 0.95
    assert found.weights[1] < 100
