"""From a sentence to the object that it asks for, and to what it says of that object."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations, pairwise
from typing import NamedTuple

from msta3d.language import words
from msta3d.structures.errors import InputError
from msta3d.structures.kinds import covered, kind_named, kinds_for, plain

LONGEST = 6  # Words in a phrase.
_TABLES = dict(place=words.PLACES, relation=words.RELATIONS, size=words.SIZES, colour=words.COLOURS)
_TABLES["rank"] = words.RANKS
_SETS = dict(
    no=words.NEGATIONS,
    other=words.OTHERS,
    it=words.PRONOUNS,
    thing=words.ANYTHING,
    you=words.VIEWERS,
    room=words.ROOMS,
    filler=words.FILLERS,
    stop=frozenset(".;!?"),
    pause=frozenset(",:"),
)
_ADJECTIVES = {"size", "colour", "word", "other", "this"}
_NOUNS = {"kind", "thing"}


class Token(NamedTuple):
    """A word or phrase: its part of speech, what it means, and how it was written."""

    part: str
    meaning: str
    text: str


_END = Token("stop", "", "")


@dataclass
class Mention:
    """A thing that a sentence speaks of.

    Attributes:
        name: Its noun; empty for any object.
        looks: The words before that, such as "round" or "leather".
        colours: Keys of `words.COLOURS`.
        sizes: Keys of `words.SIZES`.
        other: Whether it is called another one, and so is not the target.
        this: Whether it is pointed at, as in "this chair".
    """

    name: str = ""
    looks: list[str] = field(default_factory=list)
    colours: list[str] = field(default_factory=list)
    sizes: list[str] = field(default_factory=list)
    other: bool = False
    this: bool = False

    @property
    def phrase(self) -> str:
        """What pictures are asked about."""
        return " ".join([*self.looks[-LONGEST:], self.name]) if self.name else ""

    def describe(self, token: Token) -> None:
        """Take in an adjective."""
        self.other |= token.part == "other"
        self.this |= token.part == "this"
        lists = dict(word=self.looks, kind=self.looks, colour=self.colours, size=self.sizes)
        if token.meaning not in (own := lists.get(token.part, [])):
            own.append(token.meaning)


@dataclass(frozen=True)
class Clause:
    """A relation of the target to landmarks, or else to the room or the others of its kind."""

    relation: str
    landmarks: tuple[Mention, ...] = ()
    negated: bool = False
    rank: int = 0  # How many others go before it, as in "the second from the left".


@dataclass
class Description:
    """The object that a sentence asks for, what holds of it, and what the speaker is facing."""

    target: Mention
    clauses: list[Clause] = field(default_factory=list)
    view: Mention | None = None

    @property
    def mentions(self) -> list[Mention]:
        """The target, and all else that is spoken of."""
        landmarks = [mention for clause in self.clauses for mention in clause.landmarks]
        return [self.target, *landmarks, *filter(None, [self.view])]


Item = Token | Mention


def parse(text: str) -> Description:
    """Read any text. The target is the first thing that is not the object of a relation."""
    if name := _bare_name(text):
        return Description(Mention(name))
    if kinds_for(text):
        return _with_purpose(text)
    sentences: list[list[Item]] = [[]]
    for item in _mentions(list(_tokens(text))):
        if _part(item) == "stop":
            sentences.append([])
        else:
            sentences[-1].append(item)
    phrases = [list(_phrases(sentence)) for sentence in sentences]
    subjects = [item for own in phrases for item in own if isinstance(item, Mention)]
    others = [m for own in phrases for p in own if isinstance(p, _Phrase) for m in p.landmarks]
    named = [mention for mention in subjects if mention.name]
    if subjects and not subjects[0].name and named:  # "The object is a chair."
        named[0].colours += subjects[0].colours
    pointed = [m for m in sentences[0] if isinstance(m, Mention) and m.this and m.name]
    loose = Mention()  # As in "red and very tall", or "in the corner".
    for item in sentences[0]:
        if isinstance(item, Token) and item.part in ("colour", "size"):
            loose.describe(item)
    told = loose != Mention() or any(_part(item) == "place" for item in sentences[0])
    if not (found := pointed or named or subjects or others or [loose] * told):
        raise InputError(f'{text!r:.40} names no thing; give one, as in "the largest table"')
    description = Description(found[0])
    for own in phrases:
        _read(description, own)
    description.clauses = [
        c for i, c in enumerate(description.clauses) if c not in description.clauses[:i]
    ]
    return description


def _bare_name(text: str) -> str:
    """Return a text without its article if it is only a name, which is then read as any other."""
    own = re.findall(r"\w+", plain(text))
    own = own[len(own) > 1 and own[0] in words.ARTICLES :]
    tokens = list(_tokens(name := " ".join(own)))
    plainly = all(
        token.part in ("kind", "word") or kind_named(token.text) >= 0 for token in tokens[-1:]
    )
    plainly &= all(token.part in ("kind", "word") for token in tokens[:-1])
    alone = len(own) == 1 and own[0] not in words.FILLERS | words.PRONOUNS
    return name if len(own) <= 3 and (alone or (tokens and plainly)) else ""


def _with_purpose(text: str) -> Description:
    """Read the like of "something to sit on near the table"."""
    own = re.findall(r"\w+", plain(text))
    for start, end in combinations(range(3, len(own)), 2):
        if " ".join(own[start:end]) in words.RELATIONS and own[end] in words.ARTICLES:
            description = parse(" ".join(["the thing", *own[start:]]))
            description.target.name = " ".join(own[:start])
            return description
    return Description(Mention(text))


@dataclass
class _Phrase:
    """A relation with what follows it. With `of_it`, that is a pronoun."""

    relation: str
    negated: bool
    landmarks: list[Mention] = field(default_factory=list)
    of_it: bool = False
    rank: int = 0
    late: bool = False  # Whether a thing came between the negation and it, as in "no arms near".


def _tokens(text: str) -> Iterator[Token]:
    """Take the longest known phrase at each place."""
    text = re.sub(r"(?<!it)(?<!it )'s\b", "", plain(text).replace("\u2019", "'"))
    found, start = re.findall(r"\w+|[.;!?,:]", re.sub(" ?'", "", text)), 0
    while start < len(found):
        for end in range(min(start + LONGEST, len(found)), start, -1):
            phrase = " ".join(found[start:end])
            if token := _known(phrase):
                break
        following = found[end] if end < len(found) else ""
        token = token or Token("word", phrase, phrase)
        stresses = following in words.STRESSES.get(phrase, ())
        if phrase == "this" and following not in (*words.VERBS, "one"):
            yield Token("this", "", phrase)
        elif phrase == "its" and following in ("left", "right"):  # As "left of it".
            yield from (Token("relation", following, following), token)
            end += 1
        elif not (
            phrase.isdigit() or (stresses and (phrase, found[start - 1]) != ("right", "the"))
        ):
            yield token
        start = end


def _known(phrase: str) -> Token | None:
    for part, table in _TABLES.items():
        if phrase in table:
            return Token(part, table[phrase], phrase)
    if phrase not in words.FILLERS and kind_named(phrase) >= 0:
        return Token("kind", phrase, phrase)
    for part, members in _SETS.items():
        if phrase in members:
            return Token(part, phrase, phrase)
    return None


def _mentions(tokens: list[Token]) -> Iterator[Item]:
    """Join each run of nouns and adjectives into a mention of its last noun."""
    run: list[Token] = []
    has_noun, lead = False, _END
    for token, following in pairwise([*tokens, _END, _END]):
        if token.part in _NOUNS | _ADJECTIVES:
            run.append(token)
            continue
        lists = token.text in (",", "and") and following.part in _ADJECTIVES
        if lists and run and run[-1].part in _ADJECTIVES:
            continue
        nouns = [at for at, own in enumerate(run) if own.part in _NOUNS]
        # Only the first noun of a text may be unknown. Later ones cannot be told from verbs.
        opens = lead.text in words.ARTICLES or token.part in ("relation", "stop")
        if not (nouns or has_noun) and (opens or any(own.part != "word" for own in run)):
            nouns = [at for at, own in enumerate(run) if own.part == "word"]
        if nouns:
            *before, noun = run[: nouns[-1] + 1]
            mention = Mention(noun.text * (noun.part != "thing"))
            for adjective in before:
                mention.describe(adjective)
            yield mention
            run, has_noun = run[nouns[-1] + 1 :], has_noun or bool(mention.name)
        yield from (*run, token)
        run, lead = [], token


def _part(item: Item) -> str:
    return item.part if isinstance(item, Token) else "mention"


def _follows(items: list[Item], word: Item) -> bool:
    """Tell whether a thing comes straight after a word."""
    return any(one is word and isinstance(other, Mention) for one, other in pairwise(items))


def _phrases(items: list[Item]) -> Iterator[Item | _Phrase]:
    """Give each relation the things that follow it, up to the next verb or pause."""
    phrase, negated, joined, rank = None, False, True, None
    late = False
    for item in items:
        late = negated and (late or _part(item) in ("mention", "word"))
        if isinstance(item, Token) and item.text == "from" and rank is not None and not phrase:
            item = Token("relation", "nearest", item.text)
        if isinstance(item, Mention):
            if phrase and joined:
                phrase.landmarks.append(item)
                joined = False
                continue
        elif item.part == "relation":
            if item.meaning in ("left", "right") and _follows(items, item):
                if phrase:  # "Next to the left chair" says nothing of the target's own side.
                    continue
                yield _Phrase(item.meaning, False, rank=rank or 0)  # "The left chair."
                continue
            # "On the left" is one relation, and so is "closest in front of".
            if phrase and (phrase.landmarks or phrase.relation not in ("on", "near")):
                yield phrase
            phrase = _Phrase(item.meaning, negated, rank=rank or 0, late=late)
            negated, joined = False, True
            continue
        elif item.part == "rank":
            rank = list(dict.fromkeys(words.RANKS.values())).index(item.meaning)
            continue
        elif item.part == "no":
            negated = True
            continue
        elif item.part == "place":
            distant = bool(phrase and phrase.relation == "farthest" and not phrase.landmarks)
            if phrase and (phrase.landmarks or phrase.relation in ("left", "right")):
                yield phrase
            if not (phrase and phrase.relation in ("facing", "seeing")):
                yield _Phrase(
                    item.meaning,
                    distant
                    or (negated and not late)
                    or bool(phrase and phrase.negated and not phrase.late),
                )
            phrase, negated = None, False
            continue
        elif phrase and item.part == "it" and not phrase.landmarks:
            phrase.of_it = True
        elif phrase and item.text == "and" and phrase.relation == "between":
            joined = len(phrase.landmarks) < 2
            continue
        elif phrase and item.part in ("filler", *_ADJECTIVES) and item.text not in words.VERBS:
            continue
        if phrase:
            yield phrase
        phrase = None
        yield item
    if phrase:
        yield phrase


def _read(description: Description, items: list[Item | _Phrase]) -> None:
    """Add what one sentence says of the target."""
    target, clauses = description.target, description.clauses
    subject: Mention | None = None  # Before any, a relation is the target's or the viewer's.
    by_viewer = False
    for index, item in enumerate(items):
        if isinstance(item, Mention):
            subject, by_viewer = item, False
            if _is_target(item, target) and (item.name or not clauses):
                subject = target
                target.colours += [name for name in item.colours if name not in target.colours]
            elif item.name and not _said_of_it(items[index + 1 :], target):
                clauses.append(Clause("near", (item,)))
        elif isinstance(item, Token):
            by_viewer |= item.part == "you"
            if item.part == "it":
                subject, by_viewer = target, False
            elif item.part in ("colour", "size") and subject is target:
                target.describe(item)
        elif item.relation == "seeing":
            description.view = next(iter(item.landmarks), description.view)
        elif item.relation in ("facing", "before") and (by_viewer or subject is None):
            later = any(other is target for other in items[index:])
            if later or by_viewer or item.relation == "facing":
                description.view = next(iter(item.landmarks), description.view)
            else:
                clauses += _clauses(item, description)
        elif (subject is None or subject is target) and not by_viewer:
            clauses += _clauses(item, description)
        elif subject is not None and _is_of_it(item, target):
            relation = words.CONVERSE.get(item.relation, item.relation)
            clauses.append(Clause(relation, (subject,), item.negated))
        else:
            clauses += [Clause("near", (mention,)) for mention in item.landmarks if mention.name]


def _clauses(phrase: _Phrase, description: Description) -> list[Clause]:
    """Return what a phrase about the target says, if anything."""
    landmarks = [mention for mention in phrase.landmarks if mention is not description.target]
    if phrase.of_it and description.view:  # "Facing the bed, the lamp to the left of it."
        landmarks = [description.view]
    negated = phrase.negated and not phrase.late
    if landmarks:
        return [Clause(phrase.relation, tuple(landmarks), negated, phrase.rank)]
    relation = "middle" if phrase.relation == "between" else phrase.relation
    alone = relation in (*words.PLACES.values(), "left", "right") and not phrase.of_it
    return [Clause(relation, (), negated, phrase.rank)] * alone


def _is_target(mention: Mention, target: Mention) -> bool:
    """Tell whether a subject is the target again, maybe by a broader or a narrower name."""
    if mention is target or not mention.name or mention.other:
        return not mention.other or mention is target
    own, wanted = kind_named(mention.name), kind_named(target.name)
    if min(own, wanted) < 0:
        return mention.name == target.name
    return own in covered(wanted) or wanted in covered(own)


def _is_of_it(phrase: _Phrase, target: Mention) -> bool:
    return phrase.of_it or any(m.name and _is_target(m, target) for m in phrase.landmarks)


def _said_of_it(following: list[Item | _Phrase], target: Mention) -> bool:
    phrase = next((item for item in following if not isinstance(item, Token)), None)
    return isinstance(phrase, _Phrase) and _is_of_it(phrase, target)
