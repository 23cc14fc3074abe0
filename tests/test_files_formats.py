"""TIFF, R, Parquet and MATLAB's objects, each written by its own library."""

import gzip
import json
import struct
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageOps
from scipy.io import savemat

from gpucorcon.cli import main
from gpucorcon.errors import BackendError, InputError, TooLargeError
from gpucorcon.files import load

imagecodecs = pytest.importorskip("imagecodecs")
matio = pytest.importorskip("matio")
if pd.__version__.startswith("2."):
    pd.reset_option("future.infer_string")  # mat-io turned it on for every test
rdata = pytest.importorskip("rdata")
tifffile = pytest.importorskip("tifffile")
xarray = pytest.importorskip("xarray")
zarr = pytest.importorskip("zarr")
pytest.importorskip("pyarrow")

X = np.random.default_rng(0).normal(size=(3, 3, 3))
NAMES, EM, EX = ["lake", "sea", "bog"], [300.0, 310.0, 320.0], [240.0, 250.0, 260.0]
COUNTS = np.random.default_rng(1).integers(0, 2**16, (2, 5, 3, 6, 7), dtype=np.uint16)  # TZCYX
INDEX = pd.MultiIndex.from_product([NAMES, EM, EX], names=["sample", "em", "ex"])
LONG = pd.Series(X.ravel(), INDEX, name="height").reset_index()


def check(x, data=X):
    np.testing.assert_array_equal(x.data, data, strict=True)
    assert [axis.values.tolist() for axis in x.axes] == [NAMES, EM, EX]


@pytest.mark.parametrize("kind", ["imagej", "ome"])
def test_hyperstacks_keep_their_modes(tmp_path, kind):
    tifffile.imwrite(tmp_path / "x.tif", COUNTS, metadata={"axes": "TZCYX"}, **{kind: True})
    x = load(tmp_path / "x.tif")
    np.testing.assert_array_equal(x.data, COUNTS.transpose(3, 4, 2, 1, 0), strict=True)
    assert [axis.name for axis in x.axes] == ["row", "column", "channel", "slice", "frame"]


@pytest.mark.parametrize(
    "options",
    [
        {"photometric": "rgb", "planarconfig": "separate"},
        {"photometric": "rgb", "planarconfig": "contig", "compression": "lzw"},
        {"photometric": "minisblack", "planarconfig": "contig"},
        {"photometric": "miniswhite"},
        {"photometric": "palette", "colormap": np.ones((3, 2**16), np.uint16)},
    ],
    ids=lambda options: options["photometric"],
)
def test_tiff_values_are_as_stored(tmp_path, options):
    expected = COUNTS[0, 0].transpose(1, 2, 0)
    stored = expected if options.get("planarconfig") == "contig" else COUNTS[0, 0]
    tifffile.imwrite(tmp_path / "x.tif", stored, metadata=None, **options)
    np.testing.assert_array_equal(load(tmp_path / "x.tif").data, expected, strict=True)


def test_the_tucker_command_draws_sixteen_bits_of_colour(tmp_path):
    tifffile.imwrite(tmp_path / "x.tif", COUNTS[0, 0].transpose(1, 2, 0), photometric="rgb")
    assert main(["tucker", str(tmp_path / "x.tif"), "--ranks", "3", "--out", str(tmp_path)]) == 0
    assert Image.open(tmp_path / "approximation_3x3x3.png").size == (7, 6)


def test_png_keeps_sixteen_bits_of_colour(tmp_path):
    pixels = COUNTS[0, 0].transpose(1, 2, 0).copy()
    (tmp_path / "x.png").write_bytes(imagecodecs.png_encode(pixels))
    np.testing.assert_array_equal(load(tmp_path / "x.png").data, pixels, strict=True)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_tiffs_are_upright(tmp_path, orientation):
    pixels = COUNTS[0, 0, 0].astype(np.uint8)
    tifffile.imwrite(tmp_path / "x.tif", pixels, extratags=[(274, "H", 1, orientation)])
    image = Image.fromarray(pixels)
    image.getexif()[274] = orientation
    expected = np.array(ImageOps.exif_transpose(image))
    np.testing.assert_array_equal(load(tmp_path / "x.tif").data[..., 0], expected)


def test_pages_written_one_by_one_and_other_images(tmp_path):
    path = tmp_path / "x.tif"
    for page in COUNTS[0, 0]:
        tifffile.imwrite(path, page, append=True)
    tifffile.imwrite(path, page[:2, :2], append=True, subfiletype=1)  # a thumbnail
    np.testing.assert_array_equal(load(path), COUNTS[0, 0].transpose(1, 2, 0))
    tifffile.imwrite(path, page[:4], append=True)
    with pytest.raises(InputError, match=r"3 \(4x7\) with variable="):
        load(path)
    np.testing.assert_array_equal(load(path, variable="3").data[..., 0], page[:4])


@pytest.mark.parametrize("kind", [{"imagej": True}, {"ome": True}, {}, {"metadata": None}], ids=str)
def test_a_cut_tiff_is_refused_or_whole(tmp_path, kind):
    path = tmp_path / "x.tif"
    tifffile.imwrite(path, COUNTS[0, :, 0], **kind)
    content, whole = path.read_bytes(), load(path).data
    for keep in range(5, len(content) - 20, 37):
        path.write_bytes(content[:keep])
        try:
            found = load(path)
        except InputError:
            continue
        np.testing.assert_array_equal(found, whole)


def test_r_arrays(tmp_path):
    labels = {"sample": NAMES, "em": [f"{em:g}" for em in EM], "ex": [f"{ex:g}" for ex in EX]}
    labels = {name: np.array(values) for name, values in labels.items()}

    def saved(dimnames):
        converter = rdata.conversion.ConverterFromPythonToR()
        data = rdata.conversion.convert_python_to_r_data(X)
        attributes = {"dim": np.int32(X.shape), "dimnames": dimnames}
        data.object.attributes = converter.convert_to_r_attributes(attributes)
        rdata.unparser.unparse_file(tmp_path / "x.rds", data)
        return load(tmp_path / "x.rds")

    check(saved(labels))
    check(saved(list(labels.values())))
    assert [axis.name for axis in saved(labels).axes] == list(labels)
    partly = saved(labels | {"em": None})
    assert (partly.axes[1].values, partly.axes[2].values.tolist()) == (None, EX)
    whole = np.ma.masked_greater((10 * X).astype(np.int32), 5)
    rdata.write_rda(tmp_path / "x.RData", {"a": X, "fit": {"counts": whole, "note": "text"}})
    with pytest.raises(InputError, match=r"a \(3x3x3\), fit/counts \(3x3x3\)"):
        load(tmp_path / "x.RData")
    found = load(tmp_path / "x.RData", variable="fit/counts")
    np.testing.assert_array_equal(found, whole.astype(float).filled(np.nan))


def test_r_frames_and_lists_of_eems(tmp_path):
    rdata.write_rds(tmp_path / "x.rds", LONG.astype({"sample": "category"}))
    check(load(tmp_path / "x.rds"))
    check(load(tmp_path / "x.rds", modes="sample,em,ex", variable="height"))
    axes = {"em": np.array(EM), "ex": np.array(EX)}
    eems = [{"sample": name, "x": matrix, **axes} for name, matrix in zip(NAMES, X, strict=True)]
    rdata.write_rda(tmp_path / "x.rda", {"eem_list": eems})
    check(load(tmp_path / "x.rda"))


def test_parquet(tmp_path):
    path = tmp_path / "x.parquet"
    wide = LONG.pivot(index=["sample", "em"], columns="ex", values="height").loc[NAMES]
    for frame in (
        LONG,
        LONG.convert_dtypes(),
        LONG.set_index(INDEX.names),
        wide.rename(columns=str),
    ):
        frame.to_parquet(path)
        check(load(path))
    LONG[LONG["height"] > -1].to_parquet(path)  # with what is left of the row numbers
    check(load(path), np.where(X > -1, X, np.nan))
    LONG.assign(em=LONG["em"].mask(LONG.index == 4)).to_parquet(path)
    with pytest.raises(InputError, match="line 5 has no 'em'"):
        load(path)


def dreem(filelist):
    """All modes have one length, and other vectors and arrays stand beside the data."""
    axes = {"Em": np.c_[EM], "Ex": np.c_[EX], "absWave": np.c_[EX] + 1, "i": np.c_[[1.0, 2, 3]]}
    return {"X": X, "XBlank": 0 * X, "filelist": filelist, **axes}


def test_dreem_struct(tmp_path):
    fields = dreem(np.array(NAMES, dtype=object))
    savemat(tmp_path / "x.mat", {"DS": fields | {"Split": fields}})
    check(load(tmp_path / "x.mat"))
    check(load(tmp_path / "x.mat", variable="DS"))
    check(load(tmp_path / "x.mat", variable="DS.XBlank"), 0 * X)


@pytest.mark.parametrize("version", ["v7", "v7.3"])
@pytest.mark.parametrize("strings", [False, True])
def test_dreem_object(tmp_path, monkeypatch, version, strings):
    path = tmp_path / "x.mat"
    cell = np.array([[np.array([name]), 0] for name in NAMES], dtype=object)[:, :1]
    fields = dreem(np.array(NAMES, dtype="T") if strings else cell)
    objects = {
        "samples": matio.utils.MatlabOpaque(fields | {"metadata": LONG[["em"]]}, "drEEMdataset"),
        "other": matio.utils.MatlabOpaque({"n": np.ones((1, 1))}, "settings"),
    }
    matio.save_to_mat(path, objects, version=version)
    check(load(path))
    matio.save_to_mat(tmp_path / "y.mat", {"Y": X, "other": objects["other"]}, version=version)
    monkeypatch.setitem(sys.modules, "matio", None)
    np.testing.assert_array_equal(load(tmp_path / "y.mat"), X)
    with pytest.raises(BackendError, match=r"pip install mat-io$"):
        load(path)


def test_names_win_over_a_running_number(tmp_path):
    np.savez(tmp_path / "x.npz", x=np.ones((3, 4, 5)), i=[1, 2, 3], who=NAMES)
    assert load(tmp_path / "x.npz").axes[0].values.tolist() == NAMES


@pytest.mark.parametrize(
    ("name", "module"),
    [
        ("x.tif", "tifffile"),
        ("x.rds", "rdata"),
        ("x.xlsx", "openpyxl"),
        ("x.pq", "pyarrow.parquet"),
    ],
)
def test_a_missing_package_names_the_install_command(tmp_path, monkeypatch, name, module):
    (tmp_path / name).write_text("anything")
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(BackendError, match=f"pip install {module.partition('.')[0]}$"):
        load(tmp_path / name)


def test_huge_declared_sizes_are_refused(tmp_path):
    tifffile.imwrite(tmp_path / "x.tif", COUNTS[0, 0, 0], metadata=None, compression="zlib")
    with tifffile.TiffFile(tmp_path / "x.tif", mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            file.pages[0].tags[tag].overwrite(10**7, dtype=4)

    # R stores 1:n as its length, start and step.
    def symbol(name):
        return struct.pack(">3i", 1, 0x40009, len(name)) + name

    pair, nil = struct.pack(">i", 2), struct.pack(">i", 254)
    kind = pair + symbol(b"compact_realseq") + pair + symbol(b"base") + pair
    kind += struct.pack(">3i", 13, 1, 14) + nil
    start = b"X\n" + struct.pack(">4i", 3, 0x40400, 0x30500, 5) + b"UTF-8" + struct.pack(">i", 238)
    sequence = start + kind + struct.pack(">2i3d", 14, 3, 1e12, 1, 1) + nil
    (tmp_path / "x.rds").write_bytes(gzip.compress(sequence))

    group = zarr.open_group(tmp_path / "x.zarr", mode="w")
    group.create_array("x", shape=(10**12, 2, 3), dtype=float)
    group.create_array("time", shape=(10**12,), dtype=float)
    for name in ("x.tif", "x.rds", "x.zarr"):
        with pytest.raises(TooLargeError, match="declares 10000000"):
            load(tmp_path / name)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_zarr_pickles_are_found_wherever_they_would_be_read(tmp_path, monkeypatch):
    path = tmp_path / "x.zarr"
    data = xarray.DataArray(X, {"em": EM}, ("sample", "em", "ex"), name="x")
    data.to_dataset().to_zarr(path, zarr_format=2, consolidated=True)
    metadata = json.loads((path / "em/.zarray").read_text()) | {"compressor": {"id": "pickle"}}
    (path / "em/.zarray").write_text(json.dumps(metadata))  # the consolidated copy hides it
    for store in (path, path / "x"):
        with pytest.raises(InputError, match="pickle"):
            load(store)
    monkeypatch.setattr(zarr, "__version__", "3.0.10")
    with pytest.raises(BackendError, match=r"zarr>=3\.1"):
        load(path)


def test_a_tiffs_channels_are_called_red_only_if_they_are(tmp_path):
    tifffile = pytest.importorskip("tifffile")
    pixels = np.arange(60, dtype="u1").reshape(5, 4, 3)
    tifffile.imwrite(tmp_path / "x.tif", pixels, photometric="ycbcr")
    x = load(tmp_path / "x.tif")
    np.testing.assert_equal(x.data, pixels)
    assert x.axes[2].values is None
