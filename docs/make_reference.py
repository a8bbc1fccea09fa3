"""Write docs/reference/ from the docstrings: `python docs/make_reference.py`.

The source is read and never imported, so the versions of Python and JAX make no difference.
"""

import ast
import contextlib
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import griffe

FOLDER = Path(__file__).resolve().parent / "reference"
NOTICE = "<!-- docs/make_reference.py writes this page. Edit the docstrings, and run it again. -->"
# There is a page for each folder of the package. One that is not here comes last, under its name.
TITLES = {
    "network": "Networks",
    "landscape": "The loss",
    "dynamics": "One student",
    "basins": "Many students",
    "singular": "Singularities",
    "fitting": "Fitting",
    "sklearn": "Estimators",
    "plot": "Plots",
    "explore": "The explorer",
    "papers": "The papers",
}
INTRODUCTION = """Every public name, from its docstring. `js` is `jaxsing`. A class whose name
stands alone is only ever returned, and cannot be imported from `js`. Equation numbers are those of
[the paper](../paper.md)."""
# Members that only jaxsing or diffrax calls. To show them would be a promise to keep them.
INTERNAL = re.compile(r"\w+\.task|Attractors\.none|Block\.mesh|RefinedMap\.labelled|Rodas5P\.\w+")
JAXTYPING = ("Bool", "Float", "Int", "Shaped", "UInt")
WIDTH = 100


class Shapes(griffe.Extension):
    """Keep jaxtyping's shapes as they are written. griffe would read them as forward references."""

    def on_module_node(self, *, node: Any, **_: Any) -> None:
        """Turn the string of `Float[Array, "n"]` into a name, quotes and all."""
        for part in ast.walk(node):
            match part:
                case ast.Subscript(ast.Name(kind), ast.Tuple([_, ast.Constant(str(shape))])):
                    if kind in JAXTYPING:
                        part.slice.elts[1] = ast.Name(f'"{shape.strip()}"')


def pages() -> dict[str, str]:
    """The text of each file."""
    options = {"extensions": griffe.load_extensions(Shapes), "allow_inspection": False}
    package = griffe.load("jaxsing", search_paths=[FOLDER.parents[1]], **options)
    public = dict([*_exports(package, "js"), *_exports(package["sklearn"], "jaxsing.sklearn")])
    topics: dict[str, dict[str, Any]] = {folder: {} for folder in TITLES}
    for name, item in sorted(_with_results(public).items(), key=_order):
        topics.setdefault(item.path.split(".")[1], {})[name] = item

    files, index = {}, [NOTICE, "# Reference", INTRODUCTION]
    for folder, items in topics.items():
        title = TITLES.get(folder, folder.capitalize())
        entries = (part for name, item in items.items() for part in _entry(name, item))
        files[f"{folder}.md"] = [NOTICE, f"# {title}", *_docstring(package[folder]), *entries]
        rows = (
            f"- [`{name}`]({folder}.md#{_anchor(name, item)}): {_summary(item)}".rstrip(": ")
            for name, item in items.items()
        )
        index += [f"## [{title}]({folder}.md)", "\n".join(rows)]
    files["README.md"] = index
    return {name: "\n\n".join(filter(None, parts)) + "\n" for name, parts in files.items()}


def _exports(module: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    """The public names of a module, and of the modules among them."""
    if (stub := module.filepath.with_suffix(".pyi")).exists():  # Its names load lazily.
        names = list(griffe.visit(module.name, stub, stub.read_text("utf-8")).imports)
    else:
        own = (name for name, member in module.members.items() if not member.is_imported)
        names = module.exports or [name for name in own if not name.startswith("_")]
    for name in names:
        item = module[name].final_target if module[name].is_alias else module[name]
        if item.is_module:
            yield from _exports(item, f"{prefix}.{name}")
        if item.path.count(".") > 1:  # A folder's own docstring opens its page.
            yield f"{prefix}.{name}", item


def _with_results(public: dict[str, Any]) -> dict[str, Any]:
    """Add the classes that these return or hold, which users meet with no import."""
    found, queue = dict(public), list(public.values())
    for item in queue:
        if item.is_class:
            queue += (member for member in _members(item) if "property" not in member.labels)
        elif isinstance(getattr(item, "annotation", None), griffe.Expr):
            for word in item.annotation.iterate(flat=True):
                if not isinstance(word, griffe.ExprName):
                    continue
                with contextlib.suppress(KeyError, griffe.AliasResolutionError):  # Not ours.
                    kind = item.modules_collection[word.canonical_path]
                    kind = kind.final_target if kind.is_alias else kind
                    if kind.is_class and all(kind.path != old.path for old in found.values()):
                        found[kind.name] = kind
                        queue.append(kind)
    return found


def _order(entry: tuple[str, Any]) -> tuple:
    name, item = entry
    owner = name if item.is_module else name.rpartition(".")[0] or "js"
    return owner, not item.is_module, item.is_class, "." not in name, name.lower()


def _members(kind: Any) -> list[Any]:
    """A class's public members. If it describes its fields, those that it omits are internal."""
    described = _described(kind)

    def is_shown(name: str, member: Any) -> bool:
        if re.match("_(?!_call__|_getitem__)", name) or INTERNAL.fullmatch(f"{kind.name}.{name}"):
            return False
        is_field = member.is_attribute and (member.annotation or _is_enum(kind))
        return bool(member.docstring or name in described or (is_field and not described))

    return [member for name, member in kind.all_members.items() if is_shown(name, member)]


def _described(kind: Any) -> dict[str, str]:
    """What the Attributes section of a class says of each name. One line can describe several."""
    described = {}
    for section in _sections(kind):
        for line in section.value if section.kind == "attributes" else []:
            names = f"{line.name} {line.annotation}" if line.name.endswith(",") else line.name
            described |= dict.fromkeys(re.findall(r"\w+", names), line.description)
    return described


def _entry(name: str, item: Any, level: str = "##") -> Iterator[str]:
    yield f"{level} {_heading(name, item)}"
    if item.is_function:
        yield _signature(name, item.parameters, item.returns)
    elif item.is_attribute and not item.docstring:
        yield f"The constant `{_code(item.value)}`."
    elif item.is_class and "__init__" in item.all_members and item["__init__"].lineno:
        yield _signature(name, item.parameters, None)  # A dataclass's own has no line.
    yield from _docstring(item)
    if not item.is_class:
        return
    members, fields = _members(item), _described(item)
    for member in members:
        if member.is_attribute:
            fields.setdefault(member.name, member.docstring.value if member.docstring else "")
    title = "Values" if _is_enum(item) else "Attributes"
    yield _list(title, {_field(item, field): text for field, text in fields.items()})
    for method in (member for member in members if member.is_function):
        yield from _entry(f"{item.name}.{method.name}", method, "###")


def _field(kind: Any, name: str) -> str:
    member = kind.all_members.get(name)
    if _is_enum(kind):
        return f"{name} = {_code(member.value)}"
    return name + _typed(": ", getattr(member, "annotation", None))


def _signature(name: str, parameters: Any, returns: Any) -> str:
    parts: list[str] = []
    for one in parameters:
        if one.kind.value == "keyword-only" and not any(part[0] == "*" for part in parts):
            parts.append("*")
        stars = {"variadic positional": "*", "variadic keyword": "**"}.get(one.kind.value, "")
        kind = _typed(": ", one.annotation)
        default = "" if stars or one.default is None else _code(one.default)
        if one.name not in ("self", "cls"):
            parts.append(stars + one.name + kind + (default and (" = " if kind else "=") + default))
    result = _typed(" -> ", returns)
    text = f"{name}({', '.join(parts)}){result}"
    if len(text) > WIDTH:
        text = "".join([f"{name}(\n", *(f"    {part},\n" for part in parts), f"){result}"])
    return f"```python\n{text}\n```"


def _typed(mark: str, annotation: Any) -> str:
    """An annotation, unless it says nothing."""
    return "" if str(annotation) in ("None", "Any") else mark + _code(annotation)


def _code(expression: Any) -> str:
    return re.sub(r"(\de-)0", r"\1", str(expression).replace("'", '"'))


def _docstring(item: Any) -> Iterator[str]:
    for section in _sections(item):
        if section.kind == "text":
            for paragraph in section.value.strip("\n").split("\n\n"):
                is_example = paragraph.startswith(">>>")
                yield f"```pycon\n{paragraph}\n```" if is_example else _prose(paragraph)
        elif section.kind == "parameters":
            yield _list("Arguments", {line.name: line.description for line in section.value})
        elif section.kind != "attributes":
            raise ValueError(f"{item.path} has a section of {section.kind.value}; add it here")


def _sections(item: Any) -> list[Any]:
    return item.docstring.parse("google", warnings=False) if item.docstring else []


def _list(title: str, described: dict[str, str]) -> str:
    """A line for each name, or for neighbours that share a description."""
    lines = []
    for _, group in itertools.groupby(described, lambda name: described[name] or name):
        names = list(group)
        text = " ".join(_prose(described[names[0]]).split())
        lines.append(f"- `{'`, `'.join(names)}`{text and ': '}{text}")
    return "\n".join([f"**{title}**\n", *lines]) if lines else ""


def _prose(text: str) -> str:
    """Link the pages that a text names, and keep the star of w* from opening an emphasis."""
    if text.startswith("    "):
        return text
    text = re.sub(r"\bdocs/([\w-]+\.md)", r"[\1](../\1)", text)
    return re.sub(r"(`.*?`)|(?<=\b\w)\*", lambda found: found[1] or r"\*", text)


def _summary(item: Any) -> str:
    return " ".join(next(_docstring(item), "").split())


def _heading(name: str, item: Any) -> str:
    return f"class `{name}`" if item.is_class else f"`{name}`"


def _anchor(name: str, item: Any) -> str:
    return re.sub(r"[`.]", "", _heading(name, item)).replace(" ", "-").lower()


def _is_enum(kind: Any) -> bool:
    return any(str(base).endswith("Enum") for base in kind.bases)


if __name__ == "__main__":
    written = pages()
    FOLDER.mkdir(exist_ok=True)
    for old in FOLDER.glob("*.md"):
        if old.read_text("utf-8").startswith(NOTICE):
            old.unlink()
    for file, text in written.items():
        (FOLDER / file).write_text(text, "utf-8", newline="\n")
