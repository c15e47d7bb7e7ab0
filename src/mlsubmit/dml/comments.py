"""What the comment at the top of a script or a builtin says of it and of its parameters."""

import re
from collections.abc import Collection


def descriptions(text: str, names: Collection[str], heading: str) -> dict[str, str]:
    """Each name's description, from the list below a comment such as `# INPUT:`."""
    found: dict[str, str] = {}
    block = re.search(rf"(?mi)^# *{heading}\b.*\n((?:#(?! *OUTPUTS?:).*\n)+)", text)
    name = None
    for line in block[1].splitlines() if block else ():
        entry = re.match(r"# {0,3}([\w.]+)\s+(\S.*)", line)
        if entry and entry[1] in names:
            name = entry[1]
            found[name] = entry[2].strip()
        elif name and re.match(r"#\s{4,}\S", line):
            found[name] += f" {line[1:].strip()}"
        else:
            name = None
    return found


def listed(body: str) -> dict[str, str]:
    """Each name's description, from lines such as ` *  - X: Inputs`, as the nn library has them."""
    entries = re.findall(r"(?m)^[ *#]+- (\w+): (.*(?:\n *[*#] {4,}[^-\s].*)*)", body)
    return {name: " ".join(re.sub(r"\n *[*#]", " ", text).split()) for name, text in entries}


def summary(text: str) -> str:
    """The first sentence that is no part of Apache's licence notice."""
    after = re.split(r"# under the License\.\n(?:#[ -]*\n)*", text)[-1]
    paragraph = re.search(r"(?m)(?:^# *\w.*\n)+", after)
    words = paragraph[0].replace("#", " ").split() if paragraph else []
    return re.split(r"(?<=\w\w\.) (?=[A-Z])", " ".join(words))[0]
