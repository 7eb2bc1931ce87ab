"""The English words that sentences are read by. The names of things are in `kinds.tsv`."""


def _table(**meanings: str) -> dict[str, str]:
    return {phrase: key for key, listed in meanings.items() for phrase in listed.split(",")}


def _set(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


RELATIONS = _table(
    near="near,nearby,close to,by,at,around,with,among,across from,opposite,parallel to,"
    "perpendicular to,surrounded by,surrounding,surrounds,in the vicinity of",
    beside="next to,beside,besides,adjacent to,against,touching,touches,alongside,along,"
    "attached to,connected to,pushed into,tucked into,at the end of,on the end of,at the side of,"
    "at the head of,at the foot of",
    nearest="nearest,closest,nearer,closer",
    farthest="farthest,furthest,farther,further,far from,far away,away from,most distant",
    on="on,upon,onto,atop,on top of,at the top of,supported by,in,inside,within",
    above="above,over,overhead,higher than",
    under="under,underneath,below,beneath,lower than,supporting,supports,holding,holds",
    between="between,in between,amid,flanked by,in the middle of,in the center of,in the centre of",
    left="left,leftmost,lefthand",
    right="right,rightmost,righthand",
    before="in front of,infront of,before,ahead of",
    behind="behind,in back of,at the back of,on the back of,to the back of",
    facing="facing,faces,face,looking at,look at,looking toward,looking towards,turned to,toward,"
    "towards,viewing",
    seeing="when facing,while facing,if facing,when looking at,while looking at,when viewing",
)
# What B is to A, if A is so to B. The others hold both ways.
CONVERSE = dict(on="under", above="under", under="above", left="right", right="left")
CONVERSE |= dict(before="facing", behind="near", facing="before", between="beside")

# Parts of the room, which need no landmark.
PLACES = _table(
    corner="corner,corners,nook",
    wall="wall,walls,side of the room",
    middle="middle,center,centre,central,centered,centred,middle of the room,center of the room,"
    "centre of the room,in the middle of the room,in the center of the room,"
    "in the centre of the room",
    floor="floor,ground,carpeted floor",
    alone="alone,by itself,on its own,lone,isolated",
)
SIZES = _table(
    largest="large,larger,largest,big,bigger,biggest,huge",
    smallest="small,smaller,smallest,little,tiny,mini",
    tallest="tall,taller,tallest",
    shortest="short,shorter,shortest",
    longest="long,longer,longest,wide,wider,widest",
    narrowest="narrow,narrower,narrowest,skinny,thin,slim",
    highest="high,higher,highest,upper,uppermost,top,topmost",
    lowest="low,lower,lowest,bottom",
)
COLOURS = _table(
    black="black",
    dark="dark,darker,darkest",
    white="white,cream",
    pale="lighter,lightest,pale,bright",
    grey="grey,gray,silver,steel,metal,metallic,chrome",
    brown="brown,wooden,wood,oak",
    beige="beige,tan",
    red="red,maroon,burgundy",
    orange="orange",
    yellow="yellow,gold,golden",
    green="green,olive",
    blue="blue,navy,teal,turquoise",
    purple="purple,violet",
    pink="pink",
)
RANKS = _table(first="first,1st", second="second,2nd", third="third,3rd", fourth="fourth,4th")
RANKS |= _table(fifth="fifth,5th", sixth="sixth,6th")
NEGATIONS = _set("not no without never isnt doesnt dont nothing")
OTHERS = _set("another other others similar identical matching rest")
PRONOUNS = _set("it its they them this one")
ANYTHING = _set("object objects thing things item items something piece furniture")
VIEWERS = _set("you your youre viewer we i")
ROOMS = _set(
    "room kitchen bedroom bathroom livingroom office library classroom hall hallway area scene "
    "space image lobby lounge apartment"
)
# These say nothing of how a thing looks.
FILLERS = _set(
    "a an the this that these those there here is are was were be been being has have had it its "
    "of to from for as and or but which who whose where what when if while then than so also find "
    "select choose pick locate show point get give take want need mean look looking see seen "
    "please hi go help am im id like me my out up down off just only very most more directly "
    "immediately slightly exactly can could would should will do does did correct desired target "
    "located placed situated positioned set sets sits sit sitting stands stand standing lies "
    "lying laying hangs hanging mounted resting rests kept found made color colour colored "
    "coloured shape shaped side sides end one two three four five six several some many few all "
    "both each every last s pair group row type kind looks whichever front back hand"
)
ARTICLES = _set("a an the this that these those my your some another")
VERBS = _set("is are has have sits stands there select choose find pick")
# Before these, a word means little: "light blue", "right next to".
STRESSES = dict(light=COLOURS, right=_set("next by beside in under below above behind at"))
