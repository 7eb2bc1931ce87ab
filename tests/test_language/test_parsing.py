import pytest

from msta3d.language.parsing import parse
from msta3d.structures.kinds import kinds


def brief(text):
    def told(mention):
        return " ".join([*mention.sizes, *mention.colours, mention.phrase]).strip()

    read = parse(text)
    clauses = [
        f"{'not ' * c.negated}{c.relation}{c.rank or ''}({', '.join(map(told, c.landmarks))})"
        for c in read.clauses
    ]
    view = [f"at {told(read.view)}"] if read.view else []
    return "; ".join([told(read.target), *clauses, *view])


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("the refrigerator", "refrigerator"),
        ("Where's the SHOWER_CURTAIN?", "shower curtain"),
        ("a big, light blue leather arm chair", "largest blue leather arm chair"),
        ("the kiln by the door", "kiln; near(door)"),
        ("This is a lamp. It is red, and right next to a sofa.", "red lamp; beside(sofa)"),
        ("the bin between the desk and the white door", "bin; between(desk, white door)"),
        ("a stool in the corner of the room", "stool; corner()"),
        ("located in the corner of the room", "; corner()"),
        ("the table in the middle of the room", "table; middle()"),
        ("the box that is not under the bed", "box; not under(bed)"),
        ("On the desk, there is a plant.", "plant; on(desk)"),
        ("It is a desk. There is a monitor on top of it.", "desk; under(monitor)"),
        ("a bed . a lamp is to it 's left .", "bed; right(lamp)"),
        ("A towel hangs above this sink", "sink; under(towel)"),
        ("Facing the window, the chair on the left", "chair; left(); at window"),
        ("the chair left of the sofa when you face the tv", "chair; left(sofa); at tv"),
        ("Looking at the bed, take the lamp to the right of it", "lamp; right(bed); at bed"),
        ("the third chair from the door", "chair; nearest2(door)"),
        ("the second picture from the right", "picture; right1()"),
        ("the left lamp", "lamp; left()"),
        ("the plant next to the left lamp", "plant; beside(lamp)"),
        ("Hi, can you help me find the table?", "table"),
        ("Go to the bed", "bed"),
        ("I'd like the chair by the bed", "chair; near(bed)"),
        ("the chair with no arms near the bed", "chair; near(bed)"),
        ("the chair on the right next to the door", "chair; right(); beside(door)"),
        ("the chair on the left when facing the window", "chair; left(); at window"),
        ("something to sit on near the table", "something to sit on; near(table)"),
        ("the door handle", "door handle"),
        ("a plant stand", "plant stand"),
        ("The floor.", "floor"),
        ("red and very tall", "tallest red"),
        ("The object is a toilet.", "toilet"),
        ("the red thing on the shelf", "red; on(shelf)"),
        ("something to sit on", "something to sit on"),
    ],
)
def test_a_sentence_is_read(text, meaning):
    assert brief(text) == meaning


def test_every_name_of_a_kind_is_read_as_that_name():
    for name in (name for kind in kinds() for name in (kind.name, *kind.also)):
        assert brief(f"the {name}") == name
