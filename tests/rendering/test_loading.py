"""Each trait of real mesh files, checked on rendered pixels."""

import json
import zipfile

import numpy as np
import pytest
import trimesh
from PIL import Image

from nli_jax import InputError
from nli_jax.rendering.lights import Environment, Light, lamp
from nli_jax.rendering.loading import load_mesh
from nli_jax.rendering.mesh import normalised
from nli_jax.rendering.shapes import grid_mesh, sphere_points
from nli_jax.rendering.shot import Camera, Material, Shot
from nli_jax.rendering.surface import crease_normals
from nli_jax.rendering.tracer import Quality, Renderer
from tests.scenes import BLUE, CUBE, GREEN, GREEN_PNG, MATERIALS, RED, SQUARE, png, write_files

FURNACE = Light(Environment.of(np.ones((4, 8, 3))))
GREY, DEFAULT_GREY = [0.214] * 3, [0.604] * 3
TEXTURED = "usemtl t\nf 1/1 2/2 3/3 4/4\n"


def look(mesh, position=(0, 0, 2), light=FURNACE):
    shot = Shot(Camera(np.array(position, float)), Material(ks=0), (light,))
    return Renderer(mesh).render(shot, Quality(48, 4, 128, 64))


def assert_sides(mesh, front, back):
    for z, colour in ((2, front), (-2, back)):
        render = look(mesh, (0, 0, z))
        inside = render.mask == 1
        assert inside.sum() > 50
        np.testing.assert_allclose(
            render.albedo[inside], np.tile(colour, (inside.sum(), 1)), atol=0.005
        )
        assert render.shading[0][inside].mean() == pytest.approx(1, abs=0.03)


def square(folder, faces, mtl="", files=()):
    texts = {"model/a.obj": f"mtllib a.mtl\n{SQUARE}{faces}", "model/a.mtl": MATERIALS + mtl}
    return load_mesh(write_files(folder, texts | dict(files)), "model/a.obj")


@pytest.mark.parametrize(
    ("faces", "front", "back"),
    [
        pytest.param("usemtl red\nf 1 2 3 4", RED, RED, id="single polygon"),
        pytest.param(
            "usemtl red\nf 1 2 3\nf 1 3 4\nusemtl blue\nf 3 2 1\nf 1 4 3", RED, BLUE, id="doubled"
        ),
        pytest.param(
            "usemtl blue\nf 2 1 3\nf 4 3 1\nusemtl red\nf 2 3 1\nf 4 1 3",
            RED,
            BLUE,
            id="back first",
        ),
        pytest.param(
            "usemtl red\nf 1 2 3 4\nusemtl blue\nf 4 3 2 1", RED, BLUE, id="doubled polygon"
        ),
        pytest.param(
            SQUARE + "usemtl red\nf 1 2 3 4\nusemtl blue\nf 8 7 6 5",
            RED,
            BLUE,
            id="doubled vertices",
        ),
        pytest.param(
            "usemtl red\nf 1 2 3 4\nusemtl t\nf 4/4 3/3 2/2 1/1", GREEN, GREEN, id="texture wins"
        ),
        pytest.param("usemtl red\nvn 1 0 0\nf 1//1 2//1 3//1 4//1", RED, RED, id="wrong normals"),
        pytest.param("v 90 0 0\nusemtl red\nl 1 5\nf 1 2 3 4\nl 2 4", RED, RED, id="line records"),
        pytest.param(
            "usemtl red\nf -4 -3 -2 -1\nf 1 1 2", RED, RED, id="relative indices, degenerate"
        ),
        pytest.param("usemtl grey\nf 1 2 3 4", GREY, GREY, id="Kd is sRGB, d is ignored"),
        pytest.param(
            "usemtl nobody\nf 1 2 3 4", DEFAULT_GREY, DEFAULT_GREY, id="undefined material"
        ),
        pytest.param(TEXTURED, GREEN, GREEN, id="map_Kd replaces Kd"),
    ],
)
def test_each_side_of_a_face_shows_its_own_material(tmp_path, faces, front, back):
    mesh, missing = square(
        tmp_path, faces, "newmtl t\nKd 0 0 0\nmap_Kd t.png", {"model/t.png": GREEN_PNG}
    )
    assert missing == ["material nobody"] * ("nobody" in faces)
    assert_sides(mesh, front, back)


@pytest.mark.parametrize(
    ("reference", "file"),
    [
        ("..\\images\\t.png", "images/t.png"),
        ("My Textures/Old Wood.JPG", "model/my textures/old wood.jpg"),
        ("C:\\Users\\me\\t.png", "model/t.png"),
        ("./wrong/t.png", "images/t.png"),
        ("-s 1 1 1 -clamp off t.png", "model/t.png"),
        ('"bois doré.png"', "model/bois dore\u0301.png"),
    ],
)
def test_a_texture_is_found_however_its_path_was_saved(tmp_path, reference, file):
    mesh, missing = square(
        tmp_path, TEXTURED, f"newmtl t\nKd 1 0 0\nmap_Kd {reference}\n", {file: GREEN_PNG}
    )
    assert not missing
    assert_sides(mesh, GREEN, GREEN)


@pytest.mark.parametrize(
    "reference", ["gone.png", "broken.png", "../../secret.png", "{outside}", "link.png"]
)
def test_a_missing_or_outside_texture_falls_back_to_kd_and_is_reported(tmp_path, reference):
    write_files(tmp_path, {"secret.png": GREEN_PNG, "set/model/broken.png": GREEN_PNG[:30]})
    (tmp_path / "set/model/link.png").symlink_to(tmp_path / "secret.png")
    reference = reference.format(outside=tmp_path / "secret.png")
    mesh, missing = square(tmp_path / "set", TEXTURED, f"newmtl t\nKd 1 0 0\nmap_Kd {reference}\n")
    assert missing == [reference]
    assert_sides(mesh, RED, RED)


def test_several_textures_keep_their_orientation_and_wrap(tmp_path):
    corner = np.zeros((32, 32, 3))
    corner[:16, :16] = RED
    faces = (
        "vt 3 -2\nvt 4 -2\nvt 4 -1\nvt 3 -1\nusemtl t\nf 1/5 2/6 3/7 4/8\n"
        "v -1 -1 -0.1\nv 1 -1 -0.1\nv 1 1 -0.1\nv -1 1 -0.1\nusemtl u\nf 5/1 6/2 7/3 8/4\n"
    )
    files = {"model/t.png": png(corner), "model/u.png": GREEN_PNG}
    mesh, _ = square(tmp_path, faces, "newmtl t\nmap_Kd t.png\nnewmtl u\nmap_Kd u.png\n", files)
    np.testing.assert_allclose(
        look(mesh).albedo[17:31:13, 17:31:13, 0], [[1, 0], [0, 0]], atol=1e-3
    )
    np.testing.assert_allclose(look(mesh, (0, 0, -2)).albedo[24, 24], GREEN, atol=1e-3)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_windows_text_reads_like_any_other(tmp_path, encoding):
    texts = {
        "a b.obj": f"mtllib A B.MTL\n# Modèle\n{SQUARE.replace('v 1 1', 'v 1,0 1,0')}"
        "usemtl gris foncé\nf 1 2 \\\n3 4\n",
        "a b.mtl": "newmtl gris foncé\n\tKd 0,5 0,5 0,5\n",
    }
    write_files(
        tmp_path,
        {name: text.replace("\n", "\r\n").encode(encoding) for name, text in texts.items()},
    )
    mesh, missing = load_mesh(tmp_path, "a b.obj")
    assert (len(mesh), missing) == (2, [])
    assert_sides(mesh, GREY, GREY)


def test_a_mesh_in_a_zip_finds_its_texture(tmp_path):
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        archive.writestr("x/models/a.obj", f"mtllib a.mtl\n{SQUARE}{TEXTURED}")
        archive.writestr("x/models/a.mtl", "newmtl t\nmap_Kd ..\\Images\\T.jpg")
        archive.writestr("x/images/t.jpg", GREEN_PNG)
    assert_sides(load_mesh(tmp_path / "set.zip", "x/models/a.obj")[0], GREEN, GREEN)


def test_a_cube_with_no_normals_keeps_its_edges(tmp_path):
    mesh, _ = load_mesh(write_files(tmp_path, {"cube.obj": CUBE}), "cube.obj")
    render = look(mesh, light=lamp(np.array([0.6, 0, 0.8]), 2))
    np.testing.assert_allclose(render.shading[0][render.mask == 1], 0.8, atol=0.03)


def test_a_ball_is_smooth_however_its_faces_are_wound():
    corners = grid_mesh(sphere_points(16)[1:-1]).corners
    flip = np.random.default_rng(0).random(len(corners)) < 0.5
    corners[flip] = corners[flip, ::-1]
    cosine = np.abs((crease_normals(corners) * normalised(corners)).sum(axis=-1))
    assert np.median(cosine) > 0.9999
    assert cosine.min() > 0.99


def trimesh_square(**options):
    return trimesh.Trimesh(
        [[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]], [[0, 1, 2], [0, 2, 3]], **options
    )


@pytest.mark.parametrize(("name", "expected"), [("a.glb", [0.502] * 3), ("a.ply", [0.216] * 3)])
def test_vertex_colours_are_linear_in_gltf_and_srgb_in_ply(tmp_path, name, expected):
    trimesh_square(vertex_colors=[128, 128, 128, 255]).export(tmp_path / name)
    assert_sides(load_mesh(tmp_path, name)[0], expected, expected)


def test_gltf_nodes_are_placed_by_their_transforms(tmp_path):
    scene = trimesh.Scene()
    scene.graph.update("parent", matrix=trimesh.transformations.translation_matrix([0, 4, 0]))
    mirrored = np.diag([-1.0, 1, 1, 1])
    scene.add_geometry(
        trimesh_square(vertex_colors=RED), parent_node_name="parent", transform=mirrored
    )
    scene.add_geometry(trimesh_square(vertex_colors=BLUE))
    scene.export(tmp_path / "a.glb")
    albedo = look(load_mesh(tmp_path, "a.glb")[0]).albedo
    np.testing.assert_allclose(albedo[[11, 24, 36], 24], [RED, 0 * RED, BLUE], atol=1e-3)


def test_a_gltf_reads_the_files_beside_it_and_multiplies_its_texture(tmp_path):
    picture = np.zeros((32, 32, 3), np.uint8)
    picture[:16] = 255
    material = trimesh.visual.material.PBRMaterial(
        baseColorFactor=[255, 128, 0, 255], baseColorTexture=Image.fromarray(picture)
    )
    mesh = trimesh_square(
        visual=trimesh.visual.TextureVisuals([[0, 0], [1, 0], [1, 1], [0, 1]], material)
    )
    files = trimesh.exchange.gltf.export_gltf(mesh.scene())
    tree = json.loads(files["model.gltf"])
    tree["images"] = [{"uri": "old%20wood.png"}]
    write_files(
        tmp_path, files | {"model.gltf": json.dumps(tree), "old wood.png": png(picture / 255)}
    )
    albedo = look(load_mesh(tmp_path, "model.gltf")[0]).albedo
    np.testing.assert_allclose(albedo[[17, 30], 24], [[1, 0.502, 0], [0, 0, 0]], atol=2e-3)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.obj", "", "no faces"),
        ("a.obj", SQUARE + "l 1 2", "no faces"),
        ("a.obj", SQUARE + "f 1 2 9", "does not have"),
        ("a.obj", "v 0 0 0\nv 0 0 0\nv 1 0 0\nf 1 2 3", "area"),
        ("a.obj", "v 0 0 0\nv 0 1e999 0\nv 1 0 0\nf 1 2 3", "infinite"),
        ("a.glb", "glTF, and then nothing", "cannot be read"),
        ("a.ply", "ply\nformat", "cannot be read"),
        ("a.fbx", "", "formats are"),
    ],
)
def test_a_broken_mesh_is_named_with_its_cause(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        load_mesh(write_files(tmp_path, {name: content}), name)


@pytest.mark.parametrize("start", range(6))
def test_a_doubled_concave_polygon_keeps_its_notch_and_its_sides(tmp_path, start):
    outline = "v 0 0 0\nv 2 0 0\nv 2 1 0\nv 1 1 0\nv 1 2 0\nv 0 2 0\n"
    ring = " ".join(str(5 + (start + step) % 6) for step in range(6))
    mesh, _ = square(tmp_path, f"{outline}usemtl red\nf {ring}\nusemtl blue\nf 10 9 8 7 6 5")
    assert len(mesh) == 4
    assert look(mesh).mask[[20, 20, 28], [28, 20, 28]].tolist() == [0, 1, 1]
    assert_sides(mesh, RED, BLUE)


def test_a_linked_folder_keeps_its_materials(tmp_path):
    square(tmp_path / "elsewhere", "usemtl red\nf 1 2 3 4")
    (tmp_path / "picked").mkdir()
    (tmp_path / "picked" / "cars").symlink_to(tmp_path / "elsewhere")
    assert_sides(load_mesh(tmp_path / "picked", "cars/model/a.obj")[0], RED, RED)
