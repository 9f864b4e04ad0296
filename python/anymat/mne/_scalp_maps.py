"""Scalp maps as SVG. All components are interpolated at once, and each is a small PNG."""

import base64
import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.interpolate import RBFInterpolator
from scipy.spatial import KDTree

from anymat.mne._positions import Cap

Array = NDArray[np.float64]

# The browser enlarges them smoothly.
PIXELS = 64
BLUE_TO_RED = [(24, 72, 140), (104, 166, 208), (247, 247, 247), (232, 138, 104), (160, 24, 40)]
PALETTE = np.column_stack(
    [np.interp(np.linspace(0, 4, 255), range(5), shade) for shade in np.transpose(BLUE_TO_RED)]
).astype(np.uint8)
# The head is a circle of radius 100 about the origin, with the nose up.
VIEW_BOX = "-114 -118 228 228"
OUTLINE = '<circle r="100"/><path d="M-13-99L0-115L13-99M-99-16c-14-8-15 40 0 32M99-16c14-8 15 40 0 32"/>'


def definitions(cap: Cap, maps: Array) -> str:
    """For an SVG's <defs>: what picture() refers to. `maps` is channels x components."""
    places, values = _merged(_flattened(cap.directions), maps[cap.rows], as_strength=cap.type == "grad")
    dots = "".join(f"M{100 * x:.0f} {-100 * y:.0f}h0" for x, y in places)
    parts = [
        f'<clipPath id="{cap.type}-scalp"><circle r="100"/></clipPath>',
        f'<g id="{cap.type}-head" fill="none" stroke="#333" stroke-width="2.2" stroke-linecap="round">'
        f'{OUTLINE}<path d="{dots}" stroke-width="{3.4 if len(places) < 100 else 2}"/></g>',
    ]
    parts += (
        f'<g id="{cap.type}-{index}"><image x="-100" y="-100" width="200" height="200" '
        f'clip-path="url(#{cap.type}-scalp)" href="{_png(image)}"/><use href="#{cap.type}-head"/></g>'
        for index, image in enumerate(_interpolated(places, values))
    )
    return "".join(parts)


def picture(cap: Cap, index: int) -> str:
    return (
        f'<svg class="map" viewBox="{VIEW_BOX}" role="img" aria-label="Scalp map of component {index}">'
        f'<use href="#{cap.type}-{index}"/></svg>'
    )


def _flattened(directions: Array) -> Array:
    """Seen from above, in the unit circle, with distances from the vertex kept."""
    polar, azimuth = np.arccos(directions[:, 2].clip(-1, 1)), np.arctan2(directions[:, 1], directions[:, 0])
    radius = polar / (1.06 * max(polar.max(), np.pi / 2))
    return np.column_stack([radius * np.cos(azimuth), radius * np.sin(azimuth)])


def _merged(places: Array, values: Array, *, as_strength: bool) -> tuple[Array, Array]:
    """One value for each place. Planar gradiometers come in pairs, whose signs mean little apart."""
    distinct, which = np.unique(places.round(3), axis=0, return_inverse=True)
    members = which.ravel() == np.arange(len(distinct))[:, None]
    shares = members / members.sum(axis=1, keepdims=True)
    return distinct, np.sqrt(shares @ values**2) if as_strength else shares @ values


def _interpolated(places: Array, values: Array) -> Array:
    """Components x rows x columns, from -1 to 1. It fades to 0 where no sensor is near."""
    across = (np.arange(PIXELS) + 0.5) * 2 / PIXELS - 1
    pixels = np.stack(np.meshgrid(across, -across), axis=-1).reshape(-1, 2)
    scaled = values / np.maximum(np.abs(values).max(axis=0), np.finfo(float).tiny)
    images = RBFInterpolator(places, scaled, kernel="thin_plate_spline", smoothing=1e-6)(pixels)
    tree = KDTree(places)
    reach = max(np.median(tree.query(places, k=2)[0][:, 1]), 0.3)
    nearness = (2 - tree.query(pixels)[0] / reach).clip(0, 1)
    return np.asarray((images.T * nearness).clip(-1, 1).reshape(-1, PIXELS, PIXELS))


def _png(values: Array) -> str:
    image, file = Image.fromarray(np.rint(127 + 127 * values).astype(np.uint8)), io.BytesIO()
    image.putpalette(PALETTE.tobytes())
    image.save(file, "png")
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
