"""The binary formats, each written by its own library."""

import pickle
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import basic_indices
from PIL import Image
from scipy.io import loadmat, savemat
from scipy.io.matlab import MatlabObject
from scipy.sparse import coo_array, save_npz

from gpucorcon.errors import BackendError, InputError
from gpucorcon.files import common, is_image, load
from gpucorcon.labels import LazyArray

h5py = pytest.importorskip("h5py")
hdf5storage = pytest.importorskip("hdf5storage")
netCDF4 = pytest.importorskip("netCDF4")
xarray = pytest.importorskip("xarray")
zarr = pytest.importorskip("zarr")

X = np.random.default_rng(0).normal(size=(4, 5, 6))
EM = np.linspace(300, 340, 5)


def write_hdf5(path, arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


def write_zarr(path, arrays):
    group = zarr.open_group(path, mode="w")
    for name, array in arrays.items():
        group.create_array(name, data=array)


def write_netcdf(path, arrays, **options):
    def dims(array):
        return ["EmAx" if size == 5 else f"n{size}" for size in array.shape]

    xarray.Dataset({name: (dims(a), a) for name, a in arrays.items()}).to_netcdf(path, **options)


def write_mat73(path, arrays):
    hdf5storage.savemat(str(path), arrays, store_python_metadata=False)


WRITERS = {
    "x.npy": lambda path, arrays: np.save(path, arrays["X"]),
    "fortran.npy": lambda path, arrays: np.save(path, np.asfortranarray(arrays["X"])),
    "x.npz": lambda path, arrays: np.savez(path, **arrays),
    "v5.mat": savemat,
    "v73.mat": write_mat73,
    "x.h5": write_hdf5,
    "x.nc": lambda path, arrays: write_netcdf(path, arrays, engine="netcdf4"),
    "classic.nc": lambda path, arrays: write_netcdf(path, arrays, engine="scipy"),
    "x.zarr": write_zarr,
}
CONTAINERS = [name for name in WRITERS if not name.endswith(".npy")]
LAZY = [name for name in WRITERS if name not in ("x.npz", "v5.mat")]


@pytest.fixture
def save(tmp_path):
    def save(name, **arrays):
        WRITERS[name](tmp_path / name, arrays)
        return tmp_path / name

    return save


@pytest.fixture
def on_disk(monkeypatch):
    monkeypatch.setattr(common, "IN_MEMORY_BYTES", 400)


@pytest.mark.parametrize("name", WRITERS)
def test_round_trip_with_an_upper_case_extension(save, tmp_path, name):
    path = save(name, X=X, EmAx=EM, response=np.array([3.0, 1, 4, 2]))
    x = load(path.rename(tmp_path / name.upper()))
    np.testing.assert_array_equal(x.data, X, strict=True)
    assert isinstance(x.data, np.ndarray)
    assert x.source == str(tmp_path / name.upper())
    if name in CONTAINERS:
        assert (x.axes[0].values, x.axes[1].name) == (None, "EmAx")
        np.testing.assert_array_equal(x.axes[1].values, EM)


@pytest.mark.parametrize("name", LAZY)
def test_large_arrays_stay_on_disk_and_pickle_by_path(save, on_disk, monkeypatch, tmp_path, name):
    save(name, X=X)
    monkeypatch.chdir(tmp_path)
    pickled = pickle.dumps(load(name)[1:].data)
    monkeypatch.chdir(tmp_path.parent)
    lazy = pickle.loads(pickled)
    assert len(pickled) < X[1:].nbytes
    assert (type(lazy), lazy.shape, lazy.dtype, lazy.ndim) == (LazyArray, (3, 5, 6), X.dtype, 3)
    assert lazy.order == ("F" if name in ("fortran.npy", "v73.mat") else "C")
    np.testing.assert_array_equal(np.asarray(lazy), X[1:])

    @given(basic_indices(lazy.shape))
    def reads_like_numpy(key):
        np.testing.assert_array_equal(lazy[key], X[1:][key], strict=True)

    reads_like_numpy()


@pytest.mark.parametrize("name", CONTAINERS)
def test_several_candidates_are_listed(save, name):
    path = save(name, X=X, Y=2 * X)
    with pytest.raises(InputError, match=r"X \(4x5x6\), Y \(4x5x6\) with variable= \(--variable\)"):
        load(path)
    with pytest.raises(InputError, match=r"no numeric variable 'Z'; it holds X \(4x5x6\)"):
        load(path, variable="Z")
    np.testing.assert_array_equal(load(path, variable="Y"), 2 * X)


@pytest.mark.parametrize("name", [name for name in WRITERS if name != "x.zarr"])
@pytest.mark.parametrize("keep", [0, 20, 500, -9])
def test_truncated_files_are_named(save, name, keep):
    path = save(name, X=X)
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(InputError) as caught:
        load(path)
    assert str(caught.value).startswith(str(path))
    assert "\n" not in str(caught.value)


def test_damage_met_in_a_later_read_is_named(save, on_disk):
    path = save("x.h5", X=X)
    x = load(path)
    path.write_bytes(b"gone")
    with pytest.raises(InputError, match=r"x\.h5: cannot be read"):
        x.data[0]


@pytest.mark.parametrize(
    ("name", "package"),
    [("x.h5", "h5py"), ("v73.mat", "h5py"), ("x.nc", "netCDF4"), ("x.zarr", "zarr")],
)
def test_a_missing_package_names_the_install_command(save, monkeypatch, name, package):
    path = save(name, X=X)
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(BackendError, match=f"pip install {package}$"):
        load(path)


def test_wrong_paths_and_options(save, tmp_path):
    (tmp_path / "x.docx").write_text("?")
    with pytest.raises(InputError, match="unknown format"):
        load(tmp_path / "x.docx")
    with pytest.raises(InputError, match="no such file"):
        load(tmp_path / "absent.npy")
    with pytest.raises(InputError, match=r"--variable\) does not apply"):
        load(save("x.npy", X=X), variable="X")
    with pytest.raises(InputError, match="not numbers"):
        load(save("x.npy", X=X.astype(str)))


def test_npy_is_mapped_read_only(save):
    data = load(save("x.npy", X=X)).data
    assert isinstance(data, np.memmap)
    assert not data.flags.writeable


def test_pickles_are_never_loaded(save, tmp_path):
    objects = np.array([{}], dtype=object)
    with pytest.raises(InputError, match="pickled"):
        load(save("x.npy", X=objects))
    np.testing.assert_array_equal(load(save("x.npz", X=X, notes=objects)), X)
    codec = pytest.importorskip("numcodecs").Pickle()
    zarr.create_array(tmp_path / "p", shape=(2, 2, 2), dtype=float, filters=[codec], zarr_format=2)
    with pytest.raises(InputError, match="pickle"):
        load(tmp_path / "p")


def test_sparse_npz(tmp_path):
    save_npz(tmp_path / "x.npz", coo_array(X * (X > 1)))
    np.testing.assert_array_equal(load(tmp_path / "x.npz").data.toarray(), X * (X > 1))


def test_npz_of_pydata_sparse(tmp_path):
    import sparse

    compressed = sparse.GCXS(X * (X > 1))
    sparse.save_npz(tmp_path / "x.npz", compressed)
    with pytest.raises(InputError, match="tocoo"):
        load(tmp_path / "x.npz")
    sparse.save_npz(tmp_path / "x.npz", compressed.tocoo())
    np.testing.assert_array_equal(load(tmp_path / "x.npz").data.toarray(), X * (X > 1))


def test_an_axis_that_could_belong_to_two_modes_or_has_a_rival_is_left_off(save):
    x = load(save("x.npz", X=np.ones((5, 5, 4)), Em=EM, a=np.arange(4), b=np.arange(4) + 1))
    assert [axis.values for axis in x.axes] == [None] * 3


def test_hdf5_groups_chunks_and_dimension_scales(tmp_path, on_disk):
    with h5py.File(tmp_path / "x.h5", "w") as file:
        data = file.create_dataset("run/x", data=X, chunks=(2, 5, 3))
        file["scales/em"], file["run/who"] = EM[[1, 0, 2, 4, 3]], list("abcd")
        file["scales/em"].attrs["units"] = "nm"
        data.dims[1].attach_scale(file["scales/em"])
        data.dims[2].label = "time"
    x = load(tmp_path / "x.h5", variable="/run/x")
    assert [axis.title for axis in x.axes] == ["who", "em (nm)", "time"]
    assert (x.axes[0].values.tolist(), x.axes[1].values[0]) == (list("abcd"), EM[1])
    assert x.data.chunks == (2, 5, 3)


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("name", ["x.nc", "classic.nc", "netcdf.h5", "2.zarr", "3.zarr"])
def test_xarray_fill_values_packing_and_coordinates(tmp_path, name):
    holed = np.where(X > 1, np.nan, X.round(2))
    coords = {"sample": ["a", "bb", "c", "d"], "em": ("em", EM, {"units": "nm"})}
    data = xarray.DataArray(holed, dims=("sample", "em", "ex"), coords=coords, name="x")
    data.encoding = {"dtype": "int16", "scale_factor": 0.01, "_FillValue": -9999}
    if name.endswith(".zarr"):
        data.to_dataset().to_zarr(tmp_path / name, zarr_format=int(name[0]))
        np.testing.assert_allclose(load(tmp_path / name / "x"), holed)
    else:
        data.to_netcdf(tmp_path / name, engine="scipy" if name == "classic.nc" else "netcdf4")
    x = load(tmp_path / name)
    np.testing.assert_allclose(x, holed)
    assert [axis.title for axis in x.axes] == ["sample", "em (nm)", "ex"]
    assert (x.axes[0].values.tolist(), x.axes[2].values) == (coords["sample"], None)


def test_netcdf_unwritten_entries_are_missing_but_255_is_a_byte(tmp_path):
    with netCDF4.Dataset(tmp_path / "x.nc", "w") as file:
        file.createDimension("n", 2)
        file.createVariable("run/floats", "f4", ("n",) * 3)[0] = 1
        file.createVariable("bytes", "u1", ("n",) * 3)[:] = 255
    floats = load(tmp_path / "x.nc", variable="run/floats").data
    np.testing.assert_array_equal(floats[:, 0, 0], np.float32([1, np.nan]), strict=True)
    assert (load(tmp_path / "x.nc", variable="bytes").data == 255).all()


@pytest.mark.parametrize("name", ["v5.mat", "v73.mat"])
@pytest.mark.parametrize("shape", [(4, 5, 6), (4, 5, 3, 2)])
def test_unfolded_matlab_array(save, on_disk, name, shape):
    tensor = X.reshape(shape)
    # Each further mode sets the slabs of the ones before it side by side.
    slabs = [tensor[:, :, *index[::-1]] for index in np.ndindex(shape[:1:-1])]
    x = load(save(name, X=np.hstack(slabs), DimX=np.array(shape, float), A=np.ones((4, 2))))
    assert isinstance(x.data, LazyArray) == (name == "v73.mat")
    np.testing.assert_array_equal(x, tensor)
    np.testing.assert_array_equal(x[1:, ::2, 1], tensor[1:, ::2, 1])
    assert all(axis.values is None for axis in x.axes)


def test_dimx_that_does_not_fit(save):
    with pytest.raises(InputError, match="X is 30x4, but its Dim variable says 4x5x6"):
        load(save("v5.mat", X=np.ones((30, 4)), DimX=[4, 5, 6]))


def cell(*rows):
    array = np.empty((len(rows), len(rows[0])), dtype=object)
    for i, j in np.ndindex(array.shape):
        array[i, j] = rows[i][j]
    return array


@pytest.mark.parametrize("kind", ["struct", "object", "v73"])
@pytest.mark.parametrize("field", ["includ", "include"])
def test_dataset(save, on_disk, kind, field):
    none = np.empty((0, 0))
    fields = {
        "data": X,
        field: cell([np.array([1.0, 2, 4])], [np.array([2.0, 5])], [np.arange(1.0, 7)]),
        "axisscale": cell([np.arange(4.0), ""], [EM, "nm"], [none, ""]),
        "label": cell([cell(["a"], ["bb"], ["c"], ["d"]), "code"], [none, ""], [none, ""]),
        "title": cell([""], ["emission"], [""]),
    }
    if kind == "object":
        record = np.array([tuple(fields.values())], dtype=[(name, object) for name in fields])
        fields = MatlabObject(record, "dataset")
    x = load(save("v73.mat" if kind == "v73" else "v5.mat", EEM=fields))
    assert isinstance(x.data, LazyArray) == (kind == "v73")
    np.testing.assert_array_equal(x, X[[0, 1, 3]][:, [1, 4]])
    assert [axis.title for axis in x.axes] == ["code", "emission (nm)", "mode 2"]
    assert (x.axes[0].values.tolist(), x.axes[1].values.tolist()) == (["a", "bb", "d"], [310, 340])


@pytest.mark.parametrize("name", ["v5.mat", "v73.mat"])
def test_struct_fields_and_sptensor(save, name):
    sparse = {"subs": np.array([[1.0, 2, 3], [2, 1, 1]]), "vals": np.array([[5.0], [6]])}
    eem = {"X": X, "Em": EM, "files": cell(["a", "b", "c", "d"])}
    path = save(name, run={"eem": eem}, S={**sparse, "size": np.array([2.0, 3, 4])})
    x = load(path, variable="run.eem.X")
    np.testing.assert_array_equal(x, X)
    assert [axis.name for axis in x.axes] == ["files", "Em", "mode 2"]
    s = load(path, variable="S").data
    assert (s.shape, s.nnz, s.toarray()[0, 1, 2], s.toarray()[1, 0, 0]) == ((2, 3, 4), 2, 5, 6)


def test_real_matlab_files(data_dir):
    if not all((data_dir / name).exists() for name in ("dorrit.mat", "testset2.mat")):
        pytest.skip("needs dorrit.mat and testset2.mat")
    dorrit = load(data_dir / "dorrit.mat")
    assert dorrit.shape == (23, 432, 18)
    assert [axis.values[0] for axis in dorrit.axes] == ["PAM", 250, 230]
    # The file also holds the Tucker model from which its tensor was made.
    raw = loadmat(data_dir / "testset2.mat")
    x = np.asarray(load(data_dir / "testset2.mat"))
    projectors = [raw[name] @ np.linalg.pinv(raw[name]) for name in "ABC"]
    projected = np.einsum("ijk,ai,bj,ck->abc", x, *projectors, optimize=True)
    assert np.linalg.norm(projected) > 0.99 * np.linalg.norm(x)


PIXELS = np.random.default_rng(1).integers(0, 255, (5, 7, 4), dtype=np.uint8)


@pytest.mark.parametrize("name", ["x.PNG", "x.tif"])
@pytest.mark.parametrize(
    "pixels", [PIXELS, PIXELS[..., :3], PIXELS[..., 0], PIXELS[..., 0] * np.uint16(257)]
)
def test_images(tmp_path, name, pixels):
    Image.fromarray(pixels).save(tmp_path / name)
    assert is_image(name)
    np.testing.assert_array_equal(load(tmp_path / name), np.atleast_3d(pixels))


def test_palettes_and_opaque_alpha_give_rgb(tmp_path):
    rgb = Image.fromarray(PIXELS[..., :3])
    for image in (rgb.quantize(), rgb.convert("RGBA")):
        image.save(tmp_path / "x.png")
        np.testing.assert_array_equal(load(tmp_path / "x.png"), PIXELS[..., :3])


def test_photographs_are_upright_and_tiff_pages_are_a_mode(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # orientation: a quarter turn
    Image.fromarray(PIXELS[..., :3]).save(tmp_path / "x.jpg", exif=exif)
    assert load(tmp_path / "x.jpg").shape == (7, 5, 3)
    first, *rest = (Image.fromarray(PIXELS[..., page]) for page in range(4))
    first.save(tmp_path / "x.tiff", save_all=True, append_images=rest)
    np.testing.assert_array_equal(load(tmp_path / "x.tiff"), PIXELS)
