"""ROS map_server maps."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from hmmc.grid import GridFilter, compass_motion, load_map, noisy_sensor

YAML = """image: map.pgm
resolution: 0.5
origin: [-1.0, 2.0, 0.0]
negate: 0
occupied_thresh: 0.65
free_thresh: 0.196
"""
PIXELS = np.array([[255, 206, 205], [90, 89, 0]], np.uint8)
PICTURE = ["..?", "?##"]


@pytest.fixture
def load(tmp_path):
    def load(text=YAML, image=None, name="map.pgm"):
        if isinstance(image, bytes):
            (tmp_path / name).write_bytes(image)
        else:
            (image or Image.fromarray(PIXELS)).save(tmp_path / name)
        text = text if isinstance(text, bytes) else text.replace("map.pgm", name).encode()
        (tmp_path / "map.yaml").write_bytes(text)
        return load_map(tmp_path / "map.yaml")

    return load


def picture(floor):
    assert_array_equal(floor.free.astype(int) + floor.occupied + floor.unknown, 1)
    return ["".join(row) for row in np.select([floor.free, floor.occupied], [".", "#"], "?")]


@pytest.mark.parametrize(
    "text",
    [
        YAML,
        YAML.replace("\n", "\r\n\r\n"),
        YAML.encode("utf-8-sig"),
        YAML.encode("utf-16"),
        "---\n# ground floor\n" + YAML.replace("0.5", "5e-1  # metres") + "mode: Trinary\nlevel: 3",
        YAML.replace("negate: 0", "Negate: False").replace("0.5", "'0.5'"),
        YAML.replace(" [-1.0, 2.0, 0.0]", "\n- -1\n- 2\n- 0"),
    ],
)
def test_ways_to_write_the_yaml(load, text):
    floor = load(text)
    assert (picture(floor), floor.resolution, floor.origin) == (PICTURE, 0.5, (-1, 2, 0))


@pytest.mark.parametrize(
    ("image", "name"),
    [
        (b"P2\r\n# plain text\r\n3 2\r\n255\r\n255 206 205\r\n90 89 0\r\n", "map.pgm"),
        (b"P2 3 2 1000 1000 805 803 351 349 0", "map.pgm"),
        (Image.fromarray(PIXELS.astype(np.uint16) * 257), "map.png"),
        (Image.fromarray(PIXELS).convert("RGB"), "my map.PNG"),
        (Image.fromarray(PIXELS).convert("P"), "map.bmp"),
    ],
)
def test_ways_to_save_the_image(load, image, name):
    assert picture(load(image=image, name=name)) == PICTURE


def test_negate_and_thresholds(load):
    assert picture(load(YAML.replace("negate: 0", "negate: 1"), Image.fromarray(255 - PIXELS))) == PICTURE
    assert picture(load(YAML.replace("0.196", "0.25").replace("0.65", "0.9"))) == ["...", "??#"]
    assert picture(load(YAML.replace("0.196", "0").replace("0.65", "1"))) == ["???", "???"]


def test_colour_opacity_and_modes(load):
    green = Image.fromarray(np.array([[[0, 255, 0]]], np.uint8))
    assert picture(load(image=green, name="map.png")) == ["#"]  # the plain mean, not the luminance
    grey = Image.fromarray(np.array([[[200] * 3 + [255], [255] * 3 + [0], [0] * 3 + [255]]], np.uint8))
    assert picture(load(image=grey, name="map.png")) == [".?#"]
    assert picture(load(YAML + "mode: scale", grey, "map.png")) == ["??#"]
    percent = Image.fromarray(np.array([[0, 19, 20, 66, 100, 101, 255]], np.uint8))
    assert picture(load(YAML + "mode: raw", percent)) == ["..?##??"]


def test_coordinates(load):
    floor = load()
    assert_allclose(floor.cell_to_world([(1, 0), (0, 2)]), [(-0.75, 2.25), (0.25, 2.75)])
    assert_array_equal(floor.world_to_cell((-1, 2)), (1, 0))
    assert_array_equal(floor.world_to_cell([(0.49, 2.99)]), [(0, 2)])
    for point in ((0.5, 2), (0, 1.99), (np.nan, 2), (np.inf, 2)):
        with pytest.raises(ValueError, match="not on the map"):
            floor.world_to_cell(point)
    with pytest.raises(ValueError, match="pair"):
        floor.cell_to_world((1, 2, 3))

    turned = load(YAML.replace("0.0]", f"{np.pi / 2}]"))
    assert_allclose(turned.cell_to_world((1, 2)), (-1.25, 3.25))
    cells = np.argwhere(np.ones(turned.shape))
    assert_array_equal(turned.world_to_cell(turned.cell_to_world(cells)), cells)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected a YAML file with the fields"),
        (YAML.replace("negate: 0\n", ""), "negate is missing"),
        (YAML + "resolution: 0.1", "resolution is given more than once"),
        (YAML.replace("0.5", "0,5"), "resolution must be a finite number such as 0.05, not '0,5'"),
        (YAML.replace("0.5", "-0.5"), "resolution must be positive"),
        (YAML.replace(", 0.0]", "]"), r"origin must be \[x, y, yaw\]"),
        (YAML.replace("2.0", "nan"), "origin must be a finite number"),
        (YAML.replace("negate: 0", "negate: maybe"), "negate must be one of"),
        (YAML.replace("0.65", "65"), "occupied_thresh <= 1"),
        (YAML.replace("0.196", "0.7"), "free_thresh <= occupied_thresh"),
        (YAML + "mode: binary", "mode must be one of trinary, scale, raw"),
        (YAML.replace("map.pgm", "[a]"), "image must be a file name"),
        (YAML.replace("]", ""), "not valid YAML"),
        (YAML + "[a]: b", "not valid YAML"),
        pytest.param(YAML + "deep: " + "[" * 600, "not valid YAML", id="deep"),
        pytest.param(YAML + "#" * 10**5, "at most 65,536 bytes", id="long"),
        (b"P5 3 2 255 \xff\xfe\x00", "not valid YAML"),
    ],
)
def test_bad_yaml(load, text, message):
    with pytest.raises(ValueError, match=f"map.yaml: .*{message}"):
        load(text)


@pytest.mark.parametrize("image", [b"", b"P5 3 2 255 \xff", b"P5 12000 12000 255 ", b"P5 99999 99999 255 "])
def test_bad_image(load, image):
    with pytest.raises(ValueError, match=r"cannot read the image .*map\.pgm"):
        load(image=image)


def test_missing_image(load):
    with pytest.raises(FileNotFoundError, match=r"other\.pgm does not exist"):
        load(YAML.replace("map.pgm", "other.pgm"))


def test_localising_in_the_willow_garage_office(data):
    office = load_map(data / "maps" / "willow-2010-02-18-0.10.yaml")
    assert office.shape == (608, 566)
    assert (office.free.sum(), office.occupied.sum(), office.unknown.sum()) == (109_207, 544, 234_377)
    assert_array_equal(office.world_to_cell((0.3, 0.7)), (600, 3))

    # The robot senses only on which of four sides there is a wall within half a metre.
    near = [
        np.any([np.roll(office.blocked, sign * distance, axis) for distance in range(1, 6)], axis=0)
        for axis in (0, 1)
        for sign in (1, -1)
    ]
    terrain = np.tensordot([1, 2, 4, 8], near, 1)
    robot = GridFilter(terrain, compass_motion(), noisy_sensor(0.8, 16), blocked=office.blocked)
    actions = np.repeat(np.random.default_rng(0).choice(robot.actions, 40), 15)
    path, readings = robot.simulate(actions, random_state=0)
    for action, reading in zip(actions, readings, strict=True):
        robot.step(action, reading)

    assert office.free[tuple(path.T)].all()
    assert not robot.belief[office.blocked].any()
    assert robot.belief.sum() == pytest.approx(1, rel=1e-12)
    assert np.linalg.norm(office.cell_to_world(robot.mean) - office.cell_to_world(path[-1])) < 0.3
    assert np.linalg.norm(robot.decode(actions, readings) - path, axis=1).mean() * office.resolution < 0.2
