"""Occupancy maps in the format of ROS's map_server: a YAML file, and the image that it names."""

import math
import os
import reprlib
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hmmc.grid._checks import as_numbers

MAX_YAML_BYTES = 2**16
MAX_PIXELS = 2**27
IMAGE_FORMATS = ("PPM", "PNG", "BMP", "JPEG", "GIF", "TIFF")  # PPM covers PGM and PBM
REQUIRED = ("image", "resolution", "origin", "negate", "occupied_thresh", "free_thresh")
MODES = ("trinary", "scale", "raw")
YES, NO = ("1", "true", "yes", "on"), ("0", "false", "no", "off")


@dataclass(frozen=True, eq=False)
class OccupancyMap:
    """A map of free, occupied and unknown cells, laid out as its image is: row 0 is the top.

    Attributes
    ----------
    free, occupied : ndarray of bool, of shape (rows, columns)
    resolution : float
        The side of a cell, in metres.
    origin : (float, float, float)
        The x and y of the map's lower left corner, and its anticlockwise turn in radians.
    """

    free: NDArray[np.bool_]
    occupied: NDArray[np.bool_]
    resolution: float
    origin: tuple[float, float, float]

    @property
    def shape(self) -> tuple[int, ...]:
        """The numbers of rows and columns."""
        return self.free.shape

    @property
    def unknown(self) -> NDArray[np.bool_]:
        """The cells that are neither free nor occupied."""
        return ~(self.free | self.occupied)

    @property
    def blocked(self) -> NDArray[np.bool_]:
        """The cells that are not free, for `GridFilter`."""
        return ~self.free

    def cell_to_world(self, cells: ArrayLike) -> NDArray[np.float64]:
        """The (x, y) of the centres of (row, column) pairs, which may be fractional, as a mean is."""
        row, column = _pairs(cells, "cells")
        across, up = (column + 0.5) * self.resolution, (self.shape[0] - 0.5 - row) * self.resolution
        return np.stack(_turn(across, up, self.origin[2]), axis=-1) + self.origin[:2]

    def world_to_cell(self, points: ArrayLike) -> NDArray[np.intp]:
        """The (row, column) of the cells that hold (x, y) pairs. A point off the map raises ValueError."""
        x, y = _pairs(points, "points")
        with np.errstate(invalid="ignore", over="ignore"):
            metres = np.stack(_turn(x - self.origin[0], y - self.origin[1], -self.origin[2]))
            # Rounding first puts 0.3 m in cell 3 of 0.1 m, though 0.3 / 0.1 is a little less than 3.
            column, up = np.floor(np.round(metres / self.resolution, 9))
        cells = np.stack([self.shape[0] - 1 - up, column], axis=-1)
        outside = ~((cells >= 0) & (cells < self.shape)).all(axis=-1)
        if outside.any():
            raise ValueError(f"the point {np.asarray(points)[outside][0].tolist()} is not on the map")
        return cells.astype(np.intp)


def _pairs(values: ArrayLike, name: str) -> NDArray[np.float64]:
    array = as_numbers(values, name)
    if array.shape[-1:] != (2,):
        raise ValueError(f"{name} must be a pair or an array of pairs, not of the shape {array.shape}")
    return np.moveaxis(array.astype(np.float64), -1, 0)


def _turn(x: NDArray, y: NDArray, angle: float) -> tuple[NDArray, NDArray]:
    return x * math.cos(angle) - y * math.sin(angle), x * math.sin(angle) + y * math.cos(angle)


def load_map(path: str | os.PathLike[str]) -> OccupancyMap:
    """Read a ROS map_server map. This needs the extra ``hmmc[maps]``.

    A pixel's occupancy is its darkness, or its lightness if `negate` is set. The cell is free below
    `free_thresh` and occupied above `occupied_thresh`.

    Parameters
    ----------
    path : str or path-like
        The YAML file. The image is looked for from its folder.

    Returns
    -------
    OccupancyMap

    Raises
    ------
    ValueError
        If either file is not as the format demands.
    FileNotFoundError
        If either is missing.
    """
    try:
        import PIL  # noqa: F401
        import yaml  # noqa: F401
    except ImportError as error:
        raise ImportError("reading maps needs PyYAML and Pillow: pip install 'hmmc[maps]'") from error
    path = Path(path)
    try:
        fields = _read_fields(path)
        resolution = _number(fields["resolution"], "resolution")
        if resolution <= 0:
            raise ValueError(f"resolution must be positive, not {resolution}")
        if not isinstance(fields["origin"], list) or len(fields["origin"]) != 3:
            raise ValueError(f"origin must be [x, y, yaw], not {reprlib.repr(fields['origin'])}")
        x, y, yaw = (_number(value, "origin") for value in fields["origin"])
        return OccupancyMap(*_classify(fields, path.parent), resolution, (x, y, yaw))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _read_fields(path: Path) -> dict[str, Any]:
    import yaml

    with path.open("rb") as file:
        content = file.read(MAX_YAML_BYTES + 1)
    if len(content) > MAX_YAML_BYTES:
        raise ValueError(f"a map's YAML file has at most {MAX_YAML_BYTES:,} bytes; is this its image?")
    try:
        # This loader leaves every value as text, so 5e-2 is not taken for a word, nor 010 for eight.
        loader = yaml.BaseLoader(content)
        root = loader.get_single_node()
        fields = loader.construct_document(root) if isinstance(root, yaml.MappingNode) else None
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"not valid YAML: {error}") from None
    if fields is None:
        raise ValueError(f"expected a YAML file with the fields {', '.join(REQUIRED)}")

    keys = [key.value.lower() for key, _ in root.value]
    for key in (*REQUIRED, "mode"):
        if keys.count(key) > 1:
            raise ValueError(f"the field {key} is given more than once")
        if key not in keys and key in REQUIRED:
            raise ValueError(f"the field {key} is missing")
    return {key.lower(): value for key, value in fields.items()}


def _number(text: Any, name: str) -> float:
    try:
        if math.isfinite(float(text)):
            return float(text)
    except (TypeError, ValueError):
        pass
    raise ValueError(f"{name} must be a finite number such as 0.05, not {reprlib.repr(text)}")


def _word(text: Any, name: str, choices: tuple[str, ...]) -> str:
    if not isinstance(text, str) or text.lower() not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {reprlib.repr(text)}")
    return text.lower()


def _classify(fields: dict[str, Any], folder: Path) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """The free cells and the occupied ones."""
    low, high = (_number(fields[name], name) for name in ("free_thresh", "occupied_thresh"))
    if not 0 <= low <= high <= 1:
        raise ValueError(f"0 <= free_thresh <= occupied_thresh <= 1 must hold, but they are {low} and {high}")
    negate = _word(fields["negate"], "negate", NO + YES) in YES
    mode = _word(fields.get("mode", "trinary"), "mode", MODES)
    if not isinstance(fields["image"], str) or not fields["image"]:
        raise ValueError(f"image must be a file name, not {reprlib.repr(fields['image'])}")

    levels, white, alpha = _read_image(folder / fields["image"])
    if alpha is not None and mode == "trinary":  # map_server counts opacity as a fourth colour here
        levels, white = levels + alpha, white + 255
    level = np.arange(white + 1)
    if mode == "raw":
        percent = np.round((white - level if negate else level) * 255 / white)
        occupancy = np.where(percent <= 100, percent / 100, np.nan)
    else:
        occupancy = (level if negate else white - level) / white
    known = alpha == 255 if alpha is not None and mode == "scale" else True
    return (occupancy < low)[levels] & known, (occupancy > high)[levels] & known


def _read_image(path: Path) -> tuple[NDArray, int, NDArray | None]:
    """Each pixel's level, the level of white, and any opacities. Colours are summed."""
    from PIL import Image

    if not os.path.isfile(path):  # Path.is_file raises if the name is too long
        raise FileNotFoundError(f"the map's image {path!s:.500} does not exist")
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=IMAGE_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(f"it has more than {MAX_PIXELS:,} pixels")
            if image.mode.startswith(("I", "F")):
                levels = np.asarray(image)
                if image.mode == "F" or levels.min() < 0 or levels.max() > 65535:
                    raise ValueError("its pixels must be integers of at most 16 bits")
                return levels, 65535, None
            if image.mode == "L" and not image.has_transparency_data:
                return np.asarray(image), 255, None
            pixels = np.asarray(image.convert("RGBA"))
            alpha = pixels[..., 3] if image.has_transparency_data else None
            return pixels[..., :3].sum(axis=-1, dtype=np.uint16), 3 * 255, alpha
    except (OSError, ValueError, SyntaxError, TypeError, EOFError, Image.DecompressionBombError) as error:
        raise ValueError(f"cannot read the image {path}: {error}") from None
