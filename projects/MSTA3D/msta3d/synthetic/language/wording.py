"""The words that generated prompts are made of."""

# By the starter's raw ids, the usual name first. NYU40's three "other" classes have no name.
NAMES: dict[int, tuple[str, ...]] = {
    3: ("cabinet", "cupboard", "kitchen cabinet", "wardrobe"),
    4: ("bed",),
    5: ("chair", "armchair", "office chair", "seat"),
    6: ("sofa", "couch"),
    7: ("table", "dining table", "coffee table"),
    8: ("door", "doorway"),
    9: ("window",),
    10: ("bookshelf", "bookcase"),
    11: ("picture", "painting", "poster"),
    12: ("counter", "countertop", "kitchen counter"),
    13: ("blind", "blinds", "window blind"),
    14: ("desk",),
    15: ("shelf", "shelves", "rack"),
    16: ("curtain", "drape"),
    17: ("dresser", "chest of drawers"),
    18: ("pillow", "cushion"),
    19: ("mirror",),
    20: ("mat", "rug"),
    21: ("clothing", "clothes", "jacket"),
    23: ("book", "books", "stack of books"),
    24: ("refrigerator", "fridge"),
    25: ("screen", "television", "tv", "monitor"),
    27: ("towel",),
    28: ("shower curtain",),
    29: ("box", "carton"),
    30: ("whiteboard",),
    32: ("nightstand", "night stand", "bedside table"),
    33: ("toilet",),
    34: ("sink", "washbasin"),
    35: ("lamp",),
    36: ("bathtub", "tub"),
    37: ("bag", "backpack"),
    41: ("bin", "trash can", "wastebasket", "garbage bin"),
    43: ("plant", "potted plant"),
}
# What no room holds.
_ABSENT = (
    "airplane apple banana bird boat bridge bus car cat cloud cow dog elephant fish "
    "horse house idea lion motorcycle mountain person piano pizza river road sheep "
    "skateboard snow spaceship street surfboard tent tractor train tree truck umbrella whale zebra"
)
ABSENT = tuple(_ABSENT.split())

COLOURS = dict(
    black=("black", "dark"),
    white=("white",),
    grey=("grey", "gray"),
    brown=("brown", "wooden"),
    red=("red",),
    yellow=("yellow",),
    green=("green",),
    blue=("blue",),
    purple=("purple",),
)
SIZES = dict(
    largest=("largest", "biggest", "large", "big", "larger", "bigger"),
    smallest=("smallest", "small", "little", "smaller"),
    highest=("highest", "tallest", "tall", "upper"),
    lowest=("lowest", "shortest", "low", "lower"),
)
RELATIONS = dict(
    nearest=("nearest", "nearest to", "closest to", "next to", "near", "by", "beside", "close to"),
    farthest=("farthest from", "furthest from", "far from", "far away from"),
    on=("on", "on top of", "above", "over"),
    under=("under", "below", "beneath", "underneath"),
)

# Templates: {a} is an attribute, {n} the name, {r} a relation and {l} the landmark.
PLAIN = ("the {n}", "{n}", "a {n}", "find the {n}", "this is a {n}.", "where is the {n}?")
ATTRIBUTE = (
    "the {a} {n}",
    "{a} {n}",
    "a {a} {n}",
    "find the {a} {n}",
    "this is the {a} {n}.",
    "the {n} that is {a}",
    "there is a {n}. it is {a}.",
    "select the {a} {n} in the room",
)
RELATION = (
    "the {n} {r} the {l}",
    "{n} {r} the {l}",
    "the {n} that is {r} the {l}",
    "find the {n} {r} the {l}",
    "choose the {n} that is {r} the {l}",
    "this is a {n}. it is {r} the {l}.",
    "the {n} is {r} a {l}.",
)

# Training sees none of these.
NEW_ATTRIBUTE = ("show me which {n} looks {a}", "of every {n} here, I want the {a} one")
NEW_RELATION = ("point out whichever {n} stands {r} the {l}", "I mean that {n}, {r} the {l}")
NEW_PAIRS = {("brown", 3), ("white", 7), ("grey", 5), ("black", 18), ("blue", 5), ("white", 29)}
