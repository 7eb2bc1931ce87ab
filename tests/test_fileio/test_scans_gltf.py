"""glTF files that are put together by hand, from the specification."""

import base64
import io
import json
import struct

import numpy as np
import pytest
from PIL import Image

from msta3d.fileio.folders import find_scans
from msta3d.fileio.scans import read_scan
from msta3d.structures.errors import InputError

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

RED, GREEN, BLUE, WHITE = [255, 0, 0], [0, 255, 0], [0, 0, 255], [255, 255, 255]
XYZ = np.float32([[0, 0, 0], [1, 0, 0], [0, 1, 2]])
UV = np.float32([[0.1, 0.1], [0.9, 0.1], [0.1, 0.9]])  # Red, green and blue.
BROWN, LINEAR = [150, 100, 50], [0.304987, 0.127438, 0.031896]
TYPES = dict(uint8=5121, uint16=5123, float32=5126)


def data_uri(data):
    return "data:application/octet-stream;base64," + base64.b64encode(data).decode()


def picture():
    image = Image.fromarray(np.array([[RED, GREEN], [BLUE, WHITE]], np.uint8))
    image.resize((64, 64), Image.Resampling.NEAREST).save(stream := io.BytesIO(), "png")
    return stream.getvalue()


def triangle(material=None, **attributes):
    """Return the header and the buffer."""
    header = dict(asset=dict(version="2.0"), scenes=[dict(nodes=[0])], nodes=[dict(mesh=0)])
    header.update(accessors=[], bufferViews=[], textures=[dict(source=0)])
    primitive, data = dict(attributes={}), b""
    for number, (name, values) in enumerate(dict(POSITION=XYZ, **attributes).items()):
        primitive["attributes"][name] = number
        header["bufferViews"].append(dict(buffer=0, byteOffset=len(data), byteLength=values.nbytes))
        kind = dict(componentType=TYPES[values.dtype.name], type=f"VEC{values.shape[1]}")
        header["accessors"].append(dict(kind, bufferView=number, count=3))
        data += values.tobytes()
    if material:
        primitive["material"], header["materials"] = 0, [material]
    header.update(meshes=[dict(primitives=[primitive])], buffers=[dict(byteLength=len(data))])
    return header | dict(images=[dict(uri=data_uri(picture()))]), data


def textured(**texture):
    return dict(pbrMetallicRoughness=dict(baseColorTexture=dict(texture, index=0)))


@pytest.fixture(params=[".glb", ".gltf"])
def read(tmp_path, request):
    def read(header, data):
        path = tmp_path / f"a{request.param}"
        if request.param == ".gltf":
            header["buffers"][0]["uri"] = data_uri(data)
            path.write_text(json.dumps(header))
        else:
            text = json.dumps(header).encode()
            start = struct.pack("<4sIII", b"glTF", 2, 28 + len(text) + len(data), len(text))
            path.write_bytes(start + b"JSON" + text + struct.pack("<I4s", len(data), b"BIN") + data)
        return read_scan(path)

    return read


FACTOR = dict(pbrMetallicRoughness=dict(baseColorFactor=[*LINEAR, 1]))
OLDER = "KHR_materials_pbrSpecularGlossiness"


@pytest.mark.parametrize(
    ("material", "colour"),
    [
        (None, np.float32(LINEAR)),
        (None, (np.array([*LINEAR, 1]) * 65535).round().astype(np.uint16)),
        (None, np.uint8([*BROWN, 255])),
        (dict(pbrMetallicRoughness=dict(baseColorFactor=[1, 1, 1, 1])), np.float32(LINEAR)),
        (FACTOR, None),
        (FACTOR, np.float32([1, 1, 1])),
        (dict(extensions={OLDER: dict(diffuseFactor=[*LINEAR, 1])}), None),
    ],
)
def test_colours_come_as_srgb(read, material, colour):
    attributes = {} if colour is None else dict(COLOR_0=np.tile(colour, (3, 1)))
    scan = read(*triangle(material, **attributes))
    np.testing.assert_equal((scan.xyz, scan.faces, scan.up), (XYZ, [[0, 1, 2]], (0, 1, 0)))
    assert scan.rgb.tolist() == [BROWN] * 3


@pytest.mark.parametrize(
    ("transform", "colours"),
    [
        ({}, [RED, GREEN, BLUE]),
        (dict(offset=[0, 0.5]), [BLUE, WHITE, RED]),
        (dict(offset=[0, 1], scale=[1, -1]), [BLUE, WHITE, RED]),
        # The specification's example: the lower left quarter.
        (dict(offset=[0, 1], rotation=np.pi / 2, scale=[0.5, 0.5]), [BLUE] * 3),
        (dict(offset=[0, 1], rotation=np.pi / 2, scale=[1, 0.5]), [BLUE, RED, BLUE]),
        (dict(texCoord=1), [BLUE, GREEN, RED]),
    ],
)
def test_a_texture_transform_is_applied(read, transform, colours):
    material = textured(extensions=dict(KHR_texture_transform=transform))
    header, data = triangle(material, TEXCOORD_0=UV, TEXCOORD_1=UV[::-1])
    header["extensionsRequired"] = ["KHR_texture_transform", "KHR_materials_unlit"]
    assert read(header, data).rgb.tolist() == colours


@pytest.mark.parametrize(
    ("material", "attributes"),
    [
        (textured(texCoord=1), dict(TEXCOORD_0=UV[::-1], TEXCOORD_1=UV)),
        (textured(), dict(TEXCOORD_0=(UV * 65535).astype(np.uint16))),
        (textured(), dict(TEXCOORD_0=UV + np.float32([40, -40]))),
        (dict(extensions={OLDER: dict(diffuseTexture=dict(index=0))}), dict(TEXCOORD_0=UV)),
    ],
)
def test_texture_coordinates_of_every_kind(read, material, attributes):
    assert read(*triangle(material, **attributes)).rgb.tolist() == [RED, GREEN, BLUE]


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda h: h.update(extensionsRequired=["KHR_draco_mesh_compression"]), "KHR_draco"),
        (lambda h: h.update(extensionsRequired=["ACME_warp"]), "ACME_warp"),
        (lambda h: h.update(extensionsUsed=["EXT_mesh_gpu_instancing"]), "instancing"),
        (lambda h: h["accessors"][0].update(sparse={}), "sparse"),
        (lambda h: h["meshes"][0]["primitives"][0].update(mode=6), "fans"),
        (lambda h: h["accessors"][0].update(count=400_000_000), "promises 400,000,000"),
    ],
)
def test_what_would_be_read_wrong_is_refused(read, edit, cause):
    header, data = triangle()
    edit(header)
    with pytest.raises(InputError, match=cause):
        read(header, data)


def test_the_parts_of_a_gltf_file_come_from_its_folder_and_are_no_scans(tmp_path):
    header, data = triangle(textured(), TEXCOORD_0=UV)
    (folder := tmp_path / "scan/parts").mkdir(parents=True)
    path, other = folder.with_name("a.gltf"), folder.with_name("other.bin")
    for file in (folder.with_name("a b.bin"), other, tmp_path / "outside.bin"):
        file.write_bytes(data)
    (folder / "a.png").write_bytes(picture())
    header["buffers"][0]["uri"], header["images"][0]["uri"] = "a%20b.bin", "parts/a.png"
    path.write_text(json.dumps(header))
    assert read_scan(path).rgb.tolist() == [RED, GREEN, BLUE]
    assert find_scans(path.parent) == [path, other]

    outside = tmp_path / "outside.bin"
    for uri in ("../outside.bin", "%2E%2E/outside.bin", str(outside), outside.as_uri()):
        path.write_text(json.dumps(header | dict(buffers=[dict(uri=uri)])))
        with pytest.raises(InputError, match="is not in its folder"):
            read_scan(path)
